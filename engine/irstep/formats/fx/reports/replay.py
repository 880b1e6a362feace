"""Replays a recorded rewrite on the module, which is much quicker than reading and comparing the graph after it."""

from collections.abc import Sequence

from irstep.formats.fx.reports.events import LoggedNode
from irstep.formats.fx.reports.texts import GraphTexts, reference
from irstep.formats.fx.text import calls, syntax
from irstep.ir import Operation, Rewriter, Value


def reference_to(op: Operation) -> str:
    """How the log refers to an op."""
    return reference(_path(op.parent), op.label)


def _path(graph: Operation | None) -> str:
    return graph.result.name if graph and graph.previous else ""


class Replay:
    """Takes a module from one state of a recorded graph to the next."""

    def __init__(self, rewriter: Rewriter, texts: GraphTexts) -> None:
        self._rewriter, self._texts = rewriter, texts
        graphs = list(rewriter.module.body)
        self.ops = {reference_to(op): op for graph in graphs for op in graph.blocks[0]}
        """By their references."""
        self._inputs = {
            reference(_path(graph), value.name): value for graph in graphs for value in graph.blocks[0].arguments
        }

    def apply(self, state: int) -> bool:
        """Make the edits that lead to a state. False, with no edits, if it is more than a change of plain nodes."""
        earlier, later = self._texts.nodes(state - 1), self._texts.nodes(state)
        gone, fresh = self._texts.difference(state, earlier)
        old, new = ({_reference(node): node for node in nodes} for nodes in (gone, fresh))
        erased = [name for name in old if name not in new]
        created = {name for name in new if name not in old}
        if not (
            all(node.op != "placeholder" and self._is_plain(name) for name, node in old.items())
            and _order(earlier, {old[name].name for name in erased})
            == _order(later, {new[name].name for name in created})
            and self._are_readable(fresh, erased)
        ):
            return False
        swaps: dict[Value, Value] = {}
        places = {id(node): place for place, node in enumerate(later)}
        for node in fresh:
            following = (_reference(later[place]) for place in range(places[id(node)], len(later)))
            self._put(node, self.ops[next(name for name in following if name not in created)], swaps)
        self._erase([self.ops.pop(name) for name in erased], swaps)
        return self._rewriter.has_edits

    def _is_plain(self, name: str) -> bool:
        return name in self.ops and not self.ops[name].links

    def _are_readable(self, fresh: Sequence[LoggedNode], erased: Sequence[str]) -> bool:
        """Whether each node is a call whose operands are there by then."""
        made: set[str] = set()
        for node in fresh:
            statement = syntax.parse(self._texts.statement(node)) if node.op != "placeholder" else None
            if statement is None or statement.call is None or (statement.call.member and not node.type):
                return False  # a member without a type may be a subgraph
            names = [reference(node.path, name) for name in statement.references]
            if not all((name in made or name in self.ops or name in self._inputs) for name in names):
                return False
            if not set(names).isdisjoint(erased) or reference(node.path, calls.OUTPUT) not in self.ops:
                return False
            made.add(_reference(node))
        return True

    def _put(self, node: LoggedNode, place: Operation, swaps: dict[Value, Value]) -> None:
        """Add a node before `place`, or make the op of its name equal to it."""
        rewriter, text, type = self._rewriter, self._texts.statement(node), self._texts.type_of(node) or None
        statement = syntax.parse(text)
        assert statement and statement.call
        names = [reference(node.path, name) for name in statement.references]
        operands = [self._inputs.get(name) or self.ops[name].result for name in names]
        op = self.ops.get(_reference(node))
        if op and op.name == statement.call.operator and len(op.operands) == len(operands):
            for index, value in enumerate(operands):
                if op.operands[index] is not value:
                    swaps.setdefault(op.operands[index], value)
                    rewriter.set_operand(op, index, value)
            if syntax.call_of(op) != statement.call or (op.results and op.result.type != type):
                rewriter.set_field("text", [(op, text)])
                rewriter.set_field("type", [(value, type) for value in op.results])
            return
        results = [Value(rewriter.module, node.name, type)] if node.op != "output" else []
        made = rewriter.insert(Operation(rewriter.module, statement.call.operator, operands, results, text), place)
        self.ops[_reference(node)] = made
        if op:
            rewriter.replace(op, made)

    def _erase(self, erased: Sequence[Operation], swaps: dict[Value, Value]) -> None:
        for op in reversed(erased):
            if op.results and op.result in swaps and not op.is_used:
                self._rewriter.replace(op, swaps[op.result])  # only notes the replacement, and erases the op
            if op.alive:
                self._rewriter.remove(op)


def _reference(node: LoggedNode) -> str:
    return reference(node.path, calls.OUTPUT if node.op == "output" else node.name)


def _order(nodes: Sequence[LoggedNode], left_out: set[str]) -> list[str]:
    return [node.name for node in nodes if node.name not in left_out]
