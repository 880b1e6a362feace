"""Takes the user's folders, and the values that a recording noted of weights, out of a graph's comments."""

import re

from irstep.formats.fx.recording.hooks.printing import VALUES, is_part_of_program
from irstep.ir.redaction import Redactor, short_source_path

_SOURCE_FILE = re.compile(r"(?<=File: )(?:[^\n:]|:(?![\d ]))++(?=:\d++(?: in |, code:))")
_FRAME_FILE = re.compile(r'(?<=File ")[^"\n]++(?=", line \d)')
_CONSTANT = re.compile(rf"\b(\w++)(\"?\)?)  {VALUES}\[([^\]\n]*+)\]")


def with_short_paths(text: str) -> str:
    """The text with short paths in its source comments and stack traces."""
    for pattern in (_SOURCE_FILE, _FRAME_FILE):
        text = pattern.sub(lambda path: short_source_path(path[0]), text)
    return text


def _without_weight(constant: re.Match[str]) -> str:
    return constant[0] if is_part_of_program(constant[1], constant[3].count(",") + 1) else constant[1] + constant[2]


class FxRedactor(Redactor):
    def text(self, text: str) -> str:
        has_values = VALUES in text and not self.keeps_weights
        return with_short_paths(_CONSTANT.sub(_without_weight, text) if has_values else text)

    node_text = text
