"""A position in the text of a model, with what both text parsers need to move on from it."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from irstep.errors import InputError
from irstep.formats.onnx.schema import MAX_DEPTH

_Item = TypeVar("_Item")
STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(rf"(?:\s++|#[^\n]*+)*+({STRING}|=>|\.\.\.|-?\.?\d(?:[eE][-+]|[\w.])*+|-?\w++|\S|\Z)", re.DOTALL)


class Tokens:
    """A position in a text. `token` is the next token, and is empty at the end."""

    pattern = _TOKEN

    def __init__(self, text: str, file: str = "<text>", first_line: int = 1) -> None:
        self.text, self.file = text, file
        self._line, self._counted = first_line, 0
        self.depth = 0
        self.seek(0)

    def seek(self, at: int) -> None:
        found = self.pattern.match(self.text, at)
        assert found is not None
        self.previous_end, self.token = at, found[1]
        self.start, self.end = found.span(1)

    def line(self) -> int:
        """The line of the next token."""
        start = self.start if self.token else max(self.previous_end, self._counted)
        self._line += self.text.count("\n", self._counted, start)
        self._counted = start
        return self._line

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, token: str) -> bool:
        if found := self.token == token:
            self.seek(self.end)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def error(self, cause: str) -> InputError:
        return InputError(self.file, self.line(), cause)

    def unexpected(self, wanted: str) -> InputError:
        found = f"found `{self.token[:40]}`" if self.token else "the text ends here; it may be cut off"
        return self.error(f"expected {wanted}, but {found}")

    def items(self, item: Callable[[], _Item], closing: str) -> list[_Item]:
        """The items up to a closing bracket, which is taken too."""
        found = []
        while not self.accept(closing):
            found.append(item())
            if self.token != closing and not self.accept(","):
                raise self.unexpected(f"`,` or `{closing}`")
        return found

    def number(self, kind: Callable[[str], Any] = int) -> Any:
        try:
            value = kind(self.token)
        except ValueError:
            raise self.unexpected("an integer" if kind is int else "a number") from None
        self.take()
        return value

    def nested(self, parse: Callable[[], None]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"this is nested deeper than irstep's limit of {MAX_DEPTH} for ONNX")
        parse()
        self.depth -= 1

    def checked(self, parse: Callable[[], _Item]) -> _Item:
        """The result of parsing. protobuf's complaint about a value that does not fit its field gets a line."""
        try:
            return parse()
        except (ValueError, TypeError, OverflowError) as error:
            raise self.error(f"a value here is not valid: {str(error)[:80]}") from None
