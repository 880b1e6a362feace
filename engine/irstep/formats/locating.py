"""Finds a format's IRs in a text that also holds prose, logging or error messages.

A format describes its lines with `LinePatterns`. An IR begins at an opening, and goes on over braced blocks and over
lines that may be IR, even damaged IR, which the reader must judge. Any other line outside braces ends it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from irstep.formats.scanning import GAP_LINES, Regex, Span
from irstep.textutil import end_of_line

_NEVER = "(?!)"
_LONGEST_MESSAGE = 2_000
"""The most characters that may precede an opening on its line."""
_MOST_WRAPS = 8
_MOST_INTERRUPTIONS = 100

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_BLANKS = Regex(r"(?:[ \t]*+(?:\n|\Z))*+")
_INDENT = Regex(r"[ \t]*+")
_BRACKET = Regex(rf"{_STRING}|[()\[\]]")
_BLOCK_HEAD = Regex(r"(?:[^\n=:]*+(?<=\{)|[^\n]*\) (?:-> [^\n]*)?\{)\n")
"""A line that opens a block, like the damaged head of a function."""
_END_OF_LITERAL = Regex(r"""[ \t]*+\}[^\n]*?(?=\"{3}|'{3}|(?<=\})\)\w*+")""")
"""A last line on which the string literal of a Python or C++ program ends too."""


class LinePatterns(Struct, frozen=True, dict=True):
    """Regular expressions for the lines of a format. They are matched after a line's indentation."""

    openings: Sequence[str]
    """The starts of modules, functions and ops, the commonest first. A message may precede them on their line."""
    prefilter: str
    """Something on the first line of every opening that is quick to search for: a few branches that begin literally."""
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
        return _TextSearch(self, text).first_opening() is not None

    def find(self, text: str) -> Iterator[Span]:
        """The start and end of each IR in the text."""
        return _TextSearch(self, text).spans()

    @cached_property
    def _patterns(self) -> "_Patterns":
        return _Patterns(self)


class _Patterns:
    """The compiled `LinePatterns`. Each is compiled at its first use, and a clean file needs only a few small ones."""

    def __init__(self, marks: LinePatterns) -> None:
        def indented(pattern: str) -> Regex:
            return Regex(rf"(?m)[ \t]*+(?:{pattern})")

        self.openings = [*map(indented, marks.openings), indented(marks.plain_opening)]
        message = rf"[^\n]{{0,{_LONGEST_MESSAGE}}}?[ \t\r:\]=`'\"(>]"
        self.after_message = Regex(rf"(?m){message}(?P<opening>{'|'.join(marks.openings)})")
        self.prefilter = Regex(rf"(?m){marks.prefilter}")
        self.other_line = indented(rf"{marks.line}|\}}")
        self.header = indented(marks.header)
        self.comment = indented(marks.comment)
        self.comments = Regex(rf"(?m)(?:[ \t]*+(?:(?!{marks.header}){marks.comment})?\n)*+")
        self.definition = indented(marks.definition)
        self.definitions = Regex(rf"(?:[ \t]*+(?=[^\n{{]*+\n)(?:{marks.definition})[^\n]*+\n)++")
        self.blocks = Regex(
            rf"(?m)(?:\n*+(?!{marks.header})(?={marks.line})\S[^\n]*+(?<=\{{)\n(?:[ \t].*+\n)++\}}\n)++"
        )
        """Any number of well indented blocks in one match."""
        self.brace = Regex(rf"{_STRING}|{marks.comment}|[{{}}]")
        self.quoted = Regex(marks.quoted)


class _TextSearch:
    """One pass over a text."""

    def __init__(self, marks: LinePatterns, text: str) -> None:
        self._marks = marks
        self._patterns = marks._patterns
        self._text = text
        # What has once been searched for in vain, to the end of the text, is not searched for again.
        self._braces_balance = True
        self._unclosed_indents: set[int] = set()

    def first_opening(self) -> int | None:
        """The line of the opening with which the text starts, after any blank lines, comments and gaps."""
        text, patterns, at = self._text, self._patterns, 0
        while not self._opening(at := patterns.comments.parts(text, at).end()):
            if not (gap := GAP_LINES.match(text, at)):
                return None
            at = gap.end()
        return at

    def spans(self) -> Iterator[Span]:
        text, patterns, done = self._text, self._patterns, 0
        opening = self.first_opening()
        opening = self._next_opening(0) if opening is None else opening
        while opening is not None:
            if opening and text[opening - 1] != "\n":
                start, stop = opening, self._end_of_quoted(opening)
            else:
                start, stop = self._lines_before(opening, done), self._end(opening)
            following = self._next_opening(stop)
            for _ in range(_MOST_INTERRUPTIONS if patterns.header.match(text, opening) else 0):
                if following is None or patterns.header.match(text, following):
                    break
                if self._marks.is_complete(text[start:stop]):
                    break
                stop = self._end(following)
                following = self._next_opening(stop)
            if (start, stop) == (0, len(text)) or self._is_substantial(opening, stop):
                yield start, stop
            opening, done = following, stop

    def _opening(self, at: int) -> re.Match[str] | None:
        return next(filter(None, (opening.match(self._text, at) for opening in self._patterns.openings)), None)

    def _next_opening(self, at: int) -> int | None:
        """Where the next opening is: at the start of its line, or after the message that precedes it there."""
        text, patterns = self._text, self._patterns
        if at and text[at - 1] != "\n":
            at = end_of_line(self._text, at)
        while at < len(text) and (prefilter := patterns.prefilter.search(text, at)):
            line = text.rfind("\n", 0, prefilter.start()) + 1
            if self._opening(line):
                return line
            if not patterns.comment.match(text, line) and (found := patterns.after_message.match(text, line)):
                start = found.start("opening")
                if text.count("{", line, start) == text.count("}", line, start):
                    return start
            at = end_of_line(self._text, line)
        return None

    def _is_substantial(self, opening: int, stop: int) -> bool:
        """Whether there is more than definitions between the two."""
        at: int | None = opening
        while at is not None and at < stop and self._patterns.definition.match(self._text, at):
            flat = self._patterns.definitions.match(self._text, at)
            at = self._next_opening(flat.end() if flat else self._end_of_statement(at) or stop)
        return at is not None and at < stop

    def _belongs(self, line: int) -> bool:
        text, patterns = self._text, self._patterns
        if patterns.comment.match(text, line) or self._opening(line):
            return True
        return bool(patterns.other_line.match(text, line) or GAP_LINES.match(text, line, end_of_line(self._text, line)))

    def _lines_before(self, start: int, limit: int) -> int:
        """Move a start up over the comments and the damaged IR before it."""
        text, line = self._text, start
        is_header = self._patterns.header.match(text, start)
        while line > limit:
            line, below = max(limit, text.rfind("\n", limit, line - 1) + 1), line
            if content := text[line:below].strip():
                belongs = self._patterns.comment.match(text, line) if is_header else self._belongs(line)
                if not belongs or content.startswith("}"):
                    return start
                start = line
        return start if limit else 0

    def _end_of_quoted(self, start: int) -> int:
        """The end of an IR that begins after a message. A single op ends with its line, or sooner."""
        text, patterns, line_end = self._text, self._patterns, self._end_of_wrapped(start)
        opening = self._opening(start)
        has_more_lines = opening is not None and opening.end() > line_end
        if has_more_lines or self._begins_ir(start, line_end):
            return self._end(start)
        if self._opening(line_end) and not self._begins_ir(line_end, end_of_line(self._text, line_end)):
            return self._end(start)  # further ops follow
        stop = line_end
        if text[start - 1] in "`'\"" and (closing := text.rfind(text[start - 1], start, stop)) > start:
            stop = closing
        stop = _before_excess_bracket(text, start, stop)
        if quoted := patterns.quoted.match(text, start, stop):
            stop = quoted.end()
        return stop if text[stop:line_end].strip() else line_end

    def _begins_ir(self, start: int, stop: int) -> bool:
        """Whether an opening is the first line of something longer, and not just one op."""
        text, patterns = self._text, self._patterns
        is_first = patterns.header.match(text, start) or patterns.definition.match(text, start)
        return bool(is_first) or self._opens_block(start, stop)

    def _end_of_wrapped(self, start: int) -> int:
        """The end of a line, or of one of the next few if that closes the parentheses which it opens."""
        text, stop = self._text, start
        for _ in range(_MOST_WRAPS):
            stop = end_of_line(self._text, stop)
            if text.count("(", start, stop) <= text.count(")", start, stop) or self._opens_block(start, stop):
                return stop
        return end_of_line(self._text, start)

    def _end(self, start: int) -> int:
        """The end of the IR whose first statement is at `start`."""
        text, patterns = self._text, self._patterns
        at, is_open = start, False
        while True:
            flat = patterns.definitions.match(text, at) or (at > start and patterns.blocks.match(text, at))
            closed = flat.end() if flat else self._end_of_statement(at)
            is_open, stop = is_open or closed is None, closed or end_of_line(self._text, at)
            last_line = max(at, text.rfind("\n", 0, stop - 1) + 1)
            if literal := _END_OF_LITERAL.match(text, last_line):
                return literal.end()
            at = _BLANKS.parts(text, stop).end()
            if at == len(text):
                return at
            if patterns.header.match(text, at):
                return stop
            if not (self._belongs(at) or (at == stop and _BLOCK_HEAD.match(text, at))):
                is_cut_off = is_open and not GAP_LINES.match(text, last_line)
                return len(text) if is_cut_off else stop

    def _end_of_statement(self, start: int) -> int | None:
        """The end of a line with its wrapped lines and its blocks. None if a block is never closed."""
        text = self._text
        indent, line = self._indent(start), start
        while True:
            stop = end_of_line(self._text, line)
            if self._opens_block(line, stop):
                return self._end_of_block(line, indent)
            below = self._indent(stop)
            if below <= indent or text[stop + below : stop + below + 1] in ("", "\n"):
                return stop
            line = stop

    def _end_of_block(self, start: int, indent: int) -> int | None:
        """The end of the line that closes the braces opened on the line at `start`."""
        closer = self._next_closer(start, indent)
        if closer:
            # Indentation settles it, which is quick, unless pasting has flattened the text.
            last_inside = self._text.rfind("\n", 0, closer.start()) + 1
            is_indented = min(self._indent(end_of_line(self._text, start)), self._indent(last_inside)) > indent
            is_in_string = self._text.count('"', start, closer.start()) % 2
            if is_indented and not is_in_string and closer[0].count("{") < closer[0].count("}"):
                return closer.end()
        return self._balance(start) or (closer.end() if closer else None)

    def _next_closer(self, start: int, indent: int) -> re.Match[str] | None:
        """The next line that begins with `}` and is indented no further, with the line break before it."""
        if indent not in self._unclosed_indents:
            blanks = rf"[ \t]{{0,{indent}}}" if indent else ""
            if closer := re.compile(rf"\n{blanks}\}}[^\n]*+\n?").search(self._text, start):
                return closer
            self._unclosed_indents.add(indent)
        return None

    def _balance(self, start: int) -> int | None:
        """The end of the first line on which all braces since `start` are closed."""
        if not self._braces_balance:
            return None
        depth, line_end = 0, len(self._text)
        for token in self._patterns.brace.finditer(self._text, start):
            if depth <= 0 and token.start() >= line_end:
                break
            depth += (token[0] == "{") - (token[0] == "}")
            if depth <= 0 and token[0] == "}":
                line_end = end_of_line(self._text, token.start())
        self._braces_balance = depth <= 0
        return line_end if self._braces_balance else None

    def _opens_block(self, start: int, stop: int) -> bool:
        """Whether a line leaves a brace open, outside strings and comments."""
        text = self._text
        if text.count("{", start, stop) <= text.count("}", start, stop):
            return False
        tokens = self._patterns.brace.findall(text, start, stop)
        return tokens.count("{") > tokens.count("}")

    def _indent(self, line: int) -> int:
        return _INDENT.parts(self._text, line).end() - line


def _before_excess_bracket(text: str, start: int, stop: int) -> int:
    """Cut a quoted op where the message closes a bracket of its own."""
    depth = 0
    for token in _BRACKET.finditer(text, start, stop):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth < 0:
            return token.start()
    return stop
