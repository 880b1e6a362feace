"""Finds a format's IRs in a text that also holds prose, logging or error messages.

A format describes its lines with `Landmarks`. An IR begins at an opening, and goes on over braced blocks and over
lines that may be IR, even damaged IR, which the reader must judge. Any other line outside braces ends it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from irstep.formats.scanning import GAP_LINE, Regex, Span

_NEVER = "(?!)"
_LONGEST_LEAD = 2_000
_MOST_WRAPS = 8
_END_OF_LITERAL = Regex(r"""[ \t]*+\}[^\n]*?(?=\"{3}|'{3}|(?<=\})\)\w*+")""")
"""A last line on which a program's string literal ends too."""
_BLANKS = Regex(r"(?:[ \t]*+(?:\n|\Z))*+")
_INDENT = Regex(r"[ \t]*+")
_GAP = Regex(GAP_LINE)
_BLOCK_HEAD = Regex(r"(?:[^\n=:]*+(?<=\{)|[^\n]*\) (?:-> [^\n]*)?\{)\n")
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_BRACKET = Regex(rf"{_STRING}|[()\[\]]")


@dataclass(frozen=True)
class Landmarks:
    """Regular expressions for the lines of a format. They are matched after a line's indentation."""

    opening: str
    """The start of a module, function or op. It must be unmistakable, since a message may precede it on its line."""
    line: str
    """Any other line that belongs to an IR if it is next to one."""
    plain_opening: str = _NEVER
    """A start that is only trusted at the beginning of a line."""
    header: str = _NEVER
    """An opening that comes only once in an IR, so that it ends the IR before it."""
    definition: str = _NEVER
    """An opening that makes no IR by itself, such as an alias."""
    comment: str = r"//[^\n]*+"
    quoted: str = r"[^\n]*+"
    """All of an op that is quoted in the middle of a sentence."""
    is_complete: Callable[[str], bool] = lambda _: True
    """Whether an IR that begins with a header may end here. If not, the noise that follows is damage inside it."""

    def starts(self, text: str) -> bool:
        """Whether the first line that is not blank, a comment or a gap is an opening."""
        return self._patterns.start.match(text, self._patterns.trivia.parts(text).end()) is not None

    def find(self, text: str) -> Iterator[Span]:
        """The start and end of each IR in the text."""
        return _Search(self, text).spans()

    @cached_property
    def _patterns(self) -> "_Patterns":
        return _Patterns(self)


class _Patterns:
    def __init__(self, marks: Landmarks) -> None:
        start = rf"{marks.opening}|{marks.plain_opening}"
        self.start = Regex(rf"(?m)^[ \t]*+(?:{start})|(?<=[ \t\r:\]=`'\"(>])(?:{marks.opening})")
        self.trivia = Regex(rf"(?m)(?:(?![ \t]*+(?:{marks.header}))[ \t]*+(?:{marks.comment})?\n|{GAP_LINE})*+")
        self.other_line = Regex(rf"(?m)[ \t]*+(?:{marks.line}|{marks.comment}|\}})")
        self.header = Regex(rf"(?m)[ \t]*+(?:{marks.header})")
        self.comment = Regex(rf"[ \t]*+(?:{marks.comment})")
        self.flat_lines = Regex(rf"(?m)(?:[ \t]*+(?=[^\n{{]*+\n)(?:{marks.definition})[^\n]*+\n)++")
        self.definition = Regex(rf"[ \t]*+(?:{marks.definition})")
        self.brace = Regex(rf"{_STRING}|{marks.comment}|[{{}}]")
        self.quoted = Regex(marks.quoted)


class _Search:
    """One pass over a text."""

    def __init__(self, marks: Landmarks, text: str) -> None:
        self._marks = marks
        self._patterns = marks._patterns
        self._text = text
        self._braces_balance = True
        """False once a search for a closing brace has failed, so that no later one goes through the text again."""

    def spans(self) -> Iterator[Span]:
        text, done = self._text, 0
        while (opening := self._next_opening(done)) is not None:
            line = text.rfind("\n", 0, opening) + 1
            if text[line:opening].strip():
                start, stop = opening, self._end_of_quoted(opening)
            else:
                start, stop = self._lines_before(line, done), self._end(line)
            while self._patterns.header.match(text, opening) and (later := self._next_opening(stop)) is not None:
                if self._patterns.header.match(text, later) or self._marks.is_complete(text[start:stop]):
                    break
                stop = self._end(later)
            if (start, stop) == (0, len(text)) or self._is_substantial(opening, stop):
                yield start, stop
            done = stop

    def _next_opening(self, at: int) -> int | None:
        text = self._text
        while found := self._patterns.start.search(text, at):
            reach = max(0, found.start() - _LONGEST_LEAD)
            _, newline, lead = text[reach : found.start()].rpartition("\n")
            is_message = (newline or not reach) and not self._patterns.comment.match(lead)
            if is_message and lead.count("{") == lead.count("}"):
                return found.start()
            at = self._line_end(found.start())
        return None

    def _is_substantial(self, opening: int, stop: int) -> bool:
        """Whether there is more than definitions between the two."""
        at: int | None = opening
        while at is not None and at < stop and self._patterns.definition.match(self._text, at):
            flat = self._patterns.flat_lines.match(self._text, at)
            at = self._next_opening(flat.end() if flat else self._end_of_statement(at) or stop)
        return at is not None and at < stop

    def _belongs(self, line: int) -> bool:
        text, patterns = self._text, self._patterns
        return bool(patterns.other_line.match(text, line) or patterns.start.match(text, line) or _GAP.match(text, line))

    def _lines_before(self, start: int, limit: int) -> int:
        """Move a start up over the comments and the damaged IR before it."""
        text, line = self._text, start
        is_header = self._patterns.header.match(text, start)
        while line > limit:
            line = max(limit, text.rfind("\n", limit, line - 1) + 1)
            if _BLANKS.parts(text, line).end() > line:
                continue
            belongs = self._patterns.comment.match(text, line) if is_header else self._belongs(line)
            if not belongs or text.startswith("}", _INDENT.parts(text, line).end()):
                return start
            start = line
        return start if limit else 0

    def _end_of_quoted(self, start: int) -> int:
        """The end of an IR that begins after a message. One op on one line ends with that line, or sooner."""
        text, patterns, line_end = self._text, self._patterns, self._end_of_wrapped(start)
        is_first_line = patterns.header.match(text, start) or patterns.definition.match(text, start)
        is_wrapped = patterns.start.parts(text, start).end() > line_end
        if is_first_line or is_wrapped or self._depth(start, line_end) > 0 or self._is_plain_op(line_end):
            return self._end(start)
        stop = line_end
        if text[start - 1] in "`'\"" and (closing := text.rfind(text[start - 1], start, stop)) > start:
            stop = closing
        stop = _before_excess_bracket(text, start, stop)
        if quoted := patterns.quoted.match(text, start, stop):
            stop = quoted.end()
        return stop if text[stop:line_end].strip() else line_end

    def _end_of_wrapped(self, start: int) -> int:
        """The end of a line, or of one of the next few if that closes the parentheses which it leaves open."""
        text, stop = self._text, start
        for _ in range(_MOST_WRAPS):
            stop = self._line_end(stop)
            if text.count("(", start, stop) <= text.count(")", start, stop) or self._depth(start, stop) > 0:
                return stop
        return self._line_end(start)

    def _is_plain_op(self, line: int) -> bool:
        """Whether a line is an op with no message before it and no block after it."""
        text, patterns = self._text, self._patterns
        is_opening = patterns.start.match(text, line)
        is_first_line = patterns.header.match(text, line) or patterns.definition.match(text, line)
        return bool(is_opening) and not is_first_line and self._depth(line, self._line_end(line)) == 0

    def _end(self, start: int) -> int:
        """The end of the IR whose first statement is at `start`."""
        text, patterns = self._text, self._patterns
        at, stop, is_open = start, start, False
        while at < len(text):
            if flat := patterns.flat_lines.match(text, at):
                stop = flat.end()
            else:
                closed = self._end_of_statement(at)
                is_open, stop = is_open or closed is None, closed or self._line_end(at)
            if last := _END_OF_LITERAL.match(text, max(at, text.rfind("\n", 0, stop - 1) + 1)):
                return last.end()
            at = _BLANKS.parts(text, stop).end()
            if patterns.header.match(text, at):
                return stop
            if not (self._belongs(at) or _opens_block(text, at, stop)):
                break
        is_cut_off = is_open and not _GAP.match(text, text.rfind("\n", 0, stop - 1) + 1)
        return len(text) if at == len(text) or is_cut_off else stop

    def _end_of_statement(self, start: int) -> int | None:
        """The end of a line with its wrapped lines and its blocks. None if a block is never closed."""
        text = self._text
        indent = _INDENT.parts(text, start).end() - start
        line = start
        while True:
            stop = self._line_end(line)
            if self._depth(line, stop) > 0:
                return self._end_of_block(line, indent)
            below = _INDENT.parts(text, stop).end()
            if below - stop <= indent or text[below : below + 1] in ("", "\n"):
                return stop
            line = stop

    def _end_of_block(self, start: int, indent: int) -> int | None:
        """The end of the line that closes the braces opened on the line at `start`."""
        text = self._text
        closer = re.compile(rf"\n[ \t]{{0,{indent}}}\}}[^\n]*+\n?").search(text, start)
        if closer and text.count("{", start, closer.end()) == text.count("}", start, closer.end()):
            return closer.end()
        depth, line_end = 0, len(text)
        for token in self._patterns.brace.compiled.finditer(text, start) if self._braces_balance else ():
            if token.start() >= line_end and depth <= 0:
                return line_end
            depth += (token[0] == "{") - (token[0] == "}")
            if depth <= 0 and token[0] == "}":
                line_end = self._line_end(token.start())
        if depth <= 0 and self._braces_balance:
            return line_end
        self._braces_balance = False
        return closer.end() if closer else None

    def _depth(self, start: int, stop: int) -> int:
        """How many braces a line leaves open."""
        text = self._text
        if text.count("{", start, stop) == text.count("}", start, stop):
            return 0
        tokens = self._patterns.brace.compiled.findall(text, start, stop)
        return tokens.count("{") - tokens.count("}")

    def _line_end(self, at: int) -> int:
        return self._text.find("\n", at) + 1 or len(self._text)


def _opens_block(text: str, line: int, previous_end: int) -> bool:
    """Whether a line right after IR ends in `{`, like the damaged head of a function."""
    return line == previous_end and _BLOCK_HEAD.match(text, line) is not None


def _before_excess_bracket(text: str, start: int, stop: int) -> int:
    """Cut a quoted op where the message closes a bracket of its own."""
    depth = 0
    for token in _BRACKET.compiled.finditer(text, start, stop):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth < 0:
            return token.start()
    return stop
