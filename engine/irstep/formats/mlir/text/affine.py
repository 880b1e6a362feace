"""One spelling for an affine map or set, which MLIR's parser rewrites: `(i, j) -> (1 + j + i)` is `d0 + d1 + 1`."""

import ast
import re
from functools import lru_cache, reduce

_AFFINE = re.compile(r"(affine_(?:map|set))<\s*\(([^()]*)\)\s*(?:\[([^]]*)\])?\s*(?:->|:)\s*(\((?:[^<>]|>=|<=)*\))\s*>")
_NAME = re.compile(r"[A-Za-z_][\w$.]*")
_INPUT = re.compile(r"([ds])(\d+)")
_AS_PYTHON = {"floordiv": "//", "ceildiv": "@", "mod": "%"}
"""Python's operators of the same precedence, so that its parser can read the expressions."""

_Terms = list[tuple[str, int]]
"""The terms of a sum, each with its factor. A constant's term is empty."""


def with_canonical_maps(text: str) -> str:
    """The text with its maps and sets as the parser would number and order them. It is not MLIR, and only compared."""
    return _AFFINE.sub(lambda found: _canonical(*found.groups("")) or found[0], text)


@lru_cache(maxsize=4_096)
def _canonical(kind: str, dimensions: str, symbols: str, body: str) -> str | None:
    inputs = {"d": _NAME.findall(dimensions), "s": _NAME.findall(symbols)}
    names = {name: f"{letter}{at}" for letter, listed in inputs.items() for at, name in enumerate(listed)} | _AS_PYTHON
    try:
        renamed = " ".join(_NAME.sub(lambda name: names[name[0]], body[1:-1]).split())
        parsed = ast.parse(f"[{renamed}]", mode="eval").body
        results = ",".join(map(_spell, parsed.elts)) if isinstance(parsed, ast.List) else None
    except (KeyError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return results and f"{kind}<{len(inputs['d'])},{len(inputs['s'])}:{results}>"


def _spell(node: ast.expr) -> str:
    return _sum(_terms(node))


def _sum(terms: _Terms) -> str:
    """The terms as they are read back once printed without brackets. It takes a pass to sort them, or to merge any."""
    constant = sum(factor for term, factor in terms if not term)
    variable = reduce(_plus, ([term] for term in terms if term[0]), _Terms())
    return "+".join([*(f"{factor}*{term}" for term, factor in variable), str(constant)])


def _plus(left: _Terms, right: _Terms) -> _Terms:
    """The terms of a sum. The parser puts a side without dimensions last, and two bare inputs in their order."""
    first, second = _position(left), _position(right)
    is_swapped = first > second if first and second else _has_dimension(right) and not _has_dimension(left)
    return right + left if is_swapped else left + right


def _position(terms: _Terms) -> tuple[str, int] | None:
    """The kind and number of an input, if the terms are only that and constants."""
    variable = [term for term in terms if term[0]]
    found = _INPUT.fullmatch(variable[0][0]) if len(variable) == 1 and variable[0][1] == 1 else None
    return (found[1], int(found[2])) if found else None


def _has_dimension(terms: _Terms) -> bool:
    return any(kind == "d" for term, _ in terms for kind, _ in _INPUT.findall(term))


def _terms(node: ast.expr) -> _Terms:
    match node:
        case ast.Name(name):
            return [(name, 1)]
        case ast.Constant(int(number)):
            return [("", number)]
        case ast.UnaryOp(ast.USub(), operand):
            return _times(operand, -1)
        case ast.BinOp(left, ast.Add(), right):
            return _plus(_terms(left), _terms(right))
        case ast.BinOp(left, ast.Sub(), right):
            return _plus(_terms(left), _times(right, -1))
        case ast.BinOp(left, ast.Mult(), right):
            for factor, other in ((right, left), (left, right)):
                if (times := _number(factor)) is not None:
                    return _times(other, times)
            return [(f"Mult({','.join(sorted([_spell(left), _spell(right)]))})", 1)]
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return [(f"{type(operator).__name__}({_spell(left)},{_spell(right)})", 1)]
    raise ValueError("this is not an affine expression")


def _number(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return None


def _times(node: ast.expr, number: int) -> _Terms:
    """The terms of a multiple. A sum stays one term, since it takes a pass to multiply it out."""
    terms = _terms(node)
    return [(terms[0][0], terms[0][1] * number)] if len(terms) == 1 else [(f"({_sum(terms)})", number)]
