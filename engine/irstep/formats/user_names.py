"""What a dump says of the user's own program: the names of its parameters, and which source lines are its own."""

import re
from collections.abc import Iterable

from irstep.ir import SourceLine

_KEY = re.compile(r"""\[(['"])([^'"\]]+)\1\]""")
_LIBRARY = re.compile(r"(?:site|dist)-packages[/\\]|[/\\]lib[/\\]python3[\d.]*[/\\]|^<frozen ")


def dotted_path(path: str) -> str:
    """JAX's path to a parameter, with dots: `p['dense']['kernel']` gives `p.dense.kernel`."""
    return _KEY.sub(r".\2", path)


def own_lines_first(lines: Iterable[SourceLine]) -> list[SourceLine]:
    """The lines of the user's files, and then those of installed packages and of Python itself."""
    return sorted(lines, key=lambda line: _LIBRARY.search(line.file) is not None)
