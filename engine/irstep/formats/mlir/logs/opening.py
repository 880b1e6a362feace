"""Makes up the module that a log starts from, where its first dumps show only parts of it."""

from itertools import takewhile

from irstep.formats.mlir.lexing import without_locations
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.splicing import Assembly, indented, name_of


def first_dumps(stretch: list[Dump]) -> list[Dump]:
    """The first of each op, in order."""
    firsts = {name_of(dump): dump for dump in reversed(stretch)}
    return [firsts[name] for name in dict.fromkeys(map(name_of, stretch))]


def made_up_module(stretch: list[Dump], next_whole: Dump | None) -> Assembly:
    """The dumped ops as they were first seen, without those that stand inside another."""
    numbers = {dump: number for number, dump in enumerate(stretch)}
    ops = {dump: Assembly(dump.op_text) for dump in first_dumps(stretch)}
    inner: set[tuple[str, bool]] = set()
    for dump, op in ops.items():
        if op.base.count("@") > 1:
            inner.update(name_of(span) for span in op.spans if span.depth and span.symbol)
            _rewind(op, stretch, numbers[dump])
    return _empty_like(next_whole).add([op.reader()() for dump, op in ops.items() if name_of(dump) not in inner])


def _rewind(op: Assembly, stretch: list[Dump], number: int) -> None:
    """The dumps just before a module's first may show its functions at an earlier time."""
    names = {name_of(span) for span in op.spans if span.depth}
    earlier = (stretch[at] for at in reversed(range(number)))
    for dump in takewhile(lambda dump: name_of(dump) in names, earlier):
        if len(spans := [span for span in op.named(dump) if span.depth]) == 1:
            op.put(spans[0], dump.op_text)


def _empty_like(dump: Dump | None) -> Assembly:
    """The dump's module without its ops."""
    module = Assembly(dump.text if dump else "")
    if module.root is None:
        return Assembly("module {\n}\n")
    lines = module.get(module.root).rstrip("\n").split("\n")
    return Assembly(indented(module.aliases.expand(without_locations(f"{lines[0]}\n{lines[-1]}")), ""))
