"""The blobs in a file's `dialect_resources`, which hold the data of `dense_resource<name>` attributes."""

import re
from functools import lru_cache

from irstep.formats.mlir.text.lexing import STRING, unquote
from irstep.formats.mlir.text.weights import digest_of
from irstep.formats.scanning import Regex

_NAME = rf"({STRING}|[\w$.-]++)"
_USE = Regex(rf"{STRING}|\bdense_resource<\s*{_NAME}\s*>")
_ENTRY = Regex(rf'{_NAME}\s*+:\s*+"(?=0x)')


class Resources:
    """The blobs of one resource section. Each is hashed once, when an op that uses it is first compared."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._spans: dict[str, tuple[int, int]] = {}
        self._digests: dict[str, str] = {}
        position = text.find("dialect_resources")
        while position >= 0 and (entry := _ENTRY.search(text, position)):
            position = text.find('"', entry.end())
            if position >= 0:
                self._spans.setdefault(unquote(entry[1]), (entry.end(), position))
                position += 1

    def with_digests(self, code: str) -> str:
        """The code with a digest of each blob in place of its name. A name without a blob stays."""
        return _USE.sub(self._respell, code) if self._spans and "dense_resource" in code else code

    def has_all(self, code: str) -> bool:
        """Whether the file has the data of every resource that the code uses."""
        return all(unquote(name) in self._spans for name in _USE.findall(code) if name)

    def _respell(self, use: re.Match[str]) -> str:
        name = unquote(use[1] or "")
        if name not in self._spans:
            return use[0]
        if name not in self._digests:
            self._digests[name] = digest_of(self._text, *self._spans[name], ignores_case=True)
        return f"dense_resource<#{self._digests[name]}>"


resources_in = lru_cache(maxsize=4)(Resources)
