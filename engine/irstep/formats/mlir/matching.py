"""Which lines of an MLIR dump can be read by themselves, and how its values are renumbered."""

from irstep.formats.mlir.text.lexing import SUFFIX
from irstep.formats.scanning import name_splitter
from irstep.ir.matching import MatchingHints, OpLines


class MlirMatching(MatchingHints):
    op_lines = OpLines(("@", "^"), name_splitter(f"%{SUFFIX}"))


HINTS = MlirMatching()
