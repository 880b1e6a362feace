"""The orders in which MindSpore offers nodes to its eliminators."""

from collections.abc import Iterator

from irstep.formats.mindspore.walks import BreadthFirst, operands_first, results_first
from irstep.ir import Operation
from irstep.rewrite import Stepper
from irstep.trace import Step

_FEW_USES = 64


def listed_states(stepper: Stepper) -> list[Operation]:
    """The list that Depend, Assign and Loads take once, before they change anything."""
    walk = results_first if stepper.options.order == "results-first" else operands_first
    return [op for op in walk(stepper.module) if op.name == "UpdateState" and len(op.operands) == 2]


def substitute(stepper: Stepper) -> Iterator[Step]:
    """Go breadth-first from the output, and look again at the users of each replacement."""
    module = stepper.module
    walk = BreadthFirst(module)
    for op in walk:
        step = next(stepper.try_rules(op), None) if stepper.rules_for(op) else None
        if step is not None:
            replacement = module.value(step.replaced[-1][1])
            # A state with very many users would make this quadratic, and only those that changed can match anew.
            few = len(replacement.use_set) <= _FEW_USES
            walk.revisit(replacement, replacement.users if few else [module.op(id) for id in step.change.changed])
            yield step
