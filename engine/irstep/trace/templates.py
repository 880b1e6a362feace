"""Puts the names of real nodes into a rule's sentences."""

import re
from collections.abc import Mapping, Sequence

from irstep.ir import Module, Operation, Value
from irstep.textutil import joined, last_line, shortened
from irstep.trace.events import Step
from irstep.trace.trace import Trace

_SHOWN_NAMES = 4
_LONGEST_NAME = 48


def name_nodes(nodes: Sequence[Operation | Value]) -> str:
    """The names of nodes as a list in a sentence: `%1`, `%1 and %2`, or `%1, %2, %3 and 177 more`."""
    shown = nodes if len(nodes) <= _SHOWN_NAMES else nodes[: _SHOWN_NAMES - 1]
    names = [_shorten(node.label) for node in shown]
    if len(shown) < len(nodes):
        names.append(f"{len(nodes) - len(shown)} more")
    return joined(names) or "nothing"


def fill_sentence(sentence: str, roles: Mapping[str, Sequence[Operation | Value]]) -> str:
    """Replace each `{role}`. One that was not captured keeps its name."""
    return re.sub(r"\{(\w+)\}", lambda slot: name_nodes(roles[slot[1]]) if slot[1] in roles else slot[1], sentence)


def roles_of(module: Module, step: Step) -> dict[str, list[Operation | Value]]:
    """The nodes that a step matched, by role."""
    found = {role: [module.nodes[id] for id in ids] for role, ids in step.matched.items()}
    return {role: [node for node in nodes if isinstance(node, Operation | Value)] for role, nodes in found.items()}


def summary_of(trace: Trace, module: Module, number: int) -> str:
    """One sentence on a step. The module must be just after that step."""
    step = trace.step(number)
    if step.kind == "error":
        return last_line(step.note)
    return step.note or fill_sentence(trace.rule_of(number).summary, roles_of(module, step))


def _shorten(name: str) -> str:
    name = " ".join(name[: 4 * _LONGEST_NAME].split())
    return shortened(name, _LONGEST_NAME)
