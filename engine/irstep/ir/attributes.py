"""Converts attributes and constants between their text and Python values."""

from __future__ import annotations

import json
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from irstep.ir.constants import Splat, String, as_bool, as_float, as_int, as_list, normalized
from irstep.ir.listeners import NodeIndex
from irstep.ir.nodes import Kind, Node, Operation, Region, Value
from irstep.textutil import split_outside_brackets

if TYPE_CHECKING:
    from irstep.ir.module import Module
    from irstep.ir.rewriter import Place, Rewriter

TextEdit: TypeAlias = tuple[Operation | Region, str]
"""An op, or one of its regions, with a new text."""

_OPS_SEARCHED = 100
_WORD = re.compile(r"[A-Za-z_][\w.\-]*")
_NUMBER = re.compile(r"[-+]?(?:(\d{1,400})|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|nan)")
_BOOLEANS = {"true": True, "false": False, "True": True, "False": False}


class AttributeSyntax:
    """How a format spells attribute values. A format sets `Format.attribute_syntax` to an instance of a subclass.

    This default knows numbers, `true` and `false`, quoted strings, and lists in any of `brackets`. It writes a value
    in the style of an example: the text of the same attribute on a similar op. Raise `ValueError` with a clause such
    as "it takes a list" to refuse a value.
    """

    brackets: tuple[str, ...] = ("[]", "()")
    separator = ", "

    def parse(self, op: Operation, name: str, text: str) -> Any:
        """The Python value of an attribute's text; the text itself if it has none."""
        if text[:1] + text[-1:] in self.brackets:
            return [self.parse(op, name, item) for item in list_items(text)]
        if len(text) > 1 and text[0] == text[-1] == '"':
            return self.unquote(text)
        return parse_scalar(text)

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        """The text of a value, or None if the format expresses it by leaving the attribute out."""
        if isinstance(value, str):
            unquoted = (example or "").startswith('"') and not value.startswith('"')
            return self.quote(value) if isinstance(value, String) or unquoted else value
        model = None if example is None else self.parse(op, name, example)
        if isinstance(value, list | Splat) or isinstance(model, list):
            if example is not None and not isinstance(model, list):
                raise ValueError(f"it takes a value such as {example}")
            brackets = example or self.brackets[0]
            item_example = next(iter(list_items(example)), None) if example else None
            items = [self.spell(op, name, item, item_example) or "" for item in as_list(value)]
            return brackets[0] + self.separator.join(items) + brackets[-1]
        if isinstance(model, str):
            raise ValueError(f"it takes a value such as {example}")
        if isinstance(model, bool) or (model is None and isinstance(value, bool)):
            return str(as_bool(value)) if example in ("True", "False") else str(as_bool(value)).lower()
        return self.spell_number(value, model)

    def spell_number(self, value: object, model: float | None) -> str:
        """A number, of the same kind as the example's value `model`."""
        is_integer = isinstance(value if model is None else model, int)
        return str(as_int(value)) if is_integer else repr(as_float(value))

    def quote(self, content: str) -> str:
        return json.dumps(content, ensure_ascii=False)

    def unquote(self, text: str) -> str:
        try:
            return String(json.loads(text, strict=False))
        except ValueError:
            return text

    def known_example(self, op: Operation, name: str) -> str | None:
        """A sample text of the attribute, if the format knows the operator."""
        return None

    def example_on(self, op: Operation, name: str) -> str | None:
        """The text of the attribute on an existing op, if a new op may spell it that way."""
        return op.attributes.get(name)

    def constant(self, value: Value) -> Any:
        """The Python value of a constant; None if the value is not a constant, or the text does not show it in full."""
        op, found = value.op, None
        if value.kind is Kind.LITERAL:
            found = parse_scalar(value.name)
        elif op is not None and op.meaning.constant:
            found = op.attribute("value")
        return None if type(found) is str else found

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        """Create a constant. The default imitates a constant op that the module already has."""
        module = rewriter.module
        like = next((op for op in module.ops() if op.meaning.constant and "value" in op.attributes), None)
        if like is None:
            raise ValueError(f"irstep does not know the constant op of {module.format.title}; use rewriter.create")
        return rewriter.create(like.name, types=[type], attributes={"value": value}, like=like, at=at).result

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        """Possible ways to give the op that attribute, or with None to remove it. The first that reads back is used."""
        if text is not None and (old := op.attributes.get(name)):
            yield from replacements(op, old, text)
        if not op.regions:
            yield op, op.module.format.compose(op, with_attribute(op.attributes, name, text), op)

    def spell_for(self, op: Operation, name: str, value: object, like: Operation | None) -> str | None:
        """The text of a value for an attribute of `op`, which is a new op or, if `like` is `op`, an existing one."""
        if value is None:
            return None
        try:
            plain = normalized(value)
            is_text = type(plain) is str and not _WORD.fullmatch(plain)
            return self.spell(op, name, plain, self._example(op, name, like, search=not is_text))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"cannot write {reprlib.repr(value)} as `{name}` of {op.name}: {error}") from None

    def edit_for(self, op: Operation, name: str, text: str | None) -> TextEdit:
        """The first of `edits` after which the op has that attribute, and its other attributes as they were."""
        wanted = self._values(op, with_attribute(op.attributes, name, text))
        for node, new in self.edits(op, name, text):
            with suppress(ValueError), trial(node, new):
                if self._values(op, op.attributes) == wanted:
                    return node, new
        raise ValueError(f"cannot change `{name}` in the text of {op.label}; create a new op instead")

    def is_same(self, op: Operation, name: str, old: str, new: str) -> bool:
        """Whether two texts are one value spelled in two ways, such as `1.0` and `1.000000e+00`."""
        try:
            return self.spell(op, name, self.parse(op, name, old), old) == new
        except ValueError:
            return False

    def _values(self, op: Operation, attributes: Mapping[str, str]) -> dict[str, str]:
        return {name: repr(self.parse(op, name, text)) for name, text in attributes.items()}

    def _example(self, op: Operation, name: str, like: Operation | None, search: bool) -> str | None:
        if like is op and name in op.attributes:
            return op.attributes[name]
        if like is not None and like.name == op.name and (found := self.example_on(like, name)) is not None:
            return found
        for other in islice(_ByOperator.of(op.module).ops[op.name], _OPS_SEARCHED) if search else ():
            if other.text and other.name == op.name and (found := self.example_on(other, name)) is not None:
                return found
        known = self.known_example(op, name)
        return self.example_on(like, name) if known is None and like and _dialect(like) == _dialect(op) else known


def _dialect(op: Operation) -> str:
    return op.name.rpartition(".")[0]


DEFAULT_SYNTAX = AttributeSyntax()


class _ByOperator(NodeIndex):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.ops: dict[str, list[Operation]] = defaultdict(list)

    def add(self, nodes: list[Node]) -> None:
        for node in nodes:
            if type(node) is Operation:
                self.ops[node.name].append(node)


def parse_scalar(text: str) -> Any:
    """The boolean or decimal number that the text is; otherwise the text."""
    if number := _NUMBER.fullmatch(text):
        return int(text) if number[1] else float(text)
    return _BOOLEANS.get(text, text)


def list_items(text: str) -> list[str]:
    """The items of a list, given with its outer brackets."""
    return split_outside_brackets(text[1:-1])


def with_attribute(attributes: Mapping[str, str], name: str, text: str | None) -> dict[str, str]:
    """The attributes with one set, or with None removed."""
    return {key: value for key, value in {**attributes, name: text}.items() if value is not None}


@contextmanager
def trial(node: Operation | Region, text: str) -> Iterator[None]:
    """Give a node another text for the length of the block, to see how it reads. No listener is notified."""
    old, node.text = node.text, text
    try:
        yield
    finally:
        node.text = old


def replacements(op: Operation, old: str, new: str) -> Iterator[TextEdit]:
    """The op's text with each single occurrence of `old` replaced in turn."""
    pieces: list[Operation | Region] = [op, *op.regions]
    for node in pieces:
        for found in re.finditer(rf"(?<![\w.%]){re.escape(old)}(?![\w.])", node.text):
            yield node, node.text[: found.start()] + new + node.text[found.end() :]
