"""Finds the IR inside other text: in Markdown fences, or between lines of prose and logging."""

import re
from typing import NamedTuple

_FENCE = r"(?m)^[ \t]*(`{3,}|~{3,})[ \t]*[\w.+-]*[ \t]*\n"
_SEARCHED_FOR_FENCES = 2**16
_LONGEST_LEAD = 400
_LONGEST_TRAILING_NOISE = 2**21

_OPENING = re.compile(
    r"(?:# ?IR entry *:"
    r"|HloModule [^\s,]+(?:,|[ \t]*$)"
    r"|[#!][\w.]+ = \S"
    r'|"builtin\.module"\(|module(?: @| attributes \{| \{)|func\.func (?:@|p[a-z]+ @)'
    r"|Module \w+ \{|Expr \d+ \{|function \w+ \("
    r"|(?:(?:serial|parallel|unroll|default|vectorize\[\d+\]|thread_bind\[[\w.]+\]) for|Schedule(?:Block)?) ?\("
    r"|\{[ \t]*\n\s*+(?:\(%|\(\) = |\^kw|Schedule|[\w\[\].]+ for \(|\{\s*+Schedule))",
    re.MULTILINE,
)
"""The ways in which an IR begins."""

_LIKE_IR = re.compile(
    r"(?m)^[ \t]*+(?:[{}%^]|//|\(%|\(\) =|[#!][\w.]+ =|#-\}|"
    r"# ?(?:Order|Total) ?|\"\w+\.[\w.]+\"|[a-z_]\w*\.[a-z_][\w.]*+[ (<]"
    r"|module\b|subgraph |ENTRY |ROOT |HloModule |function \w+ \(|\w+\[.*\] = |"
    r'["#!a-z_][\w."]*+ ?\Z|'  # a word at which the file is cut off
    r"(?:const )?(?:u?int|b?float|bool|void)\S* [\w.]+(?: =|$)|alloc\(|free\(|if \(|return\b|.*\{[ \t]*$)"
)
"""A line that may belong to an IR, damaged or not. It is never dropped as noise: the reader must judge it."""

_FAILING_CALL = "\n#------------------------>"
"""Marks MindSpore's report of a failure, in which the prose before the IR is the error."""


class Excerpt(NamedTuple):
    text: str
    first_line: int = 1

    def part(self, start: int, stop: int) -> "Excerpt":
        return Excerpt(self.text[start:stop], self.first_line + self.text.count("\n", 0, start))


def fenced(text: str) -> list[Excerpt]:
    """The code blocks of a Markdown text. The last may lack its closing fence."""
    head = text[:_SEARCHED_FOR_FENCES]
    if "```" not in head and "~~~" not in head:
        return []
    blocks, fence = [], re.compile(_FENCE)
    position, line = 0, 1
    while opening := fence.search(text, position):
        closing = re.compile(rf"(?m)(?<![`~]){opening[1]}{opening[1][0]}*+[ \t]*+$").search(text, opening.end())
        stop, after = closing.span() if closing else (len(text), len(text))
        first_line = line + text.count("\n", position, opening.end())
        blocks.append(Excerpt(text[opening.end() : stop].rstrip(" \t"), first_line))
        position, line = after, first_line + text.count("\n", opening.end(), after)
    return blocks


def without_noise(excerpt: Excerpt) -> Excerpt:
    """One IR, without the lines around it and the prefix on its first line."""
    start = _start(excerpt.text)
    return excerpt.part(start, _stop(excerpt.text, start))


def _start(text: str) -> int:
    """The first opening, or the first line that looks like IR if that comes earlier."""
    like = _LIKE_IR.search(text)
    last = (text.find("\n", like.start()) + 1 if like else 0) or len(text)
    for opening in _OPENING.finditer(text, 0, last + _LONGEST_LEAD):
        reach = max(0, opening.start() - _LONGEST_LEAD)
        _, newline, lead = text[reach : opening.start()].rpartition("\n")
        if opening.start() < last and (newline or not reach) and _is_lead(lead):
            return opening.start() if lead.strip() else _after_noise(text, opening.start() - len(lead))
    start = _after_noise(text, like.start()) if like else 0
    return 0 if start and _FAILING_CALL in text else start


def _after_noise(text: str, line_start: int) -> int:
    """Blank lines are no noise: they are written back as they were."""
    return line_start if text[:line_start].strip() else 0


def _is_lead(lead: str) -> bool:
    """Whether the words before an IR's opening can be a logger's."""
    return not lead.strip() or (lead[-1] in " \t\r:]" and not _LIKE_IR.match(lead) and "{" not in lead)


def _stop(text: str, start: int) -> int:
    """The end of the last line that looks like IR, if that line closes it; else the end of the text."""
    stop = len(text)
    only_blanks = True
    while stop > max(start, len(text) - _LONGEST_TRAILING_NOISE):
        position = max(start, text.rfind("\n", start, stop - 1) + 1)
        line = text[position:stop]
        if _LIKE_IR.match(line):
            closes = line.lstrip().startswith(("}", "#-}", "#loc", "//")) and not line.rstrip().endswith("{")
            return stop if closes and not only_blanks else len(text)
        only_blanks = only_blanks and line.isspace()
        stop = position
    return len(text)
