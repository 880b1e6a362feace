"""The layers around a MindSpore node, from its scope."""

from functools import lru_cache

from irstep.formats.mindspore.text import comments
from irstep.ir import Operation
from irstep.ir.layers import BACKWARD, LayerNames


class _MindSporeLayerNames(LayerNames):
    repeats_share_scopes = True

    def path(self, op: Operation) -> tuple[str, ...]:
        scope = comments.scope(op.text)
        return _gradient_path(scope) if "Gradients" in scope else scope


@lru_cache(maxsize=1024)
def _gradient_path(scope: tuple[str, ...]) -> tuple[str, ...]:
    """A gradient's scope is `Gradients/`, then that of the forward node, and then `Grad_` with its operator."""
    return BACKWARD, *(name for name in scope if name != "Gradients" and not name.startswith("Grad_"))


LAYER_NAMES = _MindSporeLayerNames()
