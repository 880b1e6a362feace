"""What an FX node calls, and with which arguments.

The functions here work on templates: expressions in which `HOLE` replaces each reference to another node. Many nodes
share a template, so each is parsed once.
"""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.scanning import Regex
from irstep.ir.snippets import GAP

HOLE = "\x00"
GRAPH = "graph"
OUTPUT = "output"
PLACEHOLDER = "placeholder"
"""The name of the op that holds an input's line where that comes after other nodes. The input is a block argument."""
GET_ATTR = "get_attr"
CALL_MODULE = "call_module"
METHOD = "call_method:"
GETITEM = "operator.getitem"
SETITEM = "operator.setitem"
GETATTR = "builtins.getattr"
NOT_COUNTED = frozenset({GRAPH, OUTPUT, PLACEHOLDER, GAP})

STRING = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
SKIPPED_STRING = r"""'(?:[^'\\\n]++|\\.)*+'?|"(?:[^"\\\n]++|\\.)*+"?"""
"""As `STRING`, for a search. One that is never closed takes the rest of its line, which keeps the search linear."""

_ARITHMETIC = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul"},
    **{"<<": "lshift", ">>": "rshift", "&": "and_", "|": "or_", "^": "xor"},
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}
_IN_PLACE = {f"{sign}=": f"i{name.rstrip('_')}" for sign, name in _ARITHMETIC.items()}
_BINARY = {sign: f"operator.{name}" for sign, name in (_ARITHMETIC | _COMPARISONS | _IN_PLACE).items()}
_UNARY = {"-": "operator.neg", "+": "operator.pos", "~": "operator.invert"}
_SIGNS = {target: sign for sign, target in [*_BINARY.items(), *_UNARY.items()]}
IN_PLACE_OPERATORS = frozenset({SETITEM, *(f"operator.{name}" for name in _IN_PLACE.values())})
_BUILTINS = frozenset({"abs", "bool", "divmod", "float", "getattr", "int", "len", "max", "min", "pow", "round", "sum"})

_TOKEN = Regex(rf"{SKIPPED_STRING}|#[^\n]*+|[()\[\]{{}},]")
_UNQUOTED_TOKEN = Regex(r"[()\[\]{},]")
_KEYWORD = Regex(r"(\w++) ?=(?!=) ?")
_LISTED_KEYWORD = Regex(r"(\w++): ")
_CALL = Regex(r"(?s)([^\W\d][\w.]*+|\x00\.\w++|getattr\(.*\)[\w.]*+)\((.*)\)\Z")
_MEMBER = Regex(r'((?:getattr\()*+)self((?:\.\w++|, "[^"]*+"\))*+)\Z')
_MEMBER_PART = Regex(r'\.(\w++)|"([^"]*+)"')
_OPERATOR = Regex(r"(?s)(_++|[-+]?[\w.\x00+\-]*+_*+) (\S{1,3}) (\S++)\Z")


class Call(NamedTuple):
    """A node, with its arguments as templates."""

    operator: str
    """The function as `str(graph)` prints it, `call_method:NAME`, `call_module`, `get_attr` or `output`."""
    args: tuple[str, ...] = ()
    kwargs: tuple[tuple[str, str], ...] = ()
    member: str = ""
    """The dotted name of the submodule or attribute, for `call_module` and `get_attr`."""


def split_items(text: str, *, quoted: bool = True) -> list[str]:
    """The parts between the commas that are outside all brackets, and outside strings if those are `quoted`."""
    items, depth, start = [], 0, 0
    for token in (_TOKEN if quoted else _UNQUOTED_TOKEN).finditer(text):
        mark = token[0]
        if mark == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
        else:
            depth += (mark in "([{") - (mark in ")]}")
    return [*items, last] if (last := text[start:].strip()) else items


def open_brackets(text: str) -> int:
    """How many more brackets the Python text opens than it closes."""
    marks = _TOKEN.findall(text)
    return sum(map(marks.count, "([{")) - sum(map(marks.count, ")]}"))


def _masked(text: str) -> str:
    """The text with underscores for its strings and the insides of its brackets. Empty if those do not pair up."""
    closers: list[str] = []
    parts, done = [], 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if not closers and mark != ",":
            parts.append(text[done : token.start()])
            done = token.start()
        if mark in "([{":
            closers.append(")]}"["([{".index(mark)])
        elif mark in ")]}" and (not closers or closers.pop() != mark):
            return ""
        if not closers and mark != ",":
            parts.append("_" * (token.end() - done))
            done = token.end()
    return "" if closers else "".join([*parts, text[done:]])


@lru_cache(maxsize=8192)
def parse_python(template: str) -> Call | None:
    """The node that a Python expression or in-place statement is, or None if FX does not print such text."""
    masked = _masked(template)
    if not masked:
        return None
    if (member := _member(template)) is not None:
        return Call(GET_ATTR, member=member)
    if found := _OPERATOR.match(masked):
        left, right = template[slice(*found.span(1))], template[slice(*found.span(3))]
        if found[2] == "=" and left.startswith(f"{HOLE}["):
            return Call(SETITEM, (HOLE, left[2:-1], right))
        return Call(_BINARY[found[2]], (left, right)) if found[2] in _BINARY else None
    if " " in masked or "," in masked:
        return None
    if template[0] in _UNARY and template[1:] == HOLE:
        return Call(_UNARY[template[0]], (HOLE,))
    if template.endswith("]") and (start := len(masked.rstrip("_"))) and template[start] == "[":
        return Call(GETITEM, (template[:start], template[start + 1 : -1]))
    if template.startswith(f"{HOLE}.") and template[2:].isidentifier():
        return Call(GETATTR, (HOLE, repr(template[2:])))
    return _parse_call(template)


def _parse_call(template: str) -> Call | None:
    depth = start = 0
    for token in _TOKEN.finditer(template):
        start = token.start() if depth == 0 else start
        depth += (token[0] in "([{") - (token[0] in ")]}")
    callee, items = template[:start], split_items(template[start + 1 : -1])
    if not template.endswith(")") or not _CALL.match(f"{callee}()"):
        return None
    args, kwargs = [], []
    for item in items:
        if keyword := _KEYWORD.match(item):
            kwargs.append((keyword[1], item[keyword.end() :]))
        else:
            args.append(item)
    if callee.startswith(HOLE):
        return Call(METHOD + callee[2:], (HOLE, *args), tuple(kwargs))
    if (member := _member(callee)) is not None:
        return Call(CALL_MODULE, tuple(args), tuple(kwargs), member)
    return None if "(" in callee else Call(_qualified(callee), tuple(args), tuple(kwargs))


def _member(text: str) -> str | None:
    found = _MEMBER.match(text)
    if found is None or not found[2]:
        return None
    return ".".join(word or quoted for word, quoted in _MEMBER_PART.findall(found[2]))


def _qualified(name: str) -> str:
    """A function's name with its module, where the code calls it by a global name that FX made from the two."""
    if name in _BUILTINS:
        return f"builtins.{name}"
    module, _, function = name.lstrip("_").partition("_")
    return f"{module}.{function}" if module in ("math", "operator") and function and "." not in name else name


@lru_cache(maxsize=8192)
def parse_listed(kind: str, target: str, template: str) -> Call | None:
    """The node of a line of `str(graph)`, from its `kind[target=...]` and the rest of the line."""
    if kind == GET_ATTR:
        return None if template else Call(GET_ATTR, member=target)
    args, mark, kwargs = template.replace(f"%{HOLE}", HOLE).removeprefix("(args = (").partition("), kwargs = {")
    if not (mark and template.startswith("(args = (") and kwargs.endswith("})")):
        return None
    keywords: list[tuple[str, str]] = []
    for item in split_items(kwargs[:-2], quoted=False):
        if keyword := _LISTED_KEYWORD.match(item):
            keywords.append((keyword[1], item[keyword.end() :]))
        elif keywords:  # a string with a comma
            keywords[-1] = keywords[-1][0], f"{keywords[-1][1]}, {item}"
        else:
            return None
    operator = {CALL_MODULE: CALL_MODULE, "call_method": METHOD + target}.get(kind, target)
    return Call(operator, tuple(split_items(args, quoted=False)), tuple(keywords), target * (kind == CALL_MODULE))


def python_template(call: Call) -> str:
    """The inverse of `parse_python`."""
    operator, args = call.operator, call.args
    if operator in _SIGNS and len(args) == (1 if operator in _UNARY.values() else 2):
        return f" {_SIGNS[operator]} ".join(args) if args[1:] else _SIGNS[operator] + args[0]
    if (operator, len(args)) in ((GETITEM, 2), (SETITEM, 3)):
        return " = ".join([f"{args[0]}[{args[1]}]", *args[2:]])
    if operator == GETATTR and len(args) == 2 and args[1][1:-1].isidentifier():
        return f"{args[0]}.{args[1][1:-1]}"
    callee = operator.removeprefix("builtins.")
    if operator in (GET_ATTR, CALL_MODULE):
        callee = "self"
        for part in call.member.split("."):
            callee = f"{callee}.{part}" if part.isidentifier() else f'getattr({callee}, "{part}")'
    elif operator.startswith(METHOD) and args:
        callee, args = f"{args[0]}.{operator.removeprefix(METHOD)}", args[1:]
    items = [*args, *(f"{key} = {value}" for key, value in call.kwargs)]
    return callee if operator == GET_ATTR else f"{callee}({', '.join(items)})"


def listed_template(call: Call) -> str:
    """A node as `str(graph)` prints it after the `=`."""
    operator = call.operator
    if operator == GET_ATTR:
        return f"{GET_ATTR}[target={call.member}]"
    kind = CALL_MODULE if operator == CALL_MODULE else "call_method" if operator.startswith(METHOD) else "call_function"
    kwargs = ", ".join(f"{key}: {value}" for key, value in call.kwargs)
    target = call.member or operator.removeprefix(METHOD)
    return f"{kind}[target={target}](args = {as_tuple(call.args)}, kwargs = {{{kwargs}}})".replace(HOLE, f"%{HOLE}")


def as_tuple(items: tuple[str, ...] | list[str]) -> str:
    """The items as a Python tuple."""
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
