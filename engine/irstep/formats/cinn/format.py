"""CINN's loop IR, as the rest of irstep sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from irstep.formats.cinn import printer, recognition
from irstep.formats.cinn.reader import Reader
from irstep.formats.cinn.statements import BIND, CALL, FUNCTION, LET, SCHEDULE, START, STORE, is_loop
from irstep.ir import UNKNOWN, Block, Format, Meaning, Module, Operation, Region
from irstep.ir.format import lazy_part
from irstep.ir.snippets import GAP
from irstep.textutil import contains

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_MEANINGS = {
    FUNCTION: Meaning(function=True),
    STORE: Meaning(reads=True, writes=True),
    "alloc": Meaning(allocates=True, writes=True),
    "free": Meaning(writes=True),
}


class Cinn(Format):
    name = "cinn"
    title = "CINN loop IR"
    suffix = ".cinn"
    uncounted_operators = frozenset({FUNCTION, GAP})
    has_values = False
    passes = lazy_part("irstep.formats.cinn.outline_parallel:PASSES")
    checks = lazy_part("irstep.formats.cinn.checks:CHECKS")
    attribute_syntax = lazy_part("irstep.formats.cinn.typed_attributes:SYNTAX")
    labels = lazy_part("irstep.formats.cinn.labels:LABELS")
    reducer = lazy_part("irstep.formats.cinn.reducer:CinnReducer")
    variables = lazy_part("irstep.formats.cinn.variables:CinnVariables")

    def recognizes(self, text: str) -> bool:
        return START.match(text) is not None

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.LINE_PATTERNS.find(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        return Reader(Module(self, file), text, first_line).read()

    def fill(self, node: Operation | Block | Region) -> str:
        return printer.fill(node) if isinstance(node, Operation) else node.text

    def meaning(self, op: Operation) -> Meaning:
        return _MEANINGS.get(op.name, UNKNOWN)

    def attributes(self, op: Operation) -> dict[str, str]:
        return {"text": words} if (words := _words(op)) else {}

    def signature(self, op: Operation) -> Hashable:
        return op.name, "" if op.block is None else printer.without_names(op)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return printer.compose(op, attributes, like)

    def label(self, op: Operation) -> str:
        if op.results:
            return ", ".join(result.name for result in op.results)
        if op.name == STORE:
            return _words(op).partition(" = ")[0]
        name = self.stable_name(op)
        return f"{'loop' if is_loop(op) else op.name} {name}" if name else op.name

    def summary(self, op: Operation) -> str:
        return _words(op) or op.name

    def detail(self, op: Operation) -> str:
        words = _words(op)
        if op.name == SCHEDULE:
            return self.stable_name(op) or ""
        if op.name == BIND:
            return words.replace(BIND, "")
        if op.name == LET:
            return words.removeprefix(printer.current(op)[1].type or "").lstrip()
        return words if op.name in (STORE, CALL) else words.removeprefix(op.name).lstrip()

    def stable_name(self, op: Operation) -> str | None:
        text, statement = printer.current(op)
        if op.name == STORE:
            return statement.uses[0].name if statement.uses else None
        span = statement.symbol or next(iter(statement.defines), None)
        return text[slice(*span)] if span else None

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def entry(self, module: Module) -> Operation:
        functions = module.functions()
        return next((function for function in functions if not function.is_used), functions[0])

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        from irstep.formats.cinn.dumps import sort_dumps

        return sort_dumps(files)

    def split_log(self, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
        if not contains(text, ".cc:"):
            return []
        from irstep.formats.cinn.dumps import split_log

        return split_log(log, text)


def _words(op: Operation) -> str:
    text, statement = printer.current(op)
    return text[slice(*statement.head)]
