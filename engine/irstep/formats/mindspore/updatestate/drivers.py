"""The orders in which MindSpore offers nodes to its eliminators."""

from collections.abc import Iterator

from irstep.errors import InputError
from irstep.formats.mindspore.walks import BreadthFirst, operands_first, results_first
from irstep.ir import Module, Operation
from irstep.ir.snippets import lacks_ops
from irstep.rewrite import Stepper
from irstep.trace import Step

_FEW_USES = 64


def _require_all_uses(module: Module) -> None:
    if lacks_ops(module):
        cause = "the eliminators depend on every use of a node, and this snippet leaves some out; open the whole dump"
        raise InputError(module.file, 1, cause)


def listed_states(stepper: Stepper) -> list[Operation]:
    """The list that Depend, Assign and Loads take once, before they change anything."""
    _require_all_uses(stepper.module)
    walk = results_first if stepper.options.order == "results-first" else operands_first
    return [op for op in walk(stepper.module) if op.name == "UpdateState" and len(op.operands) == 2]


def substitute(stepper: Stepper) -> Iterator[Step]:
    """Go breadth-first from the output, and look again at the users of each replacement."""
    module = stepper.module
    _require_all_uses(module)
    walk = BreadthFirst(module)
    for op in walk:
        step = next(stepper.try_rules(op), None) if stepper.rules_for(op) else None
        if step is not None:
            replacement = module.value(step.replaced[-1][1])
            # A state with very many users would make this quadratic, and only those that changed can match anew.
            few = len(replacement.use_set) <= _FEW_USES
            walk.revisit(replacement, replacement.users if few else [module.op(id) for id in step.change.changed])
            yield step
