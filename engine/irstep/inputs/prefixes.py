"""Removes what a logger, a CI service or a mail program put in front of each line.

No list of loggers is needed. Every format ends a block with a brace on a line of its own, so whatever stands before
such braces is the prefix.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

_BLOCK_END = re.compile(r"\}(?:\) [:{][^\n]*| loc\([^\n]*| \{[^\n]*)?[ \t]*$", re.MULTILINE)
_LONGEST_PREFIX = 300
_VOTERS = 200
_POWERSHELL_RECORD = r"(?m)^\S+ : (.*\n)(At line:\d+ char:\d+\n(?:\+ .*\n){2}(?: +\S.*\n){2,6})"


def without_prefixes(text: str) -> str:
    if "NativeCommandError" in text[:4096]:  # PowerShell wraps the first line of a redirected standard error
        text = re.sub(_POWERSHELL_RECORD, lambda record: record[1] + "\n" * record[2].count("\n"), text, count=1)
    if "\n}" in text[-4096:]:
        return text
    found = [(_pattern(prefix), gap) for prefix, gap in islice(_before_block_ends(text), _VOTERS)]
    votes = Counter(pattern for pattern, _ in found)
    pattern = max(votes, key=votes.__getitem__, default="")
    if not pattern or not re.search(rf"(?m)^{pattern}.*\{{[ \t]*$", text):
        return text
    gap = min(gap for other, gap in found if other == pattern)
    return re.sub(rf"(?m)^{pattern}[ \t]{{0,{gap}}}", "", text)


def _before_block_ends(text: str) -> Iterator[tuple[str, int]]:
    """What precedes each brace that ends a block, and the number of blanks between the two."""
    for end in _BLOCK_END.finditer(text):
        reach = max(0, end.start() - _LONGEST_PREFIX)
        _, newline, before = text[reach : end.start()].rpartition("\n")
        if newline and "{" not in before and "}" not in before and not before.lstrip().startswith(("//", "%")):
            yield before.strip(), len(before) - len(before.rstrip())


def _pattern(prefix: str) -> str:
    """Matches the prefix on other lines too, where times, levels and padding differ."""
    words_vary = bool(re.search(r"[\d\[]", prefix))
    parts = []
    for word, other in re.findall(r"(\w+)|(\S)", prefix):
        if any(map(str.isdigit, word)):
            part = r"(?=[^\W\d]*+\d)\w++"
        else:
            part = r"\w++" if word and words_vary else re.escape(word or other)
        parts.append(rf"[ \t]*+{part}")
    return "".join(parts)
