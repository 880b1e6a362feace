"""Text that keeps its meaning when it is copied into another dump."""

import re

from irstep.formats.mlir.aliases import aliases_of, definitions, may_use_alias
from irstep.ir import Block, Operation, Region

_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|\bloc\(|[()]')


def portable_text(node: Operation | Block | Region) -> str:
    """The node's text with its aliases written out, since MLIR numbers `#map1` and `#loc7` anew in each dump."""
    op = node if isinstance(node, Operation) else node.parent if isinstance(node, Block) else node.owner
    if op is None or not may_use_alias(node.text) or definitions(node.text):
        return node.text
    return without_inner_locs(aliases_of(op).expand(node.text))


def without_inner_locs(text: str) -> str:
    """The text without each `loc(` that an expanded alias has put inside another, where MLIR allows none."""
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
