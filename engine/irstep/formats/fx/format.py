"""PyTorch's FX graphs, as the rest of irstep sees them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from irstep.formats.fx import labels, printer, recognition, semantics
from irstep.formats.fx.schemas import base_name
from irstep.formats.fx.text import arguments, calls, sources, syntax, tensor_types
from irstep.formats.scanning import Regex
from irstep.ir import Block, Format, Meaning, Module, Operation, Region, Rewriter, SourceLine
from irstep.ir.format import lazy_part
from irstep.ir.text_constraints import TextConstraints
from irstep.textutil import last_line

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_ADDRESS = Regex(r" at 0x[0-9a-f]++")
_NOT_SHOWN_IN_FULL = Regex(r"torch\.Tensor\(size=|\btensor\(|FakeTensor\(|<[A-Za-z][^<>]*+>")


class Fx(Format):
    name = "fx"
    title = "PyTorch FX"
    suffix = ".py"
    uncounted_operators = calls.NOT_COUNTED
    unreadable_files = recognition.UNREADABLE
    text_constraints = TextConstraints(spare_prefix="_old_", fill_changes_lines=True)
    dump_recipe = ("torch.compile", "TORCH_TRACE=trace python train.py")
    semantics = semantics.SEMANTICS
    labels = labels.LABELS
    layer_names = lazy_part("irstep.formats.fx.layer_names:LAYER_NAMES")
    matching = lazy_part("irstep.formats.fx.matching:HINTS")
    forms = lazy_part("irstep.formats.fx.forms:FORMS")
    attribute_syntax = lazy_part("irstep.formats.fx.typed_attributes:SYNTAX")
    costs = lazy_part("irstep.formats.fx.costs:COSTS")
    reducer = lazy_part("irstep.formats.fx.reducer:FxReducer")
    recorder = lazy_part("irstep.formats.fx.recording.recorder:TorchRecorder")
    runtime = lazy_part("irstep.formats.fx.running.runtime:TorchRuntime")
    redactor = lazy_part("irstep.formats.fx.redaction:FxRedactor")
    binary = lazy_part("irstep.formats.fx.pt2.form:PT2")

    def recognizes(self, text: str) -> bool:
        return recognition.starts_with_graph(text) or recognition.is_log(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.find_graphs(text)

    def from_object(self, program: object) -> str | None:
        from irstep.formats.fx.objects import text_of

        return text_of(program)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        from irstep.formats.fx.reader import Reader

        return Reader(Module(self, file), text, first_line).read()

    def fill(self, node: Operation | Block | Region) -> str:
        return printer.fill(node)

    def meaning(self, op: Operation) -> Meaning:
        return semantics.meaning(op)

    def attributes(self, op: Operation) -> dict[str, str]:
        return arguments.attributes_of(syntax.call_of(op))

    def signature(self, op: Operation) -> Hashable:
        call = syntax.call_of(op)
        if op.name == calls.OUTPUT:  # a printing may wrap the outputs in a list, a tuple or a call
            return op.name, printer.output_layout(call)
        if " at 0x" in op.text:
            call = call._replace(args=tuple(_ADDRESS.sub("", text) for text in call.args))
        type = op.results[0].type if op.results else None
        return call, type and tensor_types.short_type(type)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return printer.compose(op, attributes, like)

    def name_results(self, operator: str, number: int, count: int) -> list[str]:
        name = "fused" if operator == calls.CALL_MODULE else base_name(operator) or "node"
        return [f"{name}_{number + offset}" for offset in range(count)]

    def summary(self, op: Operation) -> str:
        statement = syntax.statement_of(op)
        if statement is None:
            return op.label if op.regions else last_line(op.text).strip()
        text = printer.fill_statement(op, statement)
        return " ".join(
            (text.rpartition(";")[0] if text.rstrip().endswith(" = None") and ";" in text else text).split()
        )

    def detail(self, op: Operation) -> str:
        return labels.detail(op)

    def short_type(self, type: str) -> str:
        return tensor_types.short_type(type)

    def short_leaf(self, name: str) -> str:
        return labels.short_leaf(name)

    def same_type(self, old: str, new: str) -> bool:
        return tensor_types.same_type(old, new)

    def link_role(self, op: Operation, link: int) -> Literal["callee", "mention", "control"]:
        return "callee" if op.name == calls.CALL_MODULE else "mention"

    def pinned(self, op: Operation) -> Literal["all", "writes"] | None:
        from irstep.analysis.storage import pinned_by_storage

        return super().pinned(op) or pinned_by_storage(op)

    def inexact(self, op: Operation) -> str | None:
        call = syntax.call_of(op)
        is_abbreviated = any(map(_NOT_SHOWN_IN_FULL.search, [*call.args, *dict(call.kwargs).values()]))
        return "the text does not show one of its arguments in full" if is_abbreviated else None

    def stable_name(self, op: Operation) -> str | None:
        if op is op.module.body.first:
            return calls.GRAPH  # its class is renamed from phase to phase
        return op.results[0].name if op.results else op.name

    def location(self, op: Operation) -> list[SourceLine]:
        return sources.location(op)

    def scope(self, op: Operation) -> tuple[str, ...]:
        return sources.scope(op)

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        from irstep.formats.fx.outline import outline

        return outline(rewriter, ops)

    def split_log(self, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
        if not recognition.is_log(text):
            return []
        from irstep.formats.fx.dumps import split_log

        return split_log(log, text)

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        from irstep.formats.fx.dumps import sort_dumps
        from irstep.formats.fx.reports.series import recorded_series

        return recorded_series(files) or sort_dumps(files)
