"""A CINN statement has one attribute, its `text`, which also decides its operator and operands."""

from collections.abc import Iterator
from typing import Any

from irstep.ir import Operation
from irstep.ir.attributes import AttributeSyntax, TextEdit


class CinnAttributes(AttributeSyntax):
    def parse(self, op: Operation, name: str, text: str) -> Any:
        return text

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        if not isinstance(value, str):
            raise ValueError('a CINN statement has only the attribute "text", a string')
        return value

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        """No edits, since a statement with another text is another statement."""
        return iter(())


SYNTAX = CinnAttributes()
