"""Which parts of an MLIR dump can be read by themselves or need not be read, and how its values are renumbered."""

from collections.abc import Iterable

from irstep.formats.mlir.logs.unchanged_functions import unchanged_functions
from irstep.formats.mlir.text.lexing import SUFFIX
from irstep.formats.scanning import name_splitter
from irstep.ir.matching import FunctionText, MatchingHints, OpLines


class MlirMatching(MatchingHints):
    op_lines = OpLines(("@", "^"), name_splitter(f"%{SUFFIX}"))

    def unchanged_functions(self, old: str, new: str) -> Iterable[FunctionText]:
        return unchanged_functions(old, new)


HINTS = MlirMatching()
