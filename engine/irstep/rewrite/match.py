"""The outcome of trying a rule on an op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from irstep.ir import Operation, Value
from irstep.trace.templates import fill_sentence

_NODE = Operation | Value


class Match:
    """The captures, as attributes: an op for each line of the pattern, a value for each other name, a list for `*name`.

    Names that start with `_` are the rule's own notes, and are not shown.
    """

    def __init__(self, root: Operation) -> None:
        self.root = root

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the pattern captures no {name!r}; it has {', '.join(vars(self))}")

    if TYPE_CHECKING:

        def __setattr__(self, name: str, captured: Any) -> None: ...

    def roles(self) -> dict[str, Sequence[Operation | Value]]:
        return {
            role: (captured,) if isinstance(captured, _NODE) else captured
            for role, captured in self.__dict__.items()
            if role[0] != "_"
        }


@dataclass(slots=True)
class Miss:
    """Why a pattern or a guard does not hold. It tests false."""

    reason: str
    """A sentence, which may name captures in braces, and `{blame}`."""
    blame: Sequence[Operation | Value] = ()
    """The nodes that stand in the way."""

    def __bool__(self) -> bool:
        return False

    def explain(self, match: Match) -> str:
        return fill_sentence(self.reason, {**match.roles(), "blame": self.blame})
