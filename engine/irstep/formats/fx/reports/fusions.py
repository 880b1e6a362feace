"""The scheduler's fusions, shown as groups of FX nodes.

The scheduler fuses ops of its own, such as `op3`, each of which computes several FX nodes. A node that is cheap to
compute may be in several ops. It is grouped with the op that stores its value, or else with the first that needs it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from irstep.formats.fx.reports.events import FusionsEvent
from irstep.formats.fx.reports.replay import reference_to
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, PassReports, Report, Rewrite

_OP = re.compile(r"_?(.*?op\d+)")
_MOST_NAMED = 4


class FusionReports(PassReports):
    """The reports of the fusions that Inductor's scheduler made or refused."""

    def __init__(self, fusions: FusionsEvent, earlier_remarks: Mapping[str, str]) -> None:
        self._fusions = fusions
        self._earlier_remarks = earlier_remarks

    def remarks(self) -> dict[str, str]:
        """For each node of a fused op, the comment that the pass adds to its line."""
        ops_of: dict[str, dict[str, None]] = defaultdict(dict)
        for first, second, reason in self._fusions.decisions:
            for op in self._ops(first) + self._ops(second) if reason is None else ():
                for node in self._fusions.ops[op]:
                    ops_of[node][op] = None
        return {node: f"  # computed in {', '.join(ops)}" for node, ops in ops_of.items()} | dict(self._earlier_remarks)

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        found = {reference_to(op): op for op in before.walk() if op.results and not op.regions}
        computed = {op: [found[name] for name in names if name in found] for op, names in self._fusions.ops.items()}
        owners = {node: op for op, nodes in reversed(computed.items()) for node in nodes}
        owners |= {nodes[0]: op for op, nodes in reversed(computed.items()) if nodes}
        remarks = {found[name]: remark for name, remark in self.remarks().items() if name in found}

        def nodes_of(fusion: str) -> list[Operation]:
            return list(dict.fromkeys(node for op in reversed(self._ops(fusion)) for node in computed[op]))

        for first, second, reason in self._fusions.decisions:
            earlier, later = nodes_of(first), nodes_of(second)
            if reason is not None:
                if earlier and later:
                    said = f"{_short(first)} with {_short(second)}: {reason}" if reason else ""
                    yield FailedTry("fuse", said, [later[0], earlier[0], *later[1:]])
                continue
            ops, nodes = {*self._ops(first), *self._ops(second)}, list(dict.fromkeys(earlier + later))
            unmarked = [(node, remarks.pop(node)) for node in nodes if node in remarks]
            rewriter.set_field("text", [(node, f"{node.text.rstrip()}{remark}\n") for node, remark in unmarked])
            _group(rewriter, [node for node in nodes if owners[node] in ops])
            if nodes and not rewriter.has_edits:  # its nodes are grouped with other ops, and it still needs a step
                rewriter.regroup(nodes[:1], nodes[0].group)
            note = f"The scheduler fuses {_described(first, earlier)} with {_described(second, later)}."
            yield Rewrite("fuse", roles={"first": earlier, "second": later}, note=note)

    def _ops(self, fusion: str) -> list[str]:
        """The ops in a name such as `op0_op1`."""
        return [op for op in _OP.findall(fusion) if op in self._fusions.ops]


def _group(rewriter: Rewriter, nodes: list[Operation]) -> None:
    group = min((node.id for node in nodes), default=None)
    for earlier in dict.fromkeys(node.group for node in nodes if node.group != group):
        rewriter.regroup([node for node in nodes if node.group == earlier], group)


def _short(fusion: str) -> str:
    ops = _OP.findall(fusion)
    return fusion if len(ops) <= _MOST_NAMED else f"{ops[0]}_…_{ops[-1]}"


def _described(fusion: str, nodes: list[Operation]) -> str:
    names = [node.label for node in sorted(nodes, key=Operation.position)]
    if len(names) > _MOST_NAMED:
        names = [f"{len(names)} nodes from {names[0]} to {names[-1]}"]
    return f"{_short(fusion)} ({', '.join(names)})" if names else _short(fusion)
