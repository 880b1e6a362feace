"""MindSpore's IR, as the rest of irstep sees it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Literal

from irstep.formats.mindspore import printer, reader, recognition
from irstep.formats.mindspore.index import entry_graph
from irstep.formats.mindspore.meanings import meaning
from irstep.formats.mindspore.outline import outline
from irstep.formats.mindspore.semantics import SEMANTICS
from irstep.formats.mindspore.text import attributes, comments, headers, syntax, types
from irstep.formats.mindspore.text.failure import reports_failure
from irstep.formats.mindspore.walks import callee_of, results_first
from irstep.formats.scanning import Regex
from irstep.ir import (
    Block,
    Counts,
    Format,
    Kind,
    Meaning,
    Module,
    Operation,
    Region,
    Rewriter,
    SourceLine,
    Value,
)
from irstep.ir.format import lazy_part
from irstep.ir.snippets import is_snippet
from irstep.ir.text_constraints import TextConstraints
from irstep.textutil import shortened

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile

_HEAD = 20_000
_OPENING = Regex(
    r"^(?:# ?IR entry *: @|subgraph attr:|subgraph @\S.*\) \{|# The following shows the last analyze fail)",
    re.MULTILINE,
)
_OLD_SYNTAX = Regex(r"^(?:#IR entry|%para\S*(?: :| =) )|\[CNode\]|^subgraph @\S+\.\d+[( ]", re.MULTILINE)
_ROUNDED = Regex(r"(?:\bB?F\d\d\(|shape=\[\], dtype=B?Float\d+, value= ?)(?!0\))|^-?\d+\.\d+$|dtype=Float64")
_WRAPPED = Regex(r"%para\d+_(.+)|\w+Monad\[(\w+)\]|[A-Z]+\d+\(([-+\w.]+)\)|Tensor\(.*value= ?([^,]+)\)")
"""A parameter's name after its number, or a literal inside its type."""
_LONGEST_WRAPPED = 144
_LONGEST_SUMMARY = 400


class MindSporeFormat(Format):
    name = "mindspore"
    title = "MindSpore IR"
    suffix = ".ir"
    uncounted_operators = frozenset({"subgraph"})
    unreadable_files = recognition.UNREADABLE
    unused_ops_die = True
    text_constraints = TextConstraints(spare_prefix="00")  # a node's name must be a number
    releases = ("2.0", "2.7", "2.10")
    dump_recipe = ("MindSpore", "MS_DEV_SAVE_GRAPHS=3 MS_DEV_SAVE_GRAPHS_PATH=dumps python train.py")
    passes = lazy_part("irstep.formats.mindspore.updatestate:PASSES")
    checks = lazy_part("irstep.formats.mindspore.checks.order:CHECKS")
    semantics = SEMANTICS
    matching = lazy_part("irstep.formats.mindspore.matching:HINTS")
    attribute_syntax = lazy_part("irstep.formats.mindspore.typed_attributes:SYNTAX")
    layer_names = lazy_part("irstep.formats.mindspore.layer_names:LAYER_NAMES")
    costs = lazy_part("irstep.formats.mindspore.costs:COSTS")
    labels = lazy_part("irstep.formats.mindspore.labels:LABELS")
    recorder = lazy_part("irstep.formats.mindspore.recording.recorder:MindSporeRecorder")
    reducer = lazy_part("irstep.formats.mindspore.reducer:MindSporeReducer")

    def recognizes(self, text: str) -> bool:
        return bool(_OPENING.search(text, 0, _HEAD)) or recognition.LINE_PATTERNS.starts(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.find_ir(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        module = Module(self, file)
        reader.read(module, text, first_line)
        return module

    def fill(self, node: Operation | Block | Region) -> str:
        if not isinstance(node, Operation):
            return node.text
        if node is node.module.root:
            return printer.fill_preamble(node.module)
        return printer.fill_graph(node) if node.regions else printer.fill_call(node)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return printer.compose(op, attributes, like)

    def meaning(self, op: Operation) -> Meaning:
        return meaning(op)

    def attributes(self, op: Operation) -> dict[str, str]:
        if op.regions:
            return attributes.graph_attributes(op.text)
        return attributes.all_attributes(syntax.parse(op.text).attributes)

    def signature(self, op: Operation) -> Hashable:
        if op.regions:
            return op.name, attributes.graph_flags(op.text)
        statement = syntax.parse(op.text)
        type = op.results[0].type if op.results else None
        layouts = comments.layouts(statement.comments)
        semantic = attributes.semantic_attributes(statement.attributes)
        return _operator(op), semantic, type and types.stable(type), layouts

    def summary(self, op: Operation) -> str:
        if op.regions:
            line = f"subgraph {op.label}({', '.join(value.name for value in op.blocks[0].arguments)})"
        else:
            bare = syntax.parse(op.text)._replace(attributes="", types=None, comments="")
            line = printer.current_statement(op, bare, most=_LONGEST_SUMMARY // len(", ")).text()
        line = " ".join(line.split())
        return shortened(line, _LONGEST_SUMMARY)

    def detail(self, op: Operation) -> str:
        """The callee, or the variable that the op reads or writes."""
        if callee := callee_of(op):
            return callee.name
        target = op.operands[0] if op.operands else None
        if target is not None and target.kind is Kind.ARGUMENT and meaning(op).reads:
            return headers.bare_name(target.name)
        return ""

    def short_type(self, type: str) -> str:
        return types.short(type)

    def short_leaf(self, name: str) -> str:
        found = _WRAPPED.fullmatch(name) if len(name) < _LONGEST_WRAPPED else None
        return found[found.lastindex or 0] if found else name

    def same_type(self, old: str, new: str) -> bool:
        return old == new or types.interchangeable(old, new)

    def is_effect(self, value: Value) -> bool:
        return types.monad_of(value) is not None

    def link_role(self, op: Operation, link: int) -> Literal["callee", "mention", "control"]:
        return "callee" if link == 0 and callee_of(op) else "mention"

    def inexact(self, op: Operation) -> str | None:
        for value in op.inputs:
            if value.kind is Kind.UNRESOLVED and len(value.candidates) != 1:
                return f"the dump does not say which node {value.name} is"
        constants = [value.name for value in op.operands if value.kind is Kind.LITERAL]
        if not op.regions:
            constants += [value for _, value in attributes.semantic_attributes(syntax.parse(op.text).attributes)]
        if any("..." in constant for constant in constants):
            return "the dump leaves out part of a constant"
        if any(map(_ROUNDED.search, constants)):
            return "the dump rounds floating-point constants"
        return None

    def stable_name(self, op: Operation) -> str | None:
        return op.label if op.regions else syntax.debug_name(op.text)

    def location(self, op: Operation) -> list[SourceLine]:
        return comments.location(op.text)

    def scope(self, op: Operation) -> tuple[str, ...]:
        return comments.scope(op.text)

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def entry(self, module: Module) -> Operation:
        return entry_graph(module)

    def counted(self, module: Module) -> Iterable[Operation]:
        """The calls that the entry graph's result needs. A failure report names its graphs before it links them."""
        calls = chain.from_iterable(graph.regions[0].blocks[0] for graph in module.body)
        if is_snippet(module) or reports_failure(module.root.text):
            return calls
        return filter(set(results_first(module)).__contains__, calls)

    def count(self, module: Module) -> Counts:
        calls = list(self.counted(module))
        by_name = Counter(map(_operator, calls))
        return Counts(len(calls), dict(sorted(by_name.items())), sum(len(op.operands) for op in calls))

    def release(self, module: Module) -> str | None:
        entry = entry_graph(module)
        first_call = entry.regions[0].blocks[0].first
        texts = (module.root.text[:_HEAD], entry.text, first_call.text.partition("\n")[0] if first_call else "")
        return "2.0" if any(map(_OLD_SYNTAX.search, texts)) else "2.10"

    def possible_releases(self, module: Module) -> Sequence[str]:
        """The releases that fit the syntax.

        2.7 and 2.10 write the same syntax, and only 1.x writes `#IR entry` without a blank.
        """
        if self.release(module) != "2.0":
            return ("2.7", "2.10")
        return ("1.x",) if "#IR entry" in module.root.text[:_HEAD] else ()

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        return outline(rewriter, ops, self.release(rewriter.module) == "2.0")

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        from irstep.formats.mindspore.dumps import sort_dumps

        return sort_dumps(files)


def _operator(op: Operation) -> str:
    """The operator in full. A meta operator's spelling carries its arguments, which `op.name` leaves out."""
    if op.links and (callee := callee_of(op)):
        return "call" if callee.name.startswith("@") else "call_indirect"
    if syntax.calls_a_word(op.text):
        return op.name
    written = syntax.parse(op.text).callee
    if written.isidentifier() or syntax.operator_of(written) != op.name:
        return op.name
    spelling, _ = syntax.split_callee(written)
    return types.ADDRESS.sub("ADDRESS", " ".join(spelling.split())).removeprefix("PrimFunc_")
