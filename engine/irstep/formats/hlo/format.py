"""XLA's HLO, as the rest of irstep sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from irstep.formats.hlo import meanings, printer, recognition, sources, syntax
from irstep.formats.hlo.outline import outline
from irstep.formats.hlo.reader import Reader
from irstep.formats.hlo.semantics import SEMANTICS, is_scheduled
from irstep.formats.scanning import Regex
from irstep.ir import Block, Format, Meaning, Module, Operation, Region, Rewriter, SourceLine, Value
from irstep.ir.format import lazy_part
from irstep.ir.snippets import GAP
from irstep.ir.text_constraints import TextConstraints

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_NOT_STRUCTURE = frozenset({"metadata", "origin", "statistics", syntax.CONTROL})
_USUAL_METADATA = Regex(r', metadata=\{op_name="[^"\\]*+"[^"{}]*+\}')
_DETAIL_KEYS = {
    "compare": "direction",
    "custom-call": "custom_call_target",
    "fusion": "kind",
    "get-tuple-element": "index",
    "slice": "slice",
    **dict.fromkeys(("concatenate", "reduce", "reverse", "sort", "transpose"), "dimensions"),
}


class Hlo(Format):
    name = "hlo"
    title = "XLA HLO"
    suffix = ".hlo"
    uncounted_operators = frozenset({syntax.ROOT, syntax.COMPUTATION, GAP})
    text_constraints = TextConstraints(callees_come_first=True)
    unreadable_files = recognition.UNREADABLE
    dump_recipe = ("JAX and XLA", 'XLA_FLAGS="--xla_dump_to=dumps --xla_dump_hlo_pass_re=.*" python train.py')
    semantics = SEMANTICS
    matching = lazy_part("irstep.formats.hlo.matching:HINTS")
    attribute_syntax = lazy_part("irstep.formats.hlo.typed_attributes:SYNTAX")
    layer_names = lazy_part("irstep.formats.hlo.layer_names:LAYER_NAMES")
    costs = lazy_part("irstep.formats.hlo.costs:COSTS")
    labels = lazy_part("irstep.formats.hlo.labels:LABELS")
    recorder = lazy_part("irstep.formats.hlo.recording.recorder:XlaRecorder")
    runtime = lazy_part("irstep.formats.hlo.running.runtime:HloRuntime")
    reducer = lazy_part("irstep.formats.hlo.reducer:HloReducer")

    def recognizes(self, text: str) -> bool:
        return recognition.LINE_PATTERNS.starts(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.LINE_PATTERNS.find(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        return Reader(Module(self, file), text, first_line).read()

    def fill(self, node: Operation | Block | Region) -> str:
        return printer.fill(node) if isinstance(node, Operation) else node.text

    def meaning(self, op: Operation) -> Meaning:
        return meanings.meaning(op)

    def attributes(self, op: Operation) -> dict[str, str]:
        if op is op.module.root:
            return {key: value for key, value, _ in syntax.split_attributes(syntax.PREAMBLE.parts(op.text)[2] or "")}
        if not _is_instruction(op):
            return {}
        found = syntax.INSTRUCTION.parts(printer.fill(op) if op.links else op.text)
        literal = {printer.LITERAL_KEYS[op.name]: found[5]} if op.name in printer.LITERAL_KEYS else {}
        return literal | {key: value for key, value, _ in syntax.split_attributes(found[6])}

    def signature(self, op: Operation) -> Hashable:
        if op.name == syntax.COMPUTATION:
            return op.name, meanings.is_marked_entry(op)
        if not op.results:
            return op.name, *self.attributes(op).items()
        return _instruction_signature(op.name, op.results[0].type or "", op.text)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return printer.compose(op, attributes, like)

    def name_results(self, operator: str, number: int, count: int) -> list[str]:
        return [f"{operator}.{number + offset}" for offset in range(count)]

    def summary(self, op: Operation) -> str:
        if op.name == syntax.COMPUTATION and not op.text:
            return op.label
        if op.name == syntax.ROOT:
            return " ".join([op.name, *(value.name for value in op.operands)])
        return super().summary(op).partition(", metadata={")[0]

    def detail(self, op: Operation) -> str:
        if op.name == syntax.COMPUTATION:
            return "ENTRY" if meanings.is_marked_entry(op) else ""
        key = printer.LITERAL_KEYS.get(op.name) or _DETAIL_KEYS.get(op.name)
        text = self.attributes(op).get(key, "").strip('"') if key else ""
        return f"{key}={text}" if text and key in ("dimensions", "slice") else text  # or it would read as a layout

    def short_type(self, type: str) -> str:
        return syntax.LAYOUT_OR_COMMENT.sub("", type)

    def same_type(self, old: str, new: str) -> bool:
        if "{" in old and "{" in new:
            return _without_comments(old) == _without_comments(new)
        return self.short_type(old) == self.short_type(new)

    def is_effect(self, value: Value) -> bool:
        return value.type == "token[]"

    def link_role(self, op: Operation, link: int) -> Literal["callee", "mention", "control"]:
        return "callee" if printer.is_callee(op, link) else "control"

    def pinned(self, op: Operation) -> Literal["all", "writes"] | None:
        """`all` in a scheduled module, where the text is the schedule, except inside fusions; otherwise None."""
        computation = op.parent
        if computation and computation.results and is_scheduled(op.module):
            caller = next(iter(computation.results[0].use_set), None)
            if caller is None or caller[0].name != "fusion":
                return "all"
        return None

    def inexact(self, op: Operation) -> str | None:
        literal = self.attributes(op).get(printer.LITERAL_KEYS["constant"], "") if "{...}" in op.text else ""
        is_elided = "{...}" in literal
        return "XLA left its literal out of the text" if is_elided else None

    def stable_name(self, op: Operation) -> str | None:
        return syntax.bare(op.results[0].name) if op.results else None

    def location(self, op: Operation) -> list[SourceLine]:
        return sources.location(op)

    def scope(self, op: Operation) -> tuple[str, ...]:
        return sources.scope(op)

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def entry(self, module: Module) -> Operation:
        computations = module.functions()
        return next(filter(meanings.is_marked_entry, reversed(computations)), computations[-1])

    def is_marker(self, op: Operation) -> bool:
        return op.name == syntax.ROOT

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        return outline(rewriter, ops)

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        from irstep.formats.hlo.dumps import sort_dumps

        return sort_dumps(files, first)


@lru_cache(maxsize=16_384)
def _instruction_signature(operator: str, type: str, text: str) -> Hashable:
    """The signature of an instruction. It is cached, since the dumps of a run repeat most of their lines."""
    inside, attributes = syntax.INSTRUCTION.parts(text).group(5, 6)
    literal = inside if syntax.holds_literal(operator) else ""
    attributes = _USUAL_METADATA.sub("", attributes)  # so that the cache hits
    return operator, _without_comments(type), literal, _structure_in(attributes)


def _is_instruction(op: Operation) -> bool:
    return bool(op.results) and op.name != syntax.COMPUTATION


def _without_comments(shape: str) -> str:
    return syntax.COMMENT.sub("", shape) if "/*" in shape else shape


@lru_cache(maxsize=4096)
def _structure_in(attributes: str) -> tuple[tuple[str, str], ...]:
    kept = (attribute for attribute in syntax.split_attributes(attributes) if attribute.key not in _NOT_STRUCTURE)
    return tuple((key, "" if key in syntax.CALLEE_KEYS else value) for key, value, _ in kept)
