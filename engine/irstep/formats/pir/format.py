"""Paddle's PIR, as the rest of irstep sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from irstep.formats.pir import outputs, printer, recognition, syntax
from irstep.formats.pir.floats import why_inexact
from irstep.formats.pir.meanings import meaning_of
from irstep.formats.pir.reader import Reader
from irstep.formats.pir.semantics import SEMANTICS
from irstep.formats.scanning import Regex
from irstep.ir import Block, Format, Meaning, Module, Operation, Region, Rewriter
from irstep.ir.format import lazy_part
from irstep.ir.snippets import GAP
from irstep.textutil import contains

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_TENSOR = Regex(r"(?:\w+\.)?\w*tensor<((?:-?\d+x)*)(\w+)[^<>]*>")
_NOT_STRUCTURE = Regex(r',(?:origin_id:\d++|(?:struct_name|op_namescope):"[^"]*+")')
_NAMING_KEYS = ("name", "parameter_name", "output_name")
_STABLE_NAME = Regex(rf',(?:(?:{"|".join(_NAMING_KEYS)}):"([^"]++)"|origin_id:(\d++))')


class Pir(Format):
    name = "pir"
    title = "Paddle PIR"
    suffix = ".pir"
    uncounted_operators = frozenset({syntax.PROGRAM, GAP})
    unreadable_files = recognition.UNREADABLE
    dump_recipe = ("Paddle", "FLAGS_print_ir=1 python train.py > passes.log 2>&1")
    semantics = SEMANTICS
    attribute_syntax = lazy_part("irstep.formats.pir.typed_attributes:SYNTAX")
    layer_names = lazy_part("irstep.formats.pir.layer_names:LAYER_NAMES")
    costs = lazy_part("irstep.formats.pir.costs:COSTS")
    matching = lazy_part("irstep.formats.pir.matching:HINTS")
    labels = lazy_part("irstep.formats.pir.labels:LABELS")
    recorder = lazy_part("irstep.formats.pir.recording.recorder:PaddleRecorder")
    reducer = lazy_part("irstep.formats.pir.reducer:PirReducer")

    def recognizes(self, text: str) -> bool:
        return recognition.LINE_PATTERNS.starts(text) and not _is_log(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.LINE_PATTERNS.find(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        return Reader(Module(self, file), text, first_line).read()

    def fill(self, node: Operation | Block | Region) -> str:
        if isinstance(node, Operation):
            return printer.fill_op(node)
        return printer.fill_block(node) if isinstance(node, Block) else node.text

    def meaning(self, op: Operation) -> Meaning:
        return meaning_of(op.name)

    def attributes(self, op: Operation) -> dict[str, str]:
        return dict(syntax.split_attributes(printer.attribute_text(op)))

    def signature(self, op: Operation) -> Hashable:
        types = () if op.name == syntax.WHILE else tuple([result.type for result in op.results])  # not printed
        attributes = printer.attribute_text(op)
        return op.name, types, attributes and _NOT_STRUCTURE.sub("", f",{attributes}")

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return printer.compose(op, attributes, like)

    def label(self, op: Operation) -> str:
        return "program" if op.name == syntax.PROGRAM else super().label(op)

    def summary(self, op: Operation) -> str:
        return "program" if op.name == syntax.PROGRAM else super().summary(op)

    def detail(self, op: Operation) -> str:
        attributes = self.attributes(op)
        keys = (*_NAMING_KEYS, "value", "values", "perm", "equation", "index")
        return next((attributes[key].strip('"') for key in keys if key in attributes), "")

    def short_type(self, type: str) -> str:
        return _short_type(type)

    def pinned(self, op: Operation) -> Literal["all", "writes"] | None:
        from irstep.analysis.storage import pinned_by_storage

        return super().pinned(op) or pinned_by_storage(op)

    def inexact(self, op: Operation) -> str | None:
        return why_inexact(syntax.unlowered(op.name), self.attributes(op))

    def may_be_output(self, op: Operation) -> bool:
        return outputs.may_be_output(op)

    def stable_name(self, op: Operation) -> str | None:
        if not printer.is_printed_op(op):
            return self.label(op)
        number, attributes = syntax.OPERATION.parts(op.text).group(3, 5)
        found = _STABLE_NAME.search(f",{attributes}")
        return (found[1] or found[2]) if found else number

    def scope(self, op: Operation) -> tuple[str, ...]:
        return tuple(filter(None, self.attributes(op).get("struct_name", "").strip('"').split("/")))

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        return printer.outline(rewriter, ops)

    def split_log(self, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
        if not _is_log(text):
            return []
        from irstep.formats.pir.logs import split_log

        return split_log(log, text, first)


def _is_log(text: str) -> bool:
    return contains(text, "IRPrinting on ", "lowering = {")


@lru_cache(maxsize=4096)
def _short_type(type: str) -> str:
    def shorten(sizes: str, element: str) -> str:
        return f"{'bool' if element == 'b' else element}[{sizes[:-1].replace('x', ',').replace('-1', '?')}]"

    return "none" if type == syntax.NULL_TYPE else _TENSOR.sub(lambda found: shorten(*found.groups()), type)
