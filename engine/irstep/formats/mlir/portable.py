"""Text that keeps its meaning when it is copied into another dump."""

import re

from irstep.formats.mlir.aliases import aliases_of, definitions, may_use_alias
from irstep.ir import Block, Operation, Region

_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|\bloc\(|[()]')


def portable_text(node: Operation | Block | Region) -> str:
    """MLIR numbers its aliases anew in each dump, so `#map1` and `#loc7` are spelled out until the pass settles."""
    op = node if isinstance(node, Operation) else node.parent if isinstance(node, Block) else node.owner
    if op is None or not may_use_alias(node.text) or definitions(node.text):
        return node.text
    return _without_inner_locs(aliases_of(op).expand(node.text))


def _without_inner_locs(text: str) -> str:
    """An alias's value says `loc(…)`, which may not stand inside another."""
    open_brackets: list[str] = []

    def respell(found: re.Match[str]) -> str:
        token = found[0]
        if token == ")":
            return ")" if not open_brackets or open_brackets.pop() else ""
        if token[0] != '"':
            token = "" if token == "loc(" and "loc(" in open_brackets else token
            open_brackets.append(token)
        return token

    return _BRACKET.sub(respell, text)
