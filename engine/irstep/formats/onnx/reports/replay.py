"""Replays the rewrites and folds that onnxscript made in one pass, so that each is a step with a whole IR."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Literal

import msgspec

from irstep.formats.onnx import schema, spelling
from irstep.formats.onnx.builder import Builder
from irstep.formats.onnx.payloads import INITIALIZER, OMITTED, is_node, message
from irstep.formats.onnx.weights import WeightFinder
from irstep.ir import Block, Kind, Operation, Rewriter, Value
from irstep.ir.reports import FailedTry, PassReports, Report, Rewrite, UnreadableReportsError

_GAP = "One rewrite could not be recorded, so it and the later ones are observed steps."


class RecordedReport(msgspec.Struct):
    """A rewrite as `model_log.py` writes it. A value is `[node, output]`, `[leaf]`, or `[]` if it is omitted."""

    kind: Literal["rewrite", "miss", "inputs", "outputs"]
    rule: str = ""
    file: str = ""
    line: int = 0
    root: int = 0
    operator: str = ""
    matched: list[int] = []
    removed: list[int] = []
    graph: bytes = b""
    """The new nodes and initializers."""
    inputs: list[list[list[int]]] = []
    replaced: list[tuple[list[int], list[int]]] = []
    reason: str = ""
    closeness: int = 0


class RecordedReports(PassReports):
    def __init__(self, reports: list[RecordedReport], has_gap: bool, file: str) -> None:
        self._reports, self._file = reports, file
        self.remark = _GAP if has_gap else ""

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        replay = _Replay(rewriter, self._file)
        try:
            yield from filter(None, map(replay.take, self._reports))
        except (LookupError, ValueError) as error:
            raise UnreadableReportsError(f"The recorded rewrites do not fit the model ({error}).") from error


class _Replay:
    def __init__(self, rewriter: Rewriter, file: str) -> None:
        self._rewriter, self._module = rewriter, rewriter.module
        self._builder = Builder(self._module, WeightFinder(b"", file).take)
        self._builder.functions = {op.label: op.result for op in self._module.body}
        self._nodes: list[Operation] = []
        self._leaves: list[Value] = []
        self._graphs: list[Block] = []
        for top in self._module.body:
            self._number(top.blocks[0])
        values = [*self._leaves, *(value for op in self._nodes for value in op.results)]
        self._names = {value.name: value for value in values}

    def _number(self, block: Block) -> None:
        self._graphs.append(block)
        self._leaves += [*block.arguments, *(op.result for op in block if op.name == INITIALIZER)]
        for op in filter(is_node, block):
            self._nodes.append(op)
            for inner in op.blocks:
                self._number(inner)

    def _value(self, reference: list[int]) -> Value:
        if not reference:
            return Value(self._module, OMITTED, None, Kind.LITERAL)
        return self._nodes[reference[0]].results[reference[1]] if reference[1:] else self._leaves[reference[0]]

    def take(self, report: RecordedReport) -> Report | None:
        if report.kind == "miss":
            return FailedTry(report.rule, report.reason, [self._nodes[at] for at in report.matched], report.closeness)
        if report.kind == "rewrite":
            return self._rewrite(report)
        user = self._nodes[report.root] if report.kind == "inputs" else self._graphs[report.root].last
        assert user is not None
        for index, reference in enumerate(report.inputs[0]):
            if reference:
                self._rewriter.set_operand(user, index, self._value(reference))
        return Rewrite("rewire", root=user, is_inferred=True, is_exact=True) if self._rewriter.has_edits else None

    def _rewrite(self, report: RecordedReport) -> Rewrite:
        rewriter, root = self._rewriter, self._nodes[report.root]
        if message(root.text).op_type != report.operator or not root.alive:
            raise ValueError(f"{root.label} is no {report.operator}")
        removed = [self._nodes[at] for at in report.removed]
        for value in (value for op in removed for value in op.results):
            self._names.pop(value.name, None)
        after = root.next
        assert after is not None and root.block is not None
        for op in self._new_ops(report):
            rewriter.insert(op, self._first_node(root.block) if op.name == INITIALIZER else after)
        for old, new in report.replaced:
            if old[1:] and old[1] >= len(self._nodes[old[0]].results):
                continue  # an omitted result at the end is not in the file
            if self._value(old) is not self._value(new):
                rewriter.replace(self._value(old), self._value(new))
        operands = dict.fromkeys(value.op for op in removed for value in op.operands)
        for op in sorted(removed, key=Operation.position, reverse=True):
            rewriter.erase(op)
        for source in operands:
            if source and source.alive and not source.is_used and self._is_dropped_when_unused(source, report):
                rewriter.erase(source)
        matched = [self._nodes[at] for at in report.matched]
        return Rewrite(report.rule, root, matched, is_exact=True, source=(report.file, report.line))

    def _is_dropped_when_unused(self, op: Operation, report: RecordedReport) -> bool:
        """Whether onnxscript erases the op once it is unused.

        A fold drops the initializers that it has used up, and a new initializer drops the old one of its name.
        """
        is_initializer = op.name == INITIALIZER and op.meaning.constant
        return is_initializer and (report.rule == "fold" or op.label != op.result.name)

    def _first_node(self, block: Block) -> Operation:
        return next(op for op in block if op.name != INITIALIZER)

    def _new_ops(self, report: RecordedReport) -> Iterator[Operation]:
        """Make the ops of a report.

        Each op is whole before the next is made, since the rewriter records nodes as it finds them.
        """
        graph = schema.decode("Graph", report.graph)
        types = {info.name: type for info in graph.value_info if (type := spelling.type_text(info.type))}
        for tensor in graph.initializer:
            op = self._builder.initializer(tensor.name, schema.new("Attribute", name="value", t=tensor))
            self._leaves.append(op.result)
            yield self._named_apart(op)
        for node, inputs in zip(graph.node, report.inputs, strict=True):
            op = self._builder.node(node, types)
            node.ClearField("input")
            self._builder.complete(op, node, ChainMap())
            op.operands = list(map(self._value, inputs))
            self._nodes.append(op)
            yield self._named_apart(op)

    def _named_apart(self, op: Operation) -> Operation:
        """The op, with names that no other value has. onnxscript gives them those of the values that they replace."""
        op.line = 0
        for value in (value for value in op.results if value.name != OMITTED):
            holder = self._names.setdefault(value.name, value)
            if holder is not value:
                is_replaced = holder.op is not None and not holder.op.meaning.parameter
                renamed, self._names[value.name] = (holder, value) if is_replaced else (value, holder)
                spare = self._module.format.text_constraints.spare_name(value.name) if is_replaced else value.name
                spellings = (f"{spare}_{number}" if number else spare for number in count())
                name = next(name for name in spellings if name not in self._names)
                self._names[name] = renamed
                self._rewriter.set_field("name", [(renamed, name)])
        return op
