"""Which lines of a PIR dump can be read by themselves, and how its values are renumbered."""

from irstep.formats.scanning import name_splitter
from irstep.ir.matching import MatchingHints, OpLines


class PirMatching(MatchingHints):
    op_lines = OpLines(("%arg", "%kwarg"), name_splitter(r"%\w++"))  # only its users print an argument's type


HINTS = PirMatching()
