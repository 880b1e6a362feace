"""Parses names, types, tensors and attribute values in ONNX's text syntax."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from irstep.errors import InputError
from irstep.formats.onnx import schema, tensors, weights
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS, ATTRIBUTE_TYPES, Proto
from irstep.formats.onnx.tensors import ELEMENT_NUMBERS
from irstep.formats.onnx.text.tokens import Tokens

_Item = TypeVar("_Item")
_HASH = re.compile(r"\s*+sha256 ([0-9a-f]{64})\s*+")
_PLAIN_NUMBERS = re.compile(r"\{([-+\w.,\s]*+)\}")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTAINERS = {"seq": "sequence_type", "optional": "optional_type"}
_TYPE_WORDS = {*ELEMENT_NUMBERS, *_CONTAINERS, "map", "sparse_tensor", "opaque"}


class ValueParser(Tokens):
    def _name(self) -> str:
        token = self.token
        if token[:1] == '"' and len(token) > 1:
            self.take()
            return _ESCAPE.sub(r"\1", token[1:-1])
        if not token.isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def _pair(self, value: Callable[[], _Item]) -> tuple[str, _Item]:
        key = self._name()
        self.expect(":")
        return key, value()

    def _entries(self, entries: Proto) -> None:
        self.expect("[")
        for key, value in self.items(lambda: self._pair(self._name), "]"):
            entries.add(key=key, value=value)

    def _following(self) -> str:
        found = self.pattern.match(self.text, self.end)
        return found[1] if found else ""

    def _is_at_type(self) -> bool:
        return self.token in _TYPE_WORDS and self._following() not in (",", ")", ">", "=")

    def type(self, type: Proto) -> None:
        word = self.token
        if word in ELEMENT_NUMBERS or re.fullmatch(r"type\d+", word):
            return self._tensor_type(type.tensor_type)
        if word not in _TYPE_WORDS:
            raise self.unexpected("a type")
        self.take()
        self.expect("(")
        if word == "map":
            type.map_type.key_type = self._element()
            self.expect(",")
            self.nested(lambda: self.type(type.map_type.value_type))
        elif word == "opaque":
            type.opaque_type.domain = self._name()
            self.expect(",")
            type.opaque_type.name = self._name()
        elif word == "sparse_tensor":
            self._tensor_type(type.sparse_tensor_type)
        else:
            self.nested(lambda: self.type(getattr(type, _CONTAINERS[word]).elem_type))
        return self.expect(")")

    def _element(self) -> int:
        if self.token not in ELEMENT_NUMBERS and not re.fullmatch(r"type\d+", self.token):
            raise self.unexpected("an element type")
        word = self.take()
        return ELEMENT_NUMBERS[word] if word in ELEMENT_NUMBERS else int(word[4:])

    def _tensor_type(self, type: Proto) -> None:
        def size() -> None:
            dim = type.shape.dim.add()
            if self.token.lstrip("-").isdecimal():
                dim.dim_value = self.number()
            elif not self.accept("?"):
                dim.dim_param = self._name()

        type.elem_type = self._element()
        if self.accept("["):
            self.items(size, "]")
        else:
            type.shape.SetInParent()

    def _tensor_data(self, tensor: Proto, type: Proto) -> None:
        tensor.data_type = type.tensor_type.elem_type
        tensor.dims.extend(dim.dim_value for dim in type.tensor_type.shape.dim)
        if self.token == "[":
            tensor.data_location = tensors.EXTERNAL
            return self._entries(tensor.external_data)
        element = tensors.element_of(tensor.data_type)
        kind = float if element.code in ("f", "d") else int
        plain = _PLAIN_NUMBERS.match(self.text, self.start)
        if plain and plain[1].strip() == "...":
            tensor.key = weights.ABSENT
        elif plain and (hashed := _HASH.fullmatch(plain[1])):
            tensor.key = weights.HASHED + hashed[1]
        elif plain and element.code:  # in one go, as there may be millions
            getattr(tensor, element.field).extend(map(kind, plain[1].split(",")) if plain[1].strip() else ())
        else:
            self.expect("{")
            item = (lambda: self.number(kind)) if element.code else lambda: self._name().encode()
            getattr(tensor, element.field).extend(self.items(item, "}"))
            return None
        return self.seek(plain.end())

    def attribute_value(self, attribute: Proto, graph: Callable[[Proto], None] | None = None) -> None:
        """Parse the value, and infer the attribute's type unless it has one. `graph` parses a subgraph."""
        if self.accept("@"):
            attribute.ref_attr_name = self._name()
            return
        is_list = self.accept("[")
        attribute.type = attribute.type or ATTRIBUTE_TYPES[self._kind_ahead(is_list) + "s" * is_list]
        kind, field = ATTRIBUTE_KINDS[attribute.type]
        if is_list != kind.endswith("s") or kind.startswith("sparse") or (graph is None and "graph" in kind):
            raise self.error(f"irstep cannot read this as a value of the type {kind}")

        def item() -> None:
            if kind.startswith(("float", "int", "string")):
                value = self._name().encode() if kind[0] == "s" else self.number(int if kind[0] == "i" else float)
                attribute.MergeFrom(schema.new("Attribute", **{field: [value] if is_list else value}))
                return
            message = getattr(attribute, field).add() if is_list else getattr(attribute, field)
            if kind.startswith("graph") and graph:
                self.nested(lambda: graph(message))
            elif kind.startswith("type"):
                self.type(message)
            else:
                self._tensor(message)

        if is_list:
            self.items(item, "]")
        else:
            item()

    def _kind_ahead(self, is_list: bool) -> str:
        token = self.token
        if token in _TYPE_WORDS and (token in ELEMENT_NUMBERS or self._following() == "("):
            return "tensor" if token in ELEMENT_NUMBERS and self._following() != "(" else "type_proto"
        if self._following() == "(":
            return "graph"
        numbers = self.text[self.start : self.text.find("]", self.start)] if is_list else token
        return "string" if token[:1] == '"' else "float" if re.search(r"[.a-zA-Z]", numbers) else "int"

    def _tensor(self, tensor: Proto) -> None:
        self.type(type := schema.new("Type"))
        if self.token not in ("{", "=", "["):
            tensor.name = self._name()
        self.accept("=")
        self._tensor_data(tensor, type)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Proto:
    """The message of a type, which is shared. Raises `ValueError` if the text is none."""
    type = schema.new("Type")
    _parse_all(text, lambda parser: parser.type(type))
    return type


def parse_attribute(name: str, text: str, type: int = 0) -> Proto:
    """The attribute that a text spells. Raises `ValueError` if it is not a value of that type."""
    attribute = schema.new("Attribute", name=name, type=type)
    _parse_all(text, lambda parser: parser.attribute_value(attribute))
    return attribute


def _parse_all(text: str, parse: Callable[[ValueParser], None]) -> None:
    parser = ValueParser(text)
    try:
        parser.checked(lambda: parse(parser))
        if parser.token:
            raise parser.unexpected("no more")
    except InputError as error:
        raise ValueError(f"`{text[:60]}` is not in ONNX's syntax: {error.cause}") from None
