"""Shortens an op's text to a line of a program: no types, no long attributes, and numbers for a loop's bounds."""

from functools import lru_cache

from irstep.formats.mlir.text.lexing import ParseError, flatten
from irstep.formats.scanning import Regex
from irstep.ir import Operation

_LOOPS = ("for", "parallel", "forall", "do_loop")
_STRUCTURED = Regex(r"^(?:(.*?) = )?(?:scf|affine)\.(?=(?:for|forall|parallel|if|while|index_switch)\b)")
_FIRST_CASE = Regex(r" (?:case -?\d+|default)$")
_GENERIC = Regex(r'^((?:[^"=]* = )?)"([\w.$-]+)"')
_NAME = Regex(r"%(?:_old\.)?[\w$.#-]+")
_GROUP = Regex(r"\((~+)\)|\{(~+)\}")
_SIGNATURE = Regex(r"\s+(?::|->)\s")
_REGION_START = Regex(r"\s*(?:=\s*)?\(?\{\s*$|\s+=$")
_TYPED_NAME = Regex(r"(%[\w$.#-]+)\s*:\s*[^,]*")
_CASES = Regex(r"((?:\^[^\[]*)?\[[^\]]*\^[^\]]*\])")
_GROUP_OF_TYPED = Regex(r"\(([^()]*)\)")
_LONGEST_ATTRIBUTES = 40


def short_line(op: Operation) -> str:
    """The op's line. A loop reads `for %i = 0 to 64 step 16`, with its results after an arrow."""
    format = op.module.format
    line = _without_types(format.summary(op))
    if not op.regions:
        return line
    if op.name.rpartition(".")[2] in _LOOPS:
        bounds, keyword, rest = line.partition(" iter_args")
        numbers = {value.name: str(number) for value in op.operands[:24] if type(number := value.constant) is int}
        line = _NAME.sub(lambda name: numbers.get(name[0], name[0]), bounds).removesuffix(" step 1") + keyword + rest
    line = _FIRST_CASE.sub("", line)
    if found := _STRUCTURED.match(line):
        return line[found.end() :] + (f" → {found[1]}" if found[1] else "")
    return line


@lru_cache(maxsize=4096)
def _without_types(text: str) -> str:
    text = _GENERIC.sub(r"\1\2", _REGION_START.sub("", text))
    try:
        flat = flatten(text)
    except ParseError:  # the text was cut short, or its bracket closes after a region
        return text
    end = found.start() if (found := _SIGNATURE.search(flat)) else len(text)
    parts, done = list[str](), 0
    for group in _GROUP.finditer(flat, 0, end):
        inside = text[group.start() + 1 : group.end() - 1]
        if group[1]:
            inside = _without_inner_types(inside)
        elif len(inside) > _LONGEST_ATTRIBUTES:
            inside = "…"
        parts += text[done : group.start() + 1], inside
        done = group.end() - 1
    line = " ".join("".join([*parts, text[done:end]]).split())
    if cases := _CASES.search(text, end):
        return line + " " + _GROUP_OF_TYPED.sub(lambda group: f"({_without_inner_types(group[1])})", cases[1].strip())
    later = [name for name in dict.fromkeys(_NAME.findall(text, end)) if name not in _NAME.findall(line)]
    return f"{line} … {', '.join(later)}" if later else line


def _without_inner_types(inside: str) -> str:
    """`%a, %b : f32, f32` and `%a: f32, %b: f32` both give `%a, %b`."""
    try:
        flat = flatten(inside)
    except ParseError:
        return inside
    colon = flat.find(":")
    if colon < 0:
        return inside
    if "%" not in flat[colon:]:
        return inside[:colon].rstrip()
    return _TYPED_NAME.sub(r"\1", flat).replace("~", "") if inside.startswith("%") else inside
