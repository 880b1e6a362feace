"""Orders the files that IREE's `--dump-compilation-phases-to` writes."""

import re
from collections.abc import Sequence

from irstep.formats.mlir import FORMAT
from irstep.ir.dumps import DumpedPass, Series, TextFile

_FILE = re.compile(r"(?P<module>.+)\.(?P<number>\d{1,3})\.(?P<phase>[a-z][a-z-]*)\.mlir(?:\.\w+)?")


def sort_phases(files: Sequence[TextFile]) -> list[Series]:
    """A series for each module that has its first phase and another."""
    modules: dict[str, list[tuple[int, DumpedPass]]] = {}
    for file in files:
        if name := _FILE.fullmatch(file.name):
            modules.setdefault(name["module"], []).append((int(name["number"]), DumpedPass(name["phase"], file)))
    found = []
    for module, numbered in modules.items():
        start, *phases = (phase for _, phase in sorted(numbered, key=lambda entry: entry[0]))
        if start.name in ("start", "input") and start.after and phases:
            found.append(Series(module, FORMAT.name, start.after, phases))
    return found
