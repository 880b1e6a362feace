"""One spelling for an affine map or set, which MLIR's parser rewrites: `(i, j) -> (2 * j + i)` is `d0 + d1 * 2`."""

import ast
import re
from functools import lru_cache

_AFFINE = re.compile(r"(affine_(?:map|set))<\s*\(([^()]*)\)\s*(?:\[([^]]*)\])?\s*(?:->|:)\s*(\((?:[^<>]|>=|<=)*\))\s*>")
_NAME = re.compile(r"[A-Za-z_][\w$.]*")
_AS_PYTHON = {"floordiv": "//", "ceildiv": "@", "mod": "%"}
"""Python's operators of the same precedence, so that its parser can read the expressions."""

_Terms = list[tuple[str, int]]
"""The terms of a sum, each with its factor. A constant's term is empty."""


def with_canonical_maps(text: str) -> str:
    """The text with numbered names and sorted terms in its maps and sets. It is for comparing, and is not MLIR."""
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
    """The terms in sorted order. Like terms stay apart, since it takes a pass to merge them."""
    constant = sum(factor for term, factor in terms if not term)
    return "+".join([*(f"{factor}*{term}" for term, factor in sorted(terms) if term), str(constant)])


def _terms(node: ast.expr) -> _Terms:
    match node:
        case ast.Name(name):
            return [(name, 1)]
        case ast.Constant(int(number)):
            return [("", number)]
        case ast.UnaryOp(ast.USub(), operand):
            return _times(operand, -1)
        case ast.BinOp(left, ast.Add(), right):
            return _terms(left) + _terms(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _terms(left) + _times(right, -1)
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
