"""What a rerun of one pass leaves behind, as plain data."""

from msgspec import Struct

from irstep.formats.mlir.reports.reruns.action_log import Try


class State(Struct):
    """The IR at one moment of a pass."""

    text: str
    folded: str = ""
    """For `canonicalize`: the same IR after all folds and erasures that need no further pattern."""
    tries: int = 0
    """How many tries the iteration, or the pass, had made by then."""


class Iteration(Struct):
    """One round of the greedy driver."""

    states: list[State]
    """The IR once its constants are merged, and then after each pattern that applied."""
    end: str
    """The IR when no op is left to visit."""
    simplified: str
    """The IR after the regions are simplified too."""


class Result(Struct, omit_defaults=True):
    """Each text is the tool's printout of the op that the pass ran on, with locations."""

    anchor: tuple[int, int]
    """The index of that op among the `DumpText.spans` of the dumps before and after."""
    before: str
    after: str
    tries: list[Try]
    iterations: list[Iteration] | None = None
    """For `canonicalize`: the rounds that changed something."""
    states: list[State] = []
    """For other passes: the result with no patterns but those of conversions, and then with each one that applied."""
    nested: dict[str, list[str]] = {}
    """For a conversion: what the ops that its patterns made turn into, as `what_roots_become` gives it."""
    caveat: str = ""
