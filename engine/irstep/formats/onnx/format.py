"""ONNX, as the rest of irstep sees it. All but recognition is imported when the first model is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from irstep.formats.onnx import recognition
from irstep.ir import Block, Format, Kind, Meaning, Module, Operation, Region, Rewriter, SourceLine
from irstep.ir.files import BinaryData, BinaryForm, Chunks
from irstep.ir.format import Counts, lazy_part
from irstep.ir.text_constraints import TextConstraints

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_PASSES_SUFFIX = ".onnx-passes.jsonl"


class _ModelFile(BinaryForm):
    suffix = ".onnx"

    def recognizes(self, head: bytes) -> bool:
        return recognition.is_model(head)

    def read(self, data: memoryview, file: str) -> Module:
        return self.open(bytes(data), file)

    def open(self, data: BinaryData, file: str) -> Module:
        from irstep.formats.onnx import FORMAT, binary

        return binary.read(FORMAT, data, file)

    def write(self, module: Module, original: memoryview) -> Chunks:
        from irstep.formats.onnx import binary

        return binary.write(module, original)

    def files(self, module: Module, path: Path) -> Mapping[Path, Chunks]:
        from irstep.formats.onnx import binary

        return binary.files(module, path)

    def input_files(self, module: Module) -> Sequence[str]:
        from irstep.formats.onnx import binary

        return binary.input_files(module)

    def why_incomplete(self, module: Module) -> str | None:
        from irstep.formats.onnx import binary

        return binary.why_incomplete(module) if module.data or binary.has_hashed_weights(module) else None

    def store(self, module: Module, texts: Iterable[str], with_weights: bool) -> Chunks:
        from irstep.formats.onnx import binary

        return binary.for_trace(module, texts, with_weights)


class Onnx(Format):
    name = "onnx"
    title = "ONNX"
    suffix = ".onnxtxt"
    uncounted_operators = lazy_part("irstep.formats.onnx.payloads:STRUCTURE")
    text_constraints = TextConstraints(fill_changes_lines=True)
    binary = _ModelFile()
    checks = lazy_part("irstep.formats.onnx.checks:CHECKS")
    unreadable_files = recognition.UNREADABLE
    semantics = lazy_part("irstep.formats.onnx.meanings:SEMANTICS")
    matching = lazy_part("irstep.formats.onnx.labels:HINTS")
    labels = lazy_part("irstep.formats.onnx.labels:LABELS")
    attribute_syntax = lazy_part("irstep.formats.onnx.composing:SYNTAX")
    forms = lazy_part("irstep.formats.onnx.forms:FORMS")
    costs = lazy_part("irstep.formats.onnx.costs:COSTS")
    recorder = lazy_part("irstep.formats.onnx.recording.recorder:OnnxRecorder")
    runtime = lazy_part("irstep.formats.onnx.running.runtime:OnnxRuntime")
    redactor = lazy_part("irstep.formats.onnx.redaction:OnnxRedactor")
    reducer = lazy_part("irstep.formats.onnx.reducer:OnnxReducer")

    if TYPE_CHECKING:
        from irstep.formats.onnx import inspection as _inspection
        from irstep.formats.onnx import meanings as _meanings
        from irstep.formats.onnx import payloads as _payloads
        from irstep.formats.onnx import printer as _printer
        from irstep.formats.onnx import sources as _sources
        from irstep.formats.onnx import spelling as _spelling
    else:
        _inspection = lazy_part("irstep.formats.onnx.inspection")
        _meanings = lazy_part("irstep.formats.onnx.meanings")
        _payloads = lazy_part("irstep.formats.onnx.payloads")
        _printer = lazy_part("irstep.formats.onnx.printer")
        _sources = lazy_part("irstep.formats.onnx.sources")
        _spelling = lazy_part("irstep.formats.onnx.spelling")

    def recognizes(self, text: str) -> bool:
        return recognition.is_text(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.find_models(text)

    def from_object(self, program: object) -> bytes | None:
        from irstep.formats.onnx.objects import encoded_model

        return encoded_model(program)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        from irstep.formats.onnx.text.reader import read_text

        return read_text(Module(self, file), text, first_line)

    def fill(self, node: Operation | Block | Region) -> str:
        return self._printer.fill(node)

    def text(self, module: Module) -> str:
        return self._printer.module_text(module)

    def meaning(self, op: Operation) -> Meaning:
        return self._meanings.meaning(op)

    def attributes(self, op: Operation) -> dict[str, str]:
        return self._inspection.attributes(op)

    def signature(self, op: Operation) -> Hashable:
        return self._inspection.signature(op)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        from irstep.formats.onnx.composing import compose

        return compose(op, attributes, like)

    def name_results(self, operator: str, number: int, count: int) -> list[str]:
        return [f"{operator.rpartition('.')[2]}_{number + offset}" for offset in range(count)]

    def label(self, op: Operation) -> str:
        names = (value.name for value in op.results if value.name and value.name != self._payloads.OMITTED)
        return next(names, op.name).replace("\n", " ")

    def summary(self, op: Operation) -> str:
        return self._inspection.summary(op)

    def detail(self, op: Operation) -> str:
        return self._inspection.detail(op)

    def short_type(self, type: str) -> str:
        return self._spelling.short_type(type)

    def same_type(self, old: str, new: str) -> bool:
        return self._spelling.may_be_same_type(old, new)

    def pinned(self, op: Operation) -> Literal["all", "writes"] | None:
        """Always None: only edges order a model's nodes."""
        return None

    def inexact(self, op: Operation) -> str | None:
        return self._inspection.inexact(op)

    def stable_name(self, op: Operation) -> str | None:
        return op.label if op.results else None

    def location(self, op: Operation) -> list[SourceLine]:
        return self._sources.location(op)

    def scope(self, op: Operation) -> tuple[str, ...]:
        return self._sources.scope(op)

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def entry(self, module: Module) -> Operation:
        return self._payloads.main_graph(module)

    def is_marker(self, op: Operation) -> bool:
        return op.name == self._payloads.OUTPUT

    def count(self, module: Module) -> Counts:
        ops = list(self.counted(module))
        uses = sum(value.kind is not Kind.LITERAL for op in ops for value in op.operands)
        return Counts(len(ops), dict(sorted(Counter(op.name for op in ops).items())), uses)

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        from irstep.formats.onnx.outline import outline

        return outline(rewriter, ops)

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        lists = [file for file in files if file.name.endswith(_PASSES_SUFFIX)]
        if not lists:
            return []
        from irstep.formats.onnx.reports.series import recorded_series

        return recorded_series(lists, files, _PASSES_SUFFIX)
