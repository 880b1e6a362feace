"""The `#attribute` and `!type` aliases around a module, and text with them written out."""

import re
from functools import lru_cache

from irstep.formats.mlir.text.lexing import COMMENT, STRING, without_comments
from irstep.formats.mlir.text.resources import Resources, resources_in
from irstep.formats.scanning import Regex
from irstep.ir import Block, Operation, Region

UNPRINTED = "\0"
"""Starts the text of an implicit module's block: a copy of the aliases between the module's ops."""

_DEFINITION = Regex(r"^[ \t]*([#!][\w$.-]+)\s*=", re.M)
_END = Regex(r"^[ \t]*(?:\{-#|module\b|\"?builtin\.module)", re.M)
_NAME = r"[A-Za-z_][\w$-]*+(?![.<@])"
_USE = Regex(rf"{STRING}|{COMMENT}|([#!]{_NAME})")
_POSSIBLE_USES = re.compile(f"#{_NAME}"), re.compile(f"!{_NAME}")
_LONGEST_EXPANSION = 1 << 16
_BRACKET = Regex(r'"(?:[^"\\]|\\.)*+"|\bloc\(|[()]')


class Aliases:
    """The aliases and resources that some texts define."""

    def __init__(self, *texts: str) -> None:
        self._written: dict[str, str] = {}
        self._expanded: dict[str, str] = {}
        self._resource_text = ""
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        if (start := _resources_start(text)) >= 0:
            self._resource_text, text = text, text[:start] + text[text.rfind("#-}") :]
        self._written.update(definitions(text))

    @property
    def resources(self) -> Resources:
        return resources_in(self._resource_text)

    def __contains__(self, name: str) -> bool:
        return name in self._written

    def value(self, name: str) -> str:
        """The text after the alias's `=`; empty for an unknown alias."""
        value = self._written.get(name, "")
        if value.count("\n") > 1 and (end := _END.search(value)):
            value = value[: end.start()]
        return without_comments(value).strip()

    def values(self) -> dict[str, str]:
        return {name: self.value(name) for name in self._written}

    def expand(self, code: str) -> str:
        """The code with values in place of aliases."""
        if not self._written or not may_use_alias(code):
            return code
        pending = [(name, False) for name in _USE.findall(code)]
        while pending:
            name, ready = pending.pop()
            if ready:
                self._expanded[name] = self._expansion(name)
            elif name in self._written and name not in self._expanded:
                self._expanded[name] = name  # what an alias that holds itself finds there
                pending.append((name, True))
                pending += [(inner, False) for inner in _USE.findall(self.value(name))]
        return self._substitute(code)

    def _substitute(self, code: str) -> str:
        return _USE.sub(lambda use: self._expanded.get(use[1], use[0]), code)

    def _expansion(self, name: str) -> str:
        """The alias's value, written out. A very long one becomes a digest, since aliases can double at each level."""
        written = self.value(name)
        value = self._substitute(written)
        if len(value) <= len(written) + _LONGEST_EXPANSION:
            return value
        from hashlib import blake2b

        return f"{name[0]}irstep.digest<{blake2b(value.encode(errors='replace'), digest_size=12).hexdigest()}>"


def _resources_start(text: str) -> int:
    start = text.find("{-#")
    return start + len("{-#") if start >= 0 and not text[text.rfind("\n", 0, start) + 1 : start].strip() else -1


def definitions(text: str) -> list[tuple[str, str]]:
    """Each alias that the text defines, with all that follows up to the next."""
    parts = _DEFINITION.split(text)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def may_use_alias(code: str) -> bool:
    attribute, type = _POSSIBLE_USES
    return bool(("#" in code and attribute.search(code)) or ("!" in code and type.search(code)))


def first_undefined(text: str, start: int, end: int, aliases: Aliases) -> re.Match[str] | None:
    """The first use of an alias that is defined nowhere."""
    firsts = ((use, text.find(use.pattern[0], start, end)) for use in _POSSIBLE_USES)
    names = {name for use, first in firsts if first >= 0 for name in use.findall(text, first, end)}
    missing = {name for name in names if name not in aliases}
    return next((use for use in _USE.finditer(text, start, end) if use[1] in missing), None) if missing else None


def aliases_of(op: Operation) -> Aliases:
    """The aliases of the op's part of the file."""
    root = op.module.root
    body = op.module.body
    part = body.first
    if part is not body.last:
        part = next((outer for outer in (op, *op.ancestors()) if outer.block is body), None)
    texts = [root.text] if part is None or part is body.first else []
    if part is not None and part.regions:
        region = part.regions[0]
        texts += part.text, region.blocks[0].text.lstrip(UNPRINTED) if region.blocks else "", region.text
    if part is None or part is body.last:
        texts.append(root.regions[0].text)
    return aliases_in(*texts)


aliases_in = lru_cache(maxsize=16)(Aliases)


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
