"""Finds out which value names in a piece of text are results, operands and block arguments.

A piece is an op up to its first region, a block's label, or what follows a region. Pieces that differ only in their
names and location share one `PieceSyntax`, so a large module needs only a few hundred of them.
"""

import re
from collections.abc import Hashable
from functools import lru_cache

from irstep.formats.mlir.parsing.op_bounds import HEAD, skip_preamble
from irstep.formats.mlir.text.lexing import (
    ALIAS_START,
    COMMENT,
    LOST_VALUE,
    SLOT,
    STRING,
    SUFFIX,
    VALUE,
    ParseError,
    location_spans,
    unquote,
    without_comments,
    without_locations,
)
from irstep.formats.mlir.text.weights import without_weights
from irstep.formats.scanning import Regex
from irstep.ir.snippets import GAP

DEFINES = "%"
"""Marks a name in an op's header as a block argument, where the syntax alone does not show it. It is never printed."""

BLOCK_NAME = Regex(rf"{STRING}|{COMMENT}|(\^{SUFFIX})")
FUNCTION_HEADER = Regex(rf"[\w\s\"]*?(@(?:{STRING}|[\w$.-]++))\s*(?:<[^<>]*>\s*)?\(")

split_names = re.compile(f"({VALUE})").split
_QUOTED_OR_NAME = Regex(rf"{STRING}|{COMMENT}|({VALUE}|{LOST_VALUE})")
_LOST_VALUE = Regex(LOST_VALUE)
_QUOTED = Regex(rf"{STRING}|{COMMENT}")
_STRAY_PERCENT = Regex(rf"{STRING}|(%(?!\0))")
_PLAIN_LOCATION = Regex(r'(?:[^"%{}\n/()^@]|"[^"%\\\n]*+")*+\)\n')
_NESTED_LOCATION = Regex(r'(?:[^"%{}\n/^@]|"[^"%\\\n]*+")*+(?<=\))\n')
_TRAILER = Regex(rf"\n\s*(?:{ALIAS_START}|\{{-#)")
_FUNCTION_OPERATOR = Regex(r"(?:^|[._])(?:func|function|named_sequence|kernel|import)$|\.\w*module(?:\.\w+)?$")
_PORT = Regex(r"\(\s*(?:in|out|inout) \0\s*:")
_VISIBILITY = ("private ", "public ", "nested ")
_DEFINED = Regex(
    r"\0(?=\s*=(?![=>]))"
    r"|(?:\bas\s*|%)\0"
    r"|\((?:\s*\0\s*(?::\s*\w+\s*)?,?)+\)\s*(?::\s*\w+\s*)?(?:=(?![=>])|in\b)"
    r"|(?:\breducer\s*\(|(?<=[)\]])\s*+\(\0:(?=[^\n]*\)\s*\{$)).*",
    re.S,
)
_ARGUMENT_TYPE = Regex(r"\s*:\s*(?=(\w++(?:<\w++>)?)[,)]|)")
_TYPE_END = Regex(rf"{STRING}|->|[][(){{}}<>,]")
_GROUP = Regex(r"\0(?:\s*:\s*(\d+))?")
_MOST_RESULTS = 1_000_000


class PieceSyntax:
    """The operator of a piece, and the role of each name in it.

    A name is given by its index among the parts that `split_names` returns, so these indexes are odd.
    """

    def __init__(self, skeleton: str, is_shared: bool = True) -> None:
        start, code = _statement(skeleton)
        code = without_locations(code).strip()
        self.lines_before = skeleton.count("\n", 0, start)
        self.operator = self.label = ""
        self.generic = False
        self.groups: tuple[int, ...] = ()
        """The number of results under each name before the `=`."""
        if code.startswith("^"):
            self.label, code = _split_label(code)
        elif head := HEAD.match(code):
            self.groups = tuple(int(size[:9] or 1) for size in _GROUP.findall(head["results"] or ""))
            self.operator, self.generic = unquote(head["operator"]), head["operator"].startswith('"')
            self.operator, code = (GAP, "") if head["gap"] else (self.operator, code[head.end() :].lstrip())
            if 0 in self.groups or sum(self.groups) > _MOST_RESULTS:
                raise ParseError(f"an op cannot have {sum(self.groups):,} results")
        if "%" in code and any(_STRAY_PERCENT.findall(code)):
            raise ParseError("a % is not followed by a name")
        self.code = code
        """What follows the operator or label, without comments and locations."""
        self.successors = tuple(filter(None, BLOCK_NAME.findall(code))) if "^" in code else ()
        self.opens_region = code.endswith("{")
        self.defines_function = not self.generic and is_function_header(self.operator, code)
        """Whether this is a function's header in custom form."""
        self.key: Hashable = skeleton if is_shared else self
        """Equal for the pieces of one skeleton, whatever the caches hold."""
        self._place_names()

    def _place_names(self) -> None:
        code, first = self.code, 2 * len(self.groups) + 1
        slots = {found.start(): first + 2 * number for number, found in enumerate(re.finditer(SLOT, code))}
        if self.label or self.defines_function:
            defined = list(slots)
        elif self.opens_region and not self.generic:
            spans = (range(*found.span()) for found in _DEFINED.finditer(code))
            defined = [at for span in spans for at in span if at in slots]
        else:
            defined = []
        reduces = self.operator.endswith("hlo.reduce") and not self.generic
        if reduces:
            defined = defined[::2] + defined[1::2]
        elif self.operator == "gpu.launch":
            defined = _launch_order(defined, code)
        self.arguments = tuple(slots.pop(at) for at in defined)
        """The names of the arguments of the block that the piece starts."""
        self.argument_types = tuple(_type_after(code, at + 1) for at in defined)
        uses = tuple(slots.values())
        self.uses = uses[::2] + uses[1::2] if reduces else uses
        """The names that are operands, in the order of the operands."""


def split_at_names(text: str) -> tuple[list[str], PieceSyntax]:
    """The piece split around its names, and its layout."""
    parts = split_names(text)
    syntax = syntax_of(skeleton_of(parts))
    if syntax is None:
        parts = _split_outside_quotes(text)
        # A lost value has no name to look up, so its piece shares no syntax with those of the reader's fast path.
        is_lost = any(name[0] == "<" for name in parts[1::2])
        syntax = PieceSyntax(skeleton_of(parts), is_shared=False) if is_lost else syntax_of(skeleton_of(parts))
        assert syntax is not None
    return parts, syntax


def skeleton_of(parts: list[str]) -> str:
    return without_weights_and_location(SLOT.join(parts[::2]))


def without_weights_and_location(skeleton: str) -> str:
    """A skeleton without its weights and its location, which would make it differ from op to op."""
    skeleton = without_weights(skeleton)
    if " loc(" in skeleton:
        before, _, location = skeleton.rpartition(" loc(")
        if SLOT not in location and _is_whole_location(location) and not before.endswith("="):
            return before + "\n"
    return skeleton


@lru_cache(maxsize=16_384)
def syntax_of(skeleton: str) -> PieceSyntax | None:
    """The syntax of a skeleton. None if its names were found wrongly: one lies in a string, or one was missed."""
    if "<<" in skeleton and _LOST_VALUE.search(_QUOTED.sub("", skeleton)):
        return None
    if ('"' in skeleton or "//" in skeleton) and any(SLOT in quoted for quoted in _QUOTED.findall(skeleton)):
        return None
    return PieceSyntax(skeleton)


def is_function_header(operator: str, code: str) -> bool:
    """Whether the code declares a function or a hardware module. Calls and globals can look much the same."""
    if "@" not in code:
        return False
    declares = _FUNCTION_OPERATOR.search(operator) or (code.startswith(_VISIBILITY) and "global" not in operator)
    return bool((declares or _PORT.search(code)) and FUNCTION_HEADER.match(code))


def statement(text: str) -> str:
    """The piece without the comments, aliases and resources around it."""
    line = text.strip()
    if line.startswith("%") and "\n" not in line and "//" not in line:
        return line
    return _statement(text)[1].strip()


def trailing_location(text: str) -> str:
    """The content of the `loc(...)` that ends the piece; empty if there is none."""
    before, found, location = text.rpartition(" loc(")
    if not found or before.endswith("="):
        return ""
    if text.count("\n") == 1 and "//" not in text and _is_whole_location(location):
        return location[:-2]
    code = statement(text)
    start, stop = next(reversed(location_spans(code)), (0, -1))
    return code[start:stop].partition("(")[2][:-1] if stop == len(code) else ""


def _is_whole_location(rest: str) -> bool:
    if _PLAIN_LOCATION.fullmatch(rest):
        return True
    return rest.count(")") == rest.count("(") + 1 and _NESTED_LOCATION.fullmatch(rest) is not None


def _statement(text: str) -> tuple[int, str]:
    start = skip_preamble(text)
    trailer = _TRAILER.search(text, start)
    return start, without_comments(text[start : trailer.start() if trailer else None])


def _split_outside_quotes(text: str) -> list[str]:
    parts: list[str] = []
    done = 0
    for found in _QUOTED_OR_NAME.finditer(text):
        if found[1]:
            parts += text[done : found.start()], found[1]
            done = found.end()
    return [*parts, text[done:]]


def _split_label(code: str) -> tuple[str, str]:
    label = re.fullmatch(rf"(\^{SUFFIX})\s*((?:\(.*\))?)\s*:", code, re.S)
    if label is None:
        raise ParseError("cannot read this block's label")
    return label[1], label[2]


def _launch_order(defined: list[int], code: str) -> list[int]:
    """The arguments of `gpu.launch` in its block's order: all ids, then all sizes, then the clusters."""
    clusters = 6 * ("clusters" in code)
    grid = defined[clusters:]
    return grid[:3] + grid[6:9] + grid[3:6] + grid[9:12] + defined[:clusters] + grid[12:]


def _type_after(code: str, position: int) -> str | None:
    colon = _ARGUMENT_TYPE.match(code, position)
    if colon is None:
        return None
    if colon[1]:
        return colon[1]
    depth = 0
    for mark in _TYPE_END.finditer(code, colon.end()):
        if not depth and mark[0] in ",){":
            type = code[colon.end() : mark.start()].strip()
            if code.endswith("as ", 0, position - 1) and type.startswith("!async.value<"):
                return type.partition("<")[2][:-1]
            return type.split()[0] if SLOT in type else type
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
    return None
