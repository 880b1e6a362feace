"""Finds the nodes that the optimizer's log names. Debug names repeat, so a call is known by its inputs too."""

import re
from collections import defaultdict
from collections.abc import Iterator

from irstep.formats.mindspore.reports.edits import UNNAMED_COPY
from irstep.formats.mindspore.reports.log import LoggedNode
from irstep.formats.mindspore.text import syntax
from irstep.formats.mindspore.text.headers import bare_name
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Operation, Value

_CONSTANT = re.compile(r"ValueNode<(\w+)> (.*)", re.DOTALL)
_DECORATION = re.compile(r'\b(?:[IFU]\d+|Bool)\(|\w+Monad\[|ValueProblem\[|[\s()"\[\]]')
_SPELLINGS = {
    "Int64Imm": "I64({})",
    "Int32Imm": "I32({})",
    "FP32Imm": "F32({})",
    "FP64Imm": "F64({})",
    "BoolImm": "Bool({})",
    "StringImm": '"{}"',
    "UMonad": "UMonad[{}]",
    "IOMonad": "IOMonad[{}]",
    "ValueProblem": "ValueProblem[{}]",
    "FuncGraph": "@{}",
}
_TRUTH = {"true": "1", "false": "0"}
_MOST_NEARBY = 300


def constant_spelling(name: str) -> str | None:
    """How a dump writes a constant or graph of the log; None for a call or a parameter."""
    found = _CONSTANT.fullmatch(name)
    if found is None:
        return None
    text = _TRUTH.get(found[2], found[2]) if found[1] == "BoolImm" else syntax.one_line(found[2])
    return _SPELLINGS.get(found[1], "{}").format(text)


def base_name(name: str | None) -> str:
    """A debug name without the `$caller` that inlining appends."""
    return (name or "").partition("$")[0]


def is_numbered(name: str) -> bool:
    """Whether MindSpore made this debug name up, which makes it unique. Others are the names of variables."""
    return re.match(r"CNode_\d+", name) is not None


def is_same_constant(value: Value, spelling: str) -> bool:
    return value.kind is Kind.LITERAL and _DECORATION.sub("", value.name) == _DECORATION.sub("", spelling)


def nearby_values(root: Operation) -> Iterator[tuple[Value, tuple[Operation, ...]]]:
    """The values that a call depends on, nearest first, each with the calls in between."""
    callee = callee_of(root)
    partial = callee.op if callee and callee.op and callee.op.name == "Partial" else None
    found: list[tuple[Value, tuple[Operation, ...]]] = (
        [(one, (partial,)) for one in partial.operands] if partial else []
    )
    found += [(value, ()) for value in root.inputs]
    seen: set[Value] = set()
    for value, between in found:
        yield value, between
        if value not in seen and len(seen) < _MOST_NEARBY:
            seen.add(value)
            found += [(candidate, between) for candidate in value.candidates]
            found += [(inner, (*between, value.op)) for inner in value.op.inputs] if value.op else []


class NamedCalls:
    """The calls and graphs of a module by name. A copy that inlining made has no name until the log mentions it."""

    def __init__(self, top: Operation) -> None:
        self.graphs = {graph.result.name: graph.result for graph in top.module.body}
        self._name_of: dict[Operation, str] = {}
        self._may_be_original: set[Value] = set()
        """Copies of a graph for calls that cannot be told apart. For one of those, MindSpore kept the graph itself."""
        self._successors: dict[Value, Value] = {}
        self._by_name: dict[str, list[Operation]] = defaultdict(list)
        for op in top.walk():
            if op.results and not op.regions:
                self.add(op, syntax.debug_name(op.text))

    def add(self, op: Operation, name: str | None) -> None:
        self._name_of[op] = base_name(name)
        self._by_name[base_name(name)].append(op)

    def add_copy(self, original: Operation, copy: Operation, may_be_original: bool) -> None:
        if copy.regions:
            self._may_be_original.update(copy.results if may_be_original else ())
            self.graphs[copy.label] = copy.result
        elif copy.results:
            self.add(copy, "" if is_numbered(self.name_of(original)) else self.name_of(original))

    def name_of(self, op: Operation) -> str:
        return self._name_of.get(op, "")

    def named(self, name: str) -> list[Operation]:
        name = base_name(name)
        return [op for op in self._by_name.get(name, ()) if op.alive and self._name_of[op] == name]

    def fitting(self, node: LoggedNode) -> list[Operation]:
        """The calls that a logged call may be."""
        found = [op for op in self.named(node.name) if self.has_inputs(op, node)]
        found = found or [op for op in self.named("") if self.has_inputs(op, node)]
        # Unnamed copies of one graph are alike, and the optimizer reaches them in the order in which it made them.
        copies = [op.function for op in found if self.may_be_copy_called(op.function.result, f"@{node.graph}")]
        label = min(copies, key=lambda graph: graph.id).label if copies else f"@{node.graph}"
        return [op for op in found if op.function.label == label] or found

    def learn(self, op: Operation, node: LoggedNode) -> None:
        """Give a call and its inputs the names that the log has for them, if they have none."""
        inputs = [callee_of(op), *op.operands]
        calls = [op, *(value.op if value else None for value in inputs)]
        for call, name in zip(calls, (node.name, *node.inputs), strict=False):
            if call and not self.name_of(call):
                self.add(call, name)

    def has_inputs(self, op: Operation, node: LoggedNode) -> bool:
        if len(node.inputs) != len(op.operands) + 1:
            return False
        callee, primitive = callee_of(op), constant_spelling(node.inputs[0])
        calls_it = self.fits(callee, node.inputs[0]) if callee else op.name == syntax.operator_of(primitive or "")
        return calls_it and all(map(self.fits, op.operands, node.inputs[1:]))

    def fits(self, value: Value, name: str) -> bool:
        """Whether a value may be the one of that name. Only integers are spelled reliably enough to compare."""
        if (spelling := constant_spelling(name)) is not None:
            if spelling.startswith(("@", "I64(")):
                return (
                    value.name == spelling
                    or self.may_be_copy_called(value, spelling)
                    or is_same_constant(value, spelling)
                )
            return value.kind is Kind.LITERAL
        if value.kind is Kind.ARGUMENT:
            return name.startswith("param_") and base_name(name[len("param_") :]) == base_name(bare_name(value.name))
        if value.op:
            return not name.startswith("param_") and self.name_of(value.op) in ("", base_name(name))
        return value.kind is Kind.UNRESOLVED and (not value.candidates or bool(self.meanings(value, name)))

    def may_be_copy_called(self, value: Value, name: str) -> bool:
        """Whether a value is an unnamed copy of a graph, and the name is the original's with a new number."""
        stem, _, number = value.name.rpartition("_")
        is_unnamed = value.kind is Kind.SYMBOL and number.startswith(UNNAMED_COPY)
        return (
            is_unnamed and name.rpartition("_")[0] == stem and (value in self._may_be_original or not self.graph(name))
        )

    def graph(self, name: str) -> Value | None:
        """The live graph of that name."""
        symbol = self.graphs.get(name)
        return symbol if symbol and symbol.maker and symbol.maker.alive else None

    def meanings(self, reference: Value, name: str) -> list[Value]:
        """The values of that name which an ambiguous reference may mean, after the replacements so far."""
        found: dict[Value, None] = {}
        for value in reference.candidates:
            while value in self._successors:
                value = self._successors[value]
            found[value] = None
        return [value for value in found if value.kind is not Kind.UNRESOLVED and self.fits(value, name)]

    def note_replacement(self, old: Operation, new: Value) -> None:
        """Record what replaced a call. The old call stays in the module while an ambiguous reference may mean it."""
        self._successors[old.result] = new
        self.add(old, "replaced call")
