"""The part of a format that tells which layer of the user's model an op belongs to."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irstep.ir.nodes import Operation

FORWARD = "Forward"
BACKWARD = "Backward"
RECOMPUTED = "Recomputed"
"""The layer of the forward ops that the backward pass runs again."""


class LayerNames:
    """Names the layers around an op. The defaults use `Format.scope` as it is."""

    repeats_share_scopes = False
    """Whether ops of later repeats of a layer may carry the first repeat's name, so that edges must tell them apart."""

    def path(self, op: Operation) -> tuple[str, ...]:
        """The layers around the op, outermost first. It starts with `FORWARD` or `BACKWARD` where the text says so.

        Ops of the forward pass need no mark: a layer that also appears under `BACKWARD` is put under `FORWARD`.
        """
        return op.module.format.scope(op)

    def call_stack(self, op: Operation) -> tuple[str, ...]:
        """The source functions that made the op, outermost first. They name the layers of an op that has no scope."""
        return ()

    def depends_on_others(self, op: Operation) -> bool:
        """Whether the op's path or call stack may change while its own text stays the same."""
        return False

    def are_present(self, graph: Operation) -> bool:
        """False if a quick look shows that no op of the graph has a path or a call stack."""
        return True
