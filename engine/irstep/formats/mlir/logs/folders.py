"""Orders the files that `--mlir-print-ir-tree-dir` and IREE's `--dump-compilation-phases-to` write."""

import re
from collections.abc import Sequence

from irstep.formats.mlir.logs.dumps import Dump, cut_log
from irstep.formats.mlir.logs.splicing import ModuleText
from irstep.formats.mlir.reader import MODULE
from irstep.ir import Format
from irstep.ir.dumps import DumpedPass, Series, TextFile

_TREE_FILE = re.compile(r"((?:\d{1,9}_)+)(.*)\.mlir(?:\.\w+)?")


def sort_tree(format: Format, files: Sequence[TextFile], first: TextFile | None) -> dict[str, list[Dump]]:
    """The dumps under each top folder. A file's name has a counter for each level of nesting."""
    found: dict[str, list[tuple[list[int], list[str], Dump]]] = {}
    texts: dict[str, str] = {}
    for file in files:
        *folders, name = file.name.split("/")
        parts = _TREE_FILE.fullmatch(name)
        if parts is None:
            continue
        text = file.read()
        dumps = (
            cut_log(format, text, file.file)
            if text.strip()
            else [Dump(format, False, parts[2], False, "", file.file, 1)]
        )
        if len(dumps) != 1:
            continue
        counters = list(map(int, parts[1].split("_")[:-1]))
        dump, top = dumps[0], max(len(folders) + 1 - len(counters), 0)
        dump.snapshot, dump.text, dump.closes_file = file.name, texts.setdefault(dump.text, dump.text), not counters[1:]
        found.setdefault("/".join(folders[:top]), []).append((counters, folders[top:], dump))
    runs = {
        name: _in_order(entries, first) for name, entries in found.items() if any(entry[2].text for entry in entries)
    }
    return dict(sorted(runs.items(), key=lambda run: -len(run[1])))


def _in_order(entries: list[tuple[list[int], list[str], Dump]], first: TextFile | None) -> list[Dump]:
    """The dumps by their counters. Those do not order the functions, which run in the order of the module."""
    modules = sorted((entry for entry in entries if entry[2].operator == MODULE), key=lambda entry: entry[0])
    places: dict[str, int] = {}
    if any(counters[1:] for counters, _, _ in entries):
        for text in [first.read() if first else "", *[dump.text for _, _, dump in modules[:1]]]:
            for anchor in ModuleText(text).anchors:
                places.setdefault(f"{anchor.operator.replace('.', '_')}_{anchor.symbol[1:]}", len(places))

    def order(entry: tuple[list[int], list[str], Dump]) -> list[tuple[int, str, int]]:
        counters, folders, _ = entry
        levels = zip([""] * (len(counters) - len(folders)) + folders, counters, strict=True)
        return [(places.get(folder, -1), folder, counter) for folder, counter in levels]

    return [dump for _, _, dump in sorted(entries, key=order)]


_PHASE_FILE = re.compile(r"(?P<module>.+)\.(?P<number>\d{1,3})\.(?P<phase>[a-z][a-z-]*)\.mlir(?:\.\w+)?")


def sort_phases(format: Format, files: Sequence[TextFile]) -> list[Series]:
    """A series for each module that has its first phase and another."""
    modules: dict[str, list[tuple[int, DumpedPass]]] = {}
    for file in files:
        if name := _PHASE_FILE.fullmatch(file.name):
            modules.setdefault(name["module"], []).append((int(name["number"]), DumpedPass(name["phase"], file)))
    found = []
    for module, numbered in modules.items():
        start, *phases = (phase for _, phase in sorted(numbered, key=lambda entry: entry[0]))
        if start.name in ("start", "input") and start.after and phases:
            found.append(Series(module, format.name, start.after, phases))
    return found
