"""The ways in which a step can be known, and the words that users read for each."""

from typing import Literal, NamedTuple, TypeAlias

Origin: TypeAlias = Literal["irstep", "recorded", "confirmed", "observed"]


class OriginInfo(NamedTuple):
    """What captions, listings and the window say about one origin. The words are empty for irstep's own passes."""

    label: str
    """One word, for a badge or a list."""
    phrase: str
    """Follows the name of a pass in a caption."""
    explanation: str
    """A sentence about the steps of a pass."""
    has_rule: bool
    """Whether a step's `rule` names a real rule or pattern, and not just a kind of change."""
    is_reconstructed: bool = True
    """Whether irstep pieces together the IR after each step, of which the compiler left no dump."""


ORIGINS: dict[Origin, OriginInfo] = {
    "irstep": OriginInfo("", "", "", has_rule=True, is_reconstructed=False),
    "recorded": OriginInfo(
        "recorded",
        "reported by the compiler",
        "These steps are the compiler's own rewrites, in its order.",
        has_rule=True,
    ),
    "confirmed": OriginInfo(
        "confirmed",
        "confirmed by the compiler's dump",
        "These steps are the rewrites themselves, with their rules and guards.",
        has_rule=True,
    ),
    "observed": OriginInfo(
        "observed",
        "observed between two dumps",
        "These steps are the difference between two dumps, not the compiler's own rewrites.",
        has_rule=False,
    ),
}
