"""The names of MLIR's rewrite patterns."""

import re

_INNERMOST_ARGUMENTS = re.compile(r"<[^<>]*>")


def short_name(debug_name: str) -> str:
    """A pattern's C++ name without namespaces and template arguments, as Clang, GCC or MSVC spell those."""
    name, count = debug_name, 1
    while count:
        name, count = _INNERMOST_ARGUMENTS.subn("", name)
    return name.rpartition("::")[2].strip().removeprefix("struct ").removeprefix("class ")
