"""Removes what a logger, a CI service or a mail program put in front of each line.

No list of loggers is needed: the prefix is what comes before the first IR, as far as the lines after it repeat it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import ne

from irstep.inputs.passages import find_irs, first_ir
from irstep.ir import Format
from irstep.textutil import end_of_line

_SAMPLE = 2**12
_COUNTED = 2**18
_COMPARED_LINES = 8
_MOST_PARTS = 60
_POWERSHELL_RECORD = r"(?m)^\S+ : (.*\n)(At line:\d+ char:\d+\n(?:\+ .*\n){2}(?: +\S.*\n){2,6})"


def without_prefixes(text: str, formats: Iterable[Format]) -> str:
    """The text with the same lines, each without its prefix."""
    if "NativeCommandError" in text[:_SAMPLE]:  # PowerShell wraps the first line of a redirected standard error
        text = re.sub(_POWERSHELL_RECORD, lambda record: record[1] + "\n" * record[2].count("\n"), text, count=1)
    if re.search(r"\n[)\]}]", text[-_SAMPLE:]):  # no logger starts its prefix with a closing bracket
        return text
    asked = []
    for format in formats:
        if format.recognizes(text):
            return text
        asked.append(format)
    prefix = _find_prefix(text, asked)
    if prefix is None:
        return text
    cleaned = re.sub(rf"(?m)^{prefix}", "", text)
    # Where most lines of IR lack it, the prefix marks debug messages between the IRs, and must stay.
    return cleaned if _most_ir_lines_differ(text, cleaned, asked) else text


def _most_ir_lines_differ(text: str, cleaned: str, formats: Sequence[Format]) -> bool:
    """Whether at least half of the lines of IR had the prefix, judged by the start of a long text."""
    cleaned = cleaned[:_COUNTED]
    lines = cleaned.split("\n")
    had_prefix = list(map(ne, lines, text.split("\n", len(lines))))
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    spans = ((bisect_right(starts, ir.start) - 1, bisect_left(starts, ir.stop)) for ir in find_irs(cleaned, formats))
    votes = [had_prefix[number] for span in spans for number in range(*span) if lines[number].strip()]
    return 2 * sum(votes) >= len(votes)


def _find_prefix(text: str, formats: Sequence[Format]) -> str | None:
    """A pattern for the prefix, if taking it away joins the first IR to its next line."""
    found = first_ir(text, formats)
    if found is None:
        return None
    line = text.rfind("\n", 0, found.start) + 1
    patterns = list(accumulate(_patterns(text[line : found.start])[:_MOST_PARTS]))
    sample = text[text.rfind("\n", 0, max(line - 1, 0)) + 1 : end_of_line(text, found.start + _SAMPLE)]
    following = text[found.start : found.start + 100 * _SAMPLE].split("\n", _COMPARED_LINES + 1)[1:][:_COMPARED_LINES]
    shared = [sum(bool(re.match(pattern, other)) for pattern in patterns) for other in following if other.strip()]
    if not shared or not shared[0]:
        return None
    # The first line may add a title to the prefix, and a line after the IR may share only the start of it.
    pattern = patterns[min(count for count in shared if 2 * count >= shared[0]) - 1]
    blanks = min(map(len, re.findall(rf"(?m)^{pattern}([ \t]*+)\S", sample)), default=0)
    prefix = rf"{pattern}[ \t]{{0,{blanks}}}"
    cleaned = re.sub(rf"(?m)^{prefix}", "", sample)
    joined = first_ir(cleaned, formats)
    return prefix if joined and "\n" in cleaned[joined.start : joined.stop].strip() else None


def _patterns(prefix: str) -> list[str]:
    """A pattern for each word, mark and `[tag]` of a prefix. They also match other times and levels."""
    words_vary = bool(re.search(r"[\d\[]", prefix))
    parts = []
    for tag, word, other in re.findall(r"(\[[^\[\]]*\])|(\w+)|(\S)", prefix):
        if tag:
            part = r"\[[^\[\]\n]*+\]"
        elif any(map(str.isdigit, word)):
            part = r"(?=[^\W\d]*+\d)\w++"
        elif other in (":", "-"):  # grep marks a matching line with the one, and its context with the other
            part = "[:-]"
        else:
            part = r"\w++" if word and words_vary else re.escape(word or other)
        parts.append(rf"[ \t]*+{part}")
    return parts
