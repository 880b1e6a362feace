"""Which lines of a PIR dump can be read by themselves, and how its values are renumbered."""

from irstep.formats.scanning import name_splitter
from irstep.ir.matching import MatchingHints, OpLines


class PirMatching(MatchingHints):
    # Only its users print the type of an argument, or of a loop's result.
    op_lines = OpLines(("%arg", "%kwarg"), name_splitter(r"%\w++"), has_untyped_regions=True)


HINTS = PirMatching()
