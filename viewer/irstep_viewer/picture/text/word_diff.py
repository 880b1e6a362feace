"""Merges the old and the new text of a line into one line, with the words that differ marked."""

import re
from difflib import SequenceMatcher
from typing import Literal

from irstep.textutil import shared_length

_MOST_WORDS = 100
_WORD = re.compile(r"[%@$^]?[\w.#]+|\s+|.")


def word_diff(old: str, new: str) -> list[tuple[str, Literal["", "erased", "created"]]]:
    """The spans of a changed line, with each removed part just before the part that replaces it."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    shared = shared_length(before, after)
    spans: list[tuple[str, Literal["", "erased", "created"]]] = [("".join(before[:shared]), "")]
    before, after = before[shared:], after[shared:]
    shared = shared_length(before[::-1], after[::-1])
    tail, before, after = after[len(after) - shared :], before[: len(before) - shared], after[: len(after) - shared]
    if max(len(before), len(after)) > _MOST_WORDS:
        before, after = ["…"], ["".join(after)]
    for verb, start, stop, new_start, new_stop in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        went, came = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        if verb == "equal":
            spans.append((came, ""))
        else:
            spans += [(went, "erased"), (" " if went and came else "", ""), (came, "created")]
    spans.append(("".join(tail), ""))
    return [span for span in spans if span[0]]
