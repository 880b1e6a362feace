"""Replays logged substitutions on a module, since most of the nodes that they make are in neither dump."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irstep.formats.mindspore.matching import HINTS
from irstep.formats.mindspore.reports.edits import (
    CannotReplayError,
    copy_body,
    hoist_inputs,
    move_body,
    respell_callee,
    set_text,
)
from irstep.formats.mindspore.reports.log import LoggedNode, OptimizerLog, StepName, Substitution
from irstep.formats.mindspore.reports.nodes import (
    NamedCalls,
    base_name,
    constant_spelling,
    is_numbered,
    is_same_constant,
    nearby_values,
)
from irstep.formats.mindspore.text import syntax
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Operation, Rewriter, Value
from irstep.ir.reports import PassReports, Rewrite
from irstep.textutil import counted

_DEEPEST_NEW_CALL = 20


@dataclass
class SubstitutionReports(PassReports):
    """The substitutions of one run of a step."""

    log: OptimizerLog
    step: StepName
    run: int

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterator[Rewrite]:
        substitutions = self.log.substitutions(self.step, self.run)
        if substitutions and after is not before:
            yield from _Replay(rewriter, before, after, substitutions).run()


class _Replay:
    def __init__(
        self, rewriter: Rewriter, before: Operation, after: Operation, substitutions: Sequence[Substitution]
    ) -> None:
        self._rewriter, self._substitutions = rewriter, substitutions
        self._calls, self._dumped = NamedCalls(before), NamedCalls(after)
        self._remaining = Counter((one.rule, one.old) for one in substitutions)
        self._alike: set[Operation] = set()
        """Calls that the log does not tell apart. Its names for what they become may be another's, so are not kept."""
        self._described: dict[str, LoggedNode] = {}
        """The first description that the log gives of each call."""
        self._replaced: dict[str, str] = {}
        """For a call that took another's place, the name of that other."""
        for _, old, new in reversed(substitutions):
            self._described.update((base_name(node.name), node) for node in (new, old) if node.inputs)
            self._replaced[base_name(new.name)] = old.name

    def run(self) -> Iterator[Rewrite]:
        for substitution in self._substitutions:
            try:
                report = self._replay_one(substitution) if substitution.old.inputs else self._swap_graph(substitution)
                self._rewriter.sweep()
            except CannotReplayError:
                self._rewriter.rollback()
                roots = self._calls.fitting(substitution.old) if substitution is self._substitutions[-1] else []
                # The last one can still be mapped to a change by its root, since the next dump shows what it left.
                report = Rewrite(substitution.rule, roots[0] if len(roots) == 1 else None)
            self._remaining[substitution.rule, substitution.old] -= 1
            yield report

    def _replay_one(self, substitution: Substitution) -> Rewrite:
        rule, old, new = substitution
        root = self._root(substitution)
        self._calls.learn(root, old)
        for index, (operand, name) in enumerate(zip(root.operands, old.inputs[1:], strict=True)):
            if operand.kind is Kind.UNRESOLVED and len(meant := self._calls.meanings(operand, name)) == 1:
                self._rewriter.set_operand(root, index, meant[0])
        callee, note = callee_of(root), ""
        between: Sequence[Operation] = ()
        if rule.startswith("inline") and callee and callee.kind is Kind.SYMBOL and not self._calls_again(callee, new):
            value, note = self._inline(root, callee, new)
        else:
            value, between = self._existing(root, new) or (self._create(root, new, 0), ())
        if value is root.result:
            raise CannotReplayError
        if value.op:
            self._calls.learn(value.op, new)
        matched = [*between, *(op for one in root.inputs if (op := one.op) and op.users == [root] and one is not value)]
        self._name_copied_graphs(root.function.result, LoggedNode("", f"ValueNode<FuncGraph> {old.graph}"))
        self._name_copied_graphs(root.result, old)
        if root not in self._alike:
            self._name_copied_graphs(value, new)
        users = root.users
        self._rewriter.replace(root, value)
        self._calls.note_replacement(root, value)
        for user in users:
            respell_callee(self._rewriter, user)
        return Rewrite(rule, root, matched, note=note)

    def _root(self, substitution: Substitution) -> Operation:
        """The replaced call. One of several alike will do only if the log replaces them all in the same way."""
        found = self._calls.fitting(substitution.old)
        if len(found) > 1:
            found = [op for op in found if self._existing(op, substitution.new)] or found
        if not 0 < len(found) <= self._remaining[substitution.rule, substitution.old]:
            raise CannotReplayError
        if len(found) > 1:
            self._alike.update(found)
        return found[-1]

    def _swap_graph(self, substitution: Substitution) -> Rewrite:
        """Replay the replacement of one mention of a graph.

        Each mention of a graph is a node of its own, and has its own line in the log.
        """
        rule, old = substitution.rule, self._calls.graphs.get(constant_spelling(substitution.old.name) or "")
        if not (old and old.use_set and constant_spelling(substitution.new.name)):
            raise CannotReplayError
        new = self._input(old.users[0], substitution.new.name, [], 0)
        uses = old.uses if self._remaining[rule, substitution.old] == 1 else old.uses[:1]
        for user, index in uses:
            self._rewriter.set_operand(user, index, new)
            respell_callee(self._rewriter, user)
        return Rewrite(rule, uses[0].owner, note=f"{uses[0].owner.label} now refers to {new.name}, not to {old.name}.")

    def _calls_again(self, callee: Value, new: LoggedNode) -> bool:
        """Whether the replacement is a call of the same graph, which the inliner makes in place of inlining."""
        return bool(new.inputs) and constant_spelling(new.inputs[0]) == callee.name

    def _inline(self, root: Operation, symbol: Value, new: LoggedNode) -> tuple[Value, str]:
        graph = symbol.maker
        if graph is None or graph is root.function or len(graph.blocks[0].arguments) != len(root.operands):
            raise CannotReplayError
        size, moves = len(list(graph.blocks[0])) - 1, len(symbol.use_set) == 1 and root not in self._alike
        if moves:
            value = move_body(self._rewriter, graph, root)
        else:
            value, copies = copy_body(self._rewriter, graph, root)
            for original, copy in copies.items():
                self._calls.add_copy(original, copy, root in self._alike)
        if not self._is(value, new):
            raise CannotReplayError
        how = "moved" if moves else "copied"
        brought = f"its {counted(size, 'op')} {'is' if size == 1 else 'are'} {how} here, and " * bool(size)
        return value, f"The call {root.label} of {symbol.name} is inlined: {brought}{value.label} takes its place."

    def _name_copied_graphs(self, value: Value, node: LoggedNode) -> None:
        """Give the copies among a node and its inputs the names that the log has for them."""
        inputs = [callee_of(value.op), *value.op.operands] if value.op else []
        for one, name in zip((value, *inputs), (node.name, *node.inputs), strict=False):
            spelling = constant_spelling(name) or ""
            if one and self._calls.may_be_copy_called(one, spelling) and not self._calls.graph(spelling):
                self._rewriter.set_field("name", [(one, spelling)])
                self._calls.graphs[spelling] = one

    def _is(self, value: Value, node: LoggedNode) -> bool:
        return self._calls.fits(value, node.name) and (not value.op or self._calls.has_inputs(value.op, node))

    def _existing(self, root: Operation, new: LoggedNode) -> tuple[Value, Sequence[Operation]] | None:
        """The replacement if it is in the module already, with the calls between it and the root."""
        producer = root.operands[0].op if root.operands else None
        element = HINTS.tuple_element(root, producer) if producer else None
        if element and producer and self._is(element, new):
            return element, [producer]
        spelling = constant_spelling(new.name)
        for value, between in nearby_values(root):
            if value.kind is Kind.UNRESOLVED:
                continue
            if is_same_constant(value, spelling) if spelling and spelling[0] != "@" else self._is(value, new):
                return value, between
        found = [op for op in self._calls.named(new.name) if op is not root] if is_numbered(new.name) else []
        return (found[0].result, ()) if len(found) == 1 else None

    def _create(self, root: Operation, node: LoggedNode, depth: int) -> Value:
        if not node.inputs:
            return self._input(root, node.name, [], depth)
        if depth > _DEEPEST_NEW_CALL:
            raise CannotReplayError
        inputs: list[Value] = []
        for name in node.inputs:
            inputs.append(self._input(root, name, inputs, depth))
        callee, *operands = inputs
        types = [None if depth else root.result.type]
        op = self._rewriter.create("call_indirect", *operands, types=types, links=[callee], like=root, at=root)
        respell_callee(self._rewriter, op)
        self._calls.add(op, node.name)
        dumped = [one for one in self._dumped.named(node.name) if one.name == op.name]
        if len(dumped) == 1 and len(dumped[0].operands) == len(operands):
            self._rewriter.set_field("type", [(op.result, dumped[0].result.type)])
            set_text(self._rewriter, op, dumped[0].text, node.name)
        else:
            set_text(self._rewriter, op, op.text, node.name)
        hoist_inputs(self._rewriter, op)
        return op.result

    def _input(self, root: Operation, name: str, taken: Sequence[Value], depth: int) -> Value:
        """An input of a new call. Of several with that name near the root, it is the first not yet taken."""
        spelling = constant_spelling(name)
        if spelling and spelling.startswith("@"):
            copies = (value for value, _ in nearby_values(root) if self._calls.may_be_copy_called(value, spelling))
            graph = next(copies, None) or self._calls.graph(spelling)
            if graph is None:
                raise CannotReplayError
            return graph
        nearby = [value for value, _ in nearby_values(root)]
        if spelling:
            return next((v for v in nearby if is_same_constant(v, spelling)), None) or self._rewriter.literal(spelling)
        for _ in range(_DEEPEST_NEW_CALL):
            found = [v for v in nearby if self._calls.fits(v, name) and v.kind is not Kind.UNRESOLVED]
            found = [value for value in found if not value.op or self._calls.name_of(value.op)]
            found = found or [op.result for op in self._calls.named(name) if op is not root and is_numbered(name)]
            if found:
                return next((value for value in found if value not in taken), found[0])
            if not (depth and base_name(name) in self._replaced):
                break
            name = self._replaced[base_name(name)]  # a description from later names what replaces this input
        return self._create(root, self._description(name), depth + 1)

    def _description(self, name: str) -> LoggedNode:
        """A new call that its own substitution does not print, from a later line or from the next dump."""
        if is_numbered(name) and (node := self._described.get(base_name(name))):
            return node
        dumped = self._dumped.named(name)
        if len(dumped) != 1:
            raise CannotReplayError
        op, callee = dumped[0], callee_of(dumped[0])
        first = self._logged_name(callee) if callee else f"ValueNode<Primitive> {syntax.parse(op.text).callee}"
        return LoggedNode("", name, (first, *map(self._logged_name, op.operands)))

    def _logged_name(self, value: Value) -> str:
        if value.kind is Kind.ARGUMENT:
            return f"param_{value.name.partition('_')[2]}"
        return self._dumped.name_of(value.op) if value.op else f"ValueNode<Value> {value.name}"
