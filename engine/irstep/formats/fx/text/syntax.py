"""The statements of FX text, in its Python form and in the listing that `str(graph)` gives.

An op's text is its statement, after the blank lines and comments above it. A source comment also covers the statements
below the first. Each of those keeps a copy that starts with `INHERITED`, which is printed only where it is needed.
"""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.fx.text import calls
from irstep.formats.fx.text.calls import HOLE, STRING, Call
from irstep.formats.scanning import Regex
from irstep.ir import Operation

INHERITED = "#^"
NAME = r"[^\W\d]\w*+"

LEAD = Regex(r'(?:[ \t]*+(?:#[^\n]*+|"""\n(?s:.*?)""")?[ \t]*+\n)*+')
"""Blank lines, comments, and the blocks that `FX_GRAPH_SHOW_META` adds."""
_SOURCE_COMMENT = Regex(r"(?m)^[ \t]*+#\^?((?=[^\n]*(?:File: |No stacktrace found|nn_module_stack: ))[^\n]*+)")

_GLOBALS = "torch|self|None|True|False|inf|nan|Ellipsis|NoneType|pytree|fx_pytree|operator|math|_fn_args"
_NODE = rf"(?!(?:{_GLOBALS})\b){NAME}"
_OBJECT = r"<[A-Za-z][^<>\n]*+>"
_REFERENCE = Regex(
    rf"{calls.SKIPPED_STRING}|{_OBJECT}|#[^\n]*+|(\A{_NODE}(?=\.\w++(?:\(|\Z))|(?<![\w.]){_NODE}(?![.('\"]| ?=(?!=)))"
)
_LISTED_REFERENCE = Regex(
    rf"(?:(?<=[(\[ ]%)|(?<=slice\()|(?<=, )(?=\w++(?:, [\w\-]++)?\))(?P<maybe>))(?P<name>{_NODE})(?=[,)\]}}])"
)
_ANNOTATION = r'(?: ?: (?:"(?P<type>[^"\n]*+)"|[^=\n;"]+?))?'
_CODE = rf"(?:[^'\";#\n]++|{STRING})++"
_END = r"(?P<frees>; *+(?:\w++ = )++None)?(?P<end>[ \t]*+(?:#[^\n]*+)?\n?)\Z"
_ASSIGNMENT = Regex(rf"(?P<indent>[ \t]*+)(?P<name>{NAME}){_ANNOTATION} = (?P<code>(?:[^'\";#]++|{STRING})++){_END}")
_IN_PLACE = Regex(rf"(?P<indent>[ \t]*+)(?P<code>{_CODE}); ++(?P<name>{NAME}){_ANNOTATION} = (?P<again>\w++){_END}")
_RETURN = Regex(r"(?s)(?P<indent>[ \t]*+)return\b ?(?P<code>.*?)(?P<end>\n?)\Z")
LISTED = Regex(
    rf'(?P<indent>[ \t]*+)%(?P<name>{NAME}) : (?:Tensor "(?P<type>[^"\n]*+)"|[^\n=]*?)'
    r"\[(?:num_|#)users=(?P<users>\d++)\]"
    r" = (?P<kind>call_(?:function|method|module)|get_attr|placeholder)\[target=(?P<target>[^\]\n]++)\]"
    r"(?P<code>[^\n]*+)(?P<end>\n?)\Z"
)


class Statement(NamedTuple):
    """An op's text in parts."""

    lead: str
    parts: dict[str, tuple[int, int]]
    """Where in `text` the `name`, `code`, `type`, `users`, `frees` and `again` are, as far as it has them."""
    text: str
    template: str
    references: tuple[str, ...]
    call: Call | None
    """None for `a = b`, and for a placeholder of a listing."""

    def part(self, name: str) -> str:
        return self.text[slice(*self.parts[name])] if name in self.parts else ""

    @property
    def is_listed(self) -> bool:
        return "users" in self.parts


def _template(code: str) -> tuple[str, tuple[str, ...]]:
    pieces, names, done = [], [], 0
    for found in _REFERENCE.finditer(code):
        if found[1]:
            pieces.append(code[done : found.start()])
            names.append(found[1])
            done = found.end()
    return HOLE.join([*pieces, code[done:]]), tuple(names)


def _listed_template(code: str) -> tuple[str, tuple[str, ...]]:
    """The code with a hole for each reference, and the names in the holes.

    A reference has a `%`, except inside a slice.
    """
    pieces, names, done = [], [], 0
    for found in _LISTED_REFERENCE.finditer(code):
        start = found.start()
        if found["maybe"] is None or code.endswith("slice", 0, code.rfind("(", 0, start)):
            pieces.append(code[done:start])
            names.append(found["name"])
            done = found.end()
    return HOLE.join([*pieces, code[done:]]), tuple(names)


@lru_cache(maxsize=2**15)
def parse(text: str) -> Statement | None:
    """The parts of an op's text, or None if it is not a statement of FX."""
    start = LEAD.parts(text).end()
    lead, text = text[:start], text[start:]
    if HOLE in text:
        return None
    call: Call | None = None
    if found := LISTED.match(text):
        template, references = _listed_template(found["code"].rstrip())
        if found["kind"] != calls.PLACEHOLDER and not (
            call := calls.parse_listed(*found.group("kind", "target"), template)
        ):
            return None
    elif found := _RETURN.match(text):
        template, references = _template(found["code"].rstrip())
        call = Call(calls.OUTPUT, (template,))
        if calls.open_brackets(template):
            return None
    elif found := _ASSIGNMENT.match(text) or _IN_PLACE.match(text):
        template, references = _template(found["code"].rstrip())
        call = calls.parse_python(template)
        is_in_place = call is not None and call.operator in calls.IN_PLACE_OPERATORS
        if (call is None and template != HOLE) or (found.re is _IN_PLACE.compiled and not is_in_place):
            return None
    else:
        return None
    parts = {name: span for name in found.re.groupindex if (span := found.span(name))[0] >= 0}
    parts["code"] = parts["code"][0], parts["code"][0] + len(found["code"].rstrip())
    return Statement(lead, parts, text, template, references, call)


def statement_of(op: Operation) -> Statement | None:
    """The parts of a node's text; None for a graph, a gap or a late placeholder."""
    found = None if op.regions else parse(op.text)
    return found if found and found.call else None


def call_of(op: Operation) -> Call:
    """What the op calls. An op that is not a node has only its name."""
    found = None if op.regions else parse(op.text)
    return found.call if found and found.call else Call(op.name)


@lru_cache(maxsize=1024)
def _last_source_comment(lead: str) -> str:
    found: list[str] = _SOURCE_COMMENT.findall(lead)
    return found[-1] if found else ""


def source_comment(text: str) -> str:
    """The comment above a statement that tells where it came from, without its `#`."""
    return _last_source_comment(LEAD.parts(text)[0]) if "#" in text else ""


def is_literal(text: str) -> bool:
    """Whether the text of an argument is something other than the name of a node."""
    return _template(text)[0] != HOLE
