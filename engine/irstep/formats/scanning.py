"""Patterns and helpers that the readers of line-based formats share."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from irstep.errors import InputError
from irstep.ir import Block, Kind, Module, Operation, Problem, Value
from irstep.ir.snippets import GAP, SnippetBuilder
from irstep.limits import MAX_NESTING

Span: TypeAlias = tuple[int, int]

_LONGEST_QUOTE = 60
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Regex:
    """A pattern that is compiled at its first use, since a usual file needs few of a format's patterns."""

    def __init__(self, source: str, flags: int = 0) -> None:
        self.source = source
        self._flags = flags

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.source, self._flags)

    @cached_property
    def match(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.match

    @cached_property
    def search(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.search

    @cached_property
    def fullmatch(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.fullmatch

    @cached_property
    def findall(self) -> Callable[..., list[Any]]:
        return self.compiled.findall

    @cached_property
    def finditer(self) -> Callable[..., Iterator[re.Match[str]]]:
        return self.compiled.finditer

    @cached_property
    def split(self) -> Callable[..., list[str]]:
        return self.compiled.split

    @cached_property
    def sub(self) -> Callable[..., str]:
        return self.compiled.sub

    def parts(self, text: str, start: int = 0) -> re.Match[str]:
        """The match of a text that is known to fit, such as one that a reader has accepted.

        Raises `ValueError` otherwise.
        """
        found = self.match(text, start)
        if found is None:
            raise ValueError(f"cannot read {quote(text)}")
        return found


GAP_LINE = (
    r"[ \t]*+[\[(<]?(?:\.{3,}+|…++|⋮|\. \. \.|(?<=[\[<])snip(?:ped)?)(?![\w.\-]*+ = )"
    r"[^\n{}]{0,100}+(?:\n|\Z|(?=\}))"
)
"""A line that marks lines as left out: `...`, `[...]`, `<snip>`, or `... 200 more lines ...`."""
GAP_LINES = Regex(rf"(?:{GAP_LINE}(?:[ \t]*+(?://[^\n]*+)?\n)*+)++")
_GAP_COMMENT = Regex(r"(?://|/\*)[ \t]*+(?:\.{3}|…)")


def between(opener: str, depth: int, *, string: str = "", newline: str = "") -> str:
    """A pattern for the text inside a pair of brackets, nested up to `depth`. It never backtracks.

    Brackets do not count in a `string`, and a line may end only where `newline` matches.
    """
    left, right = re.escape(opener), re.escape(_CLOSERS[opener])
    quote_mark = '"' if string else ""
    plain = rf"[^{left}{right}{quote_mark}\n]*+"
    others = "".join(f"{other}|" for other in (string, newline) if other)
    inside = plain
    for _ in range(depth):
        inside = rf"{plain}(?>(?:(?:{others}{left}{inside}{right}){plain})*)"
    return inside


def quote(text: str, start: int = 0) -> str:
    """The first words from `start` on, for a message."""
    line = text[start : start + 100 * _LONGEST_QUOTE].lstrip().partition("\n")[0].rstrip()
    return f"`{line[:_LONGEST_QUOTE]}{'…' * (len(line) > _LONGEST_QUOTE)}`"


class Scanner:
    """A reader's place in its text."""

    def __init__(self, module: Module, text: str, first_line: int) -> None:
        self._module = module
        self._text = text
        self._at = 0
        self._line = first_line
        self._snippet = SnippetBuilder(module)

    def _read_gap(self, block: Block) -> bool:
        """Read a line like `...` into the block, if one comes next."""
        found, line = GAP_LINES.match(self._text, self._at), self._line
        if found:
            block.append(self._snippet.gap(self._take(found.end()), line))
            self._snippet.incomplete(block)
        return found is not None

    def _has_gap_comment(self) -> bool:
        """Whether the text has a comment like `// ...`. It marks left-out lines only if some name is undefined."""
        return _GAP_COMMENT.search(self._text) is not None

    def _take(self, stop: int) -> str:
        taken = self._text[self._at : stop]
        self._at = stop
        self._line += taken.count("\n")
        return taken

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(self._module.file, line, cause)

    def _cut_off(self, sign: str) -> InputError:
        last_line = self._line - self._text.count("\n", len(self._text.rstrip()), self._at)
        return self._error(last_line, f"the text is cut off: {sign}")

    def _unreadable(self, wanted: str) -> InputError:
        rest = self._text[self._at :].strip()
        if not rest:
            return self._cut_off("it ends before its closing `}`")
        hint = "the text is cut off, or " if "\n" not in rest else ""
        return self._error(self._line, f"{hint}{quote(rest)} is not {wanted}")

    def _check_nesting(self, depth: int, line: int) -> None:
        if depth > MAX_NESTING:
            raise self._error(line, f"regions are nested more than {MAX_NESTING:,} deep")


def ends_in_gap(block: Block) -> bool:
    """Whether the block's last line is one like `...`, which may have replaced its closing brace too."""
    return block.last is not None and block.last.name == GAP


def report_unresolved(op: Operation) -> None:
    """Add an error for each name that the op uses and nothing defines."""
    for value in op.inputs:
        if value.owner is None and value.kind is Kind.UNRESOLVED:
            op.module.problems.append(Problem(op.line, f"{value.name} is not defined before this use", op=op.id))


def escaping_values(ops: Sequence[Operation]) -> list[Value]:
    """The results that a group of ops must return: those used outside it, and those of members that nothing uses."""
    inside = {inner for op in ops for inner in op.walk()}
    handed = []
    for op in ops:
        readers = [[user for user, index in result.use_set if index >= 0] for result in op.results]
        for result, users in zip(op.results, readers, strict=True):
            if not any(readers) or not inside.issuperset(users):
                handed.append(result)
    return handed


def name_splitter(name: str) -> Callable[[str], list[str] | None]:
    """A `split_names` for `OpLines`, for names that start with `%` and a syntax with strings and `//` comments."""
    split, unclear_comment = re.compile(f"({name})").split, re.compile(r'//[^\n"%]*+["%]')

    def split_names(text: str) -> list[str] | None:
        if '"' in text and ('\\"' in text or "%" in "".join(text.split('"')[1::2])):
            return None
        return None if "/" in text and unclear_comment.search(text) else split(text)

    return split_names
