"""Which lines of an MLIR dump can be read by themselves, and how its values are renumbered."""

import re

from irstep.formats.mlir.lexing import SUFFIX
from irstep.ir.matching import MatchingHints, OpLines

_split_at_names = re.compile(f"(%{SUFFIX})").split
_UNCLEAR_COMMENT = re.compile(r'//[^\n"%]*+["%]')


def _split_names(text: str) -> list[str] | None:
    """None if a string or a comment may hold something that looks like a name."""
    if '"' in text and ('\\"' in text or "%" in "".join(text.split('"')[1::2])):
        return None
    return None if "/" in text and _UNCLEAR_COMMENT.search(text) else _split_at_names(text)


class MlirMatching(MatchingHints):
    op_lines = OpLines(("@", "^"), _split_names)


HINTS = MlirMatching()
