"""The layers around a MindSpore node, from its scope."""

from functools import cache, lru_cache

from irstep.analysis.calls import callees
from irstep.formats.mindspore.text import comments
from irstep.ir import Analysis, Module, Operation
from irstep.ir.layers import BACKWARD, FORWARD, LayerNames

_USES_OF_J = frozenset({"J", "call", "call_indirect", "TupleGetItem", "EnvironGet"})
_WAITED_FOR = {"UpdateState": -1, "Depend": 0}
"""The operand whose node each of these operators belongs with."""
_LONGEST_CHAIN = 6


class _Scopes(Analysis):
    """Keeps the scope in each text of a module. The path of a node that depends on others is asked for at each step."""

    depends_on = ("discarded",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.of_text = cache(comments.scope)


class _MindSporeLayerNames(LayerNames):
    repeats_share_scopes = True

    def path(self, op: Operation) -> tuple[str, ...]:
        scopes = _Scopes.of(op.module).of_text
        scope = scopes(op.text)
        if "Gradients" in scope:
            return _gradient_path(scope)
        if scope and op.name in _WAITED_FOR:
            # It has the scope of some outer cell, which would cut the cell of the node that it waits for into pieces.
            inner = scopes(_waited_for(op).text)
            return inner if inner[: len(scope)] == scope else scope
        return _path_before_differentiation(op) or scope

    def depends_on_others(self, op: Operation) -> bool:
        return op.name in _WAITED_FOR or op.name in _USES_OF_J


def _waited_for(op: Operation) -> Operation:
    """The node that a short chain of `UpdateState` and `Depend` nodes follows."""
    for _ in range(_LONGEST_CHAIN):
        if op.name not in _WAITED_FOR or not op.operands or not (earlier := op.operands[_WAITED_FOR[op.name]].op):
            break
        op = earlier
    return op


def _path_before_differentiation(op: Operation) -> tuple[str, ...]:
    """The path of a node that uses `J(f)`, which the compiler later replaces by the gradient of `f`, or calls that `f`.

    Calling `J(f)` gives the result of `f` and its backward function, which in turn gives the gradients.
    """
    if op.name not in _USES_OF_J:
        return ()
    if op.name == "call":
        return (FORWARD,) if any(user.name == "J" for callee in callees(op) for user in callee.users) else ()
    source: Operation | None = op
    for _ in range(_LONGEST_CHAIN):
        if source is None or source.name not in _USES_OF_J:
            return ()
        if source.name == "J":
            return (BACKWARD,) if op.name == "EnvironGet" else (BACKWARD, "J")
        source = inputs[0].op if (inputs := source.links or source.operands) else None
    return ()


@lru_cache(maxsize=1024)
def _gradient_path(scope: tuple[str, ...]) -> tuple[str, ...]:
    """The layers of a gradient node.

    A gradient's scope is `Gradients/`, then that of the forward node, and then `Grad_` with its operator.
    """
    return BACKWARD, *(name for name in scope if name != "Gradients" and not name.startswith("Grad_"))


LAYER_NAMES = _MindSporeLayerNames()
