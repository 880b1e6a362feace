"""The outcome of trying a rule on an op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, final

from irstep.ir import Operation, Value
from irstep.trace.templates import fill_sentence

_NODE = Operation, Value


class Match:
    """The captures, as attributes: an op for each line of the pattern, a value for each other name, a list for `*name`.

    Names that start with `_` are the rule's own notes, and are not shown.
    """

    _caveat = ""
    """A replacement sets this to say where it had to guess what the compiler does."""

    def __init__(self, root: Operation) -> None:
        self.root = root

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the pattern captures no {name!r}; it has {', '.join(vars(self))}")

    if TYPE_CHECKING:

        def __setattr__(self, name: str, captured: Any) -> None: ...

    @final
    def roles(self) -> dict[str, Sequence[Operation | Value]]:
        """The captured nodes by name, without the rule's own notes."""
        return {
            role: (captured,) if isinstance(captured, _NODE) else captured
            for role, captured in self.__dict__.items()
            if role[0] != "_"
        }


def role_ids(match: Match) -> dict[str, list[int]]:
    """The ids of `match.roles()`, without the tuples that it makes: every step needs them."""
    return {
        role: [captured.id] if isinstance(captured, _NODE) else [node.id for node in captured]
        for role, captured in vars(match).items()
        if role[0] != "_"
    }


@dataclass(slots=True)
class Miss:
    """Why a pattern or a guard does not hold. It tests false."""

    reason: str
    """A sentence, which may name captures in braces, and `{blame}`."""
    blame: Sequence[Operation | Value] = ()
    """The nodes that prevent the match."""
    undecided: bool = False
    """Whether the rule might match if the text were not ambiguous."""

    def __bool__(self) -> bool:
        return False

    def explain(self, match: Match) -> str:
        """The reason, with the names of the nodes filled in."""
        return fill_sentence(self.reason, {**match.roles(), "blame": self.blame})
