"""Parses ONNX's text syntax, as `onnx.printer` writes it, into messages that remember their piece of the text."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from irstep.errors import InputError
from irstep.formats.onnx import schema, tensors, weights
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS, ATTRIBUTE_TYPES, MAX_DEPTH, Proto
from irstep.formats.onnx.tensors import ELEMENT_NUMBERS

_Item = TypeVar("_Item")
STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(rf"(?:\s++|#[^\n]*+)*+({STRING}|=>|\.\.\.|-?\.?\d(?:[eE][-+]|[\w.])*+|-?\w++|\S|\Z)", re.DOTALL)
_REST_OF_LINE = re.compile(r"[ \t]*+(?:#[^\n]*+)?(?:\n|\Z)|")
_PLAIN_NUMBERS = re.compile(r"\{([-+\w.,\s]*+)\}")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTAINERS = {"seq": "sequence_type", "optional": "optional_type"}
_HEADER_FIELDS = {"opset_import", "metadata_props", "ir_version", "model_version", "producer_name", "producer_version"}
_HEADER_FIELDS |= {"domain", "doc_string", "overload"}
_TYPE_WORDS = {*ELEMENT_NUMBERS, *_CONTAINERS, "map", "sparse_tensor", "opaque"}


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


class TextParser(Tokens):
    _piece_start = 0

    def model(self) -> Proto:
        model = schema.new("Model")
        model.source.line = self.line()
        self._header(model)
        model.source.text = self._piece()
        self._graph(model.graph)
        while self.token:
            self._function(model.functions.add())
        model.source.after = self.text[self._piece_start :]
        return model

    def _piece(self) -> str:
        """The text since the last piece, with the rest of its last line if that is blank or a comment."""
        rest = _REST_OF_LINE.match(self.text, self.previous_end)
        assert rest is not None
        start, self._piece_start = self._piece_start, max(rest.end(), self._piece_start)
        return self.text[start : self._piece_start]

    def _name(self) -> str:
        token = self.token
        if token[:1] == '"' and len(token) > 1:
            self.take()
            return _ESCAPE.sub(r"\1", token[1:-1])
        if not token.isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def _names(self, closing: str) -> list[str]:
        """A list in which a name may be left out."""
        names = []
        while not self.accept(closing):
            names.append("" if self.token == "," else self._name())
            if self.token != closing and not self.accept(","):
                raise self.unexpected(f"`,` or `{closing}`")
        return names

    def _pair(self, value: Callable[[], _Item]) -> tuple[str, _Item]:
        key = self._name()
        self.expect(":")
        return key, value()

    def _entries(self, entries: Proto) -> None:
        self.expect("[")
        for key, value in self.items(lambda: self._pair(self._name), "]"):
            entries.add(key=key, value=value)

    def _header(self, message: Proto) -> None:
        def field() -> None:
            key = self.token
            if key not in _HEADER_FIELDS or not hasattr(message, key):
                raise self.unexpected("a field such as `opset_import`")
            self.take()
            self.expect(":")
            if key == "opset_import":
                self.expect("[")
                for domain, version in self.items(lambda: self._pair(self.number), "]"):
                    message.opset_import.add(domain=domain, version=version)
            elif key == "metadata_props":
                self._entries(message.metadata_props)
            else:
                setattr(message, key, self.number() if key in ("ir_version", "model_version") else self._name())

        if self.accept("<"):
            self.items(field, ">")

    def _graph(self, graph: Proto) -> None:
        graph.source.line = self.line()
        graph.name = self._name()
        self.expect("(")
        self.items(lambda: self._declaration(graph, is_input=True), ")")
        self.expect("=>")
        self.expect("(")
        self.items(lambda: self._value_info(graph.output.add()), ")")
        if self.accept("<"):
            self.items(lambda: self._declaration(graph, is_input=False), ">")
        self._body(graph)

    def _function(self, function: Proto) -> None:
        def attribute() -> None:
            if self._following() in (":", "="):
                self._attribute(function.attribute_proto.add())
            else:
                function.attribute.append(self._name())

        def parameter() -> str:
            self._value_info(info := schema.new("ValueInfo"))
            if info.HasField("type"):
                function.value_info.append(info)
            return str(info.name)

        self._header(function)
        function.source.line = self.line()
        function.name = self._name()
        if self.accept("<"):
            self.items(attribute, ">")
        self.expect("(")
        function.input.extend(self.items(parameter, ")"))
        self.expect("=>")
        self.expect("(")
        function.output.extend(self.items(parameter, ")"))
        if self.accept("<"):
            self.items(parameter, ">")
        self._body(function)

    def _body(self, graph: Proto) -> None:
        self.expect("{")
        graph.source.text = self._piece()
        while self.token != "}":
            self._node(graph.node.add())
        graph.source.closing_line = self.line()
        self.take()
        graph.source.closing = self._piece()

    def _following(self) -> str:
        found = self.pattern.match(self.text, self.end)
        return found[1] if found else ""

    def _is_at_type(self) -> bool:
        return self.token in _TYPE_WORDS and self._following() not in (",", ")", ">", "=")

    def _value_info(self, info: Proto) -> None:
        if self._is_at_type():
            self.type(info.type)
        info.name = self._name()

    def _declaration(self, graph: Proto, is_input: bool) -> None:
        info, line = schema.new("ValueInfo"), self.line()
        self._value_info(info)
        if has_data := self.accept("="):
            self._tensor_data(graph.initializer.add(name=info.name, line=line), info.type)
        if is_input or not has_data:
            (graph.input if is_input else graph.value_info).append(info)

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
        elif plain and element.code:  # in one go, as there may be millions
            getattr(tensor, element.field).extend(map(kind, plain[1].split(",")) if plain[1].strip() else ())
        else:
            self.expect("{")
            item = (lambda: self.number(kind)) if element.code else lambda: self._name().encode()
            getattr(tensor, element.field).extend(self.items(item, "}"))
            return None
        return self.seek(plain.end())

    def _node(self, node: Proto) -> None:
        node.source.line = self.line()
        if self.accept("["):
            node.name = self._name()
            self.expect("]")
        node.output.extend(self._names("="))
        words = [self._name()]
        while self.accept("."):
            words.append(self._name())
        node.op_type = words.pop()
        if words:
            node.domain = ".".join(words)
        if self.accept(":"):
            node.overload = self._name()
        pieces: list[str] = []
        has_attributes = self._attributes(node, pieces)
        self.expect("(")
        node.input.extend(self._names(")"))
        if not has_attributes:
            self._attributes(node, pieces)
        node.source.text, *following = [*pieces, self._piece()]
        graphs = (graph for attribute in node.attribute for graph in schema.subgraphs(attribute)) if pieces else ()
        for graph, piece in zip(graphs, following, strict=True):
            graph.source.after = piece

    def _attributes(self, node: Proto, pieces: list[str]) -> bool:
        if found := self.accept("<"):
            self.items(lambda: self._attribute(node.attribute.add(), pieces), ">")
        return found

    def _attribute(self, attribute: Proto, pieces: list[str] | None = None) -> None:
        attribute.name = self._name()
        if self.accept(":"):
            if self.token not in ATTRIBUTE_TYPES:
                raise self.unexpected("the type of an attribute")
            attribute.type = ATTRIBUTE_TYPES[self.take()]
        self.expect("=")
        self.attribute_value(attribute, pieces)

    def attribute_value(self, attribute: Proto, pieces: list[str] | None = None) -> None:
        """Parse the value, and infer the attribute's type unless it has one. `pieces` gets the text before graphs."""
        if self.accept("@"):
            attribute.ref_attr_name = self._name()
            return
        is_list = self.accept("[")
        attribute.type = attribute.type or ATTRIBUTE_TYPES[self._kind_ahead(is_list) + "s" * is_list]
        kind, field = ATTRIBUTE_KINDS[attribute.type]
        if is_list != kind.endswith("s") or kind.startswith("sparse") or (pieces is None and "graph" in kind):
            raise self.error(f"irstep cannot read this as a value of the type {kind}")

        def item() -> None:
            if kind.startswith(("float", "int", "string")):
                value = self._name().encode() if kind[0] == "s" else self.number(int if kind[0] == "i" else float)
                attribute.MergeFrom(schema.new("Attribute", **{field: [value] if is_list else value}))
                return
            message = getattr(attribute, field).add() if is_list else getattr(attribute, field)
            if kind.startswith("graph") and pieces is not None:
                pieces.append(self._piece())
                self.nested(lambda: self._graph(message))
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


def parse_model(text: str, file: str, first_line: int) -> Proto:
    parser = TextParser(text, file, first_line)
    return parser.checked(parser.model)


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Proto:
    """The message of a type, which is shared. Raises `ValueError` if the text is none."""
    type = schema.new("Type")
    _parse_all(text, lambda parser: parser.type(type))
    return type


def parse_attribute(name: str, text: str, type: int = 0) -> Proto:
    """Raises `ValueError` if the text is no value of that type."""
    attribute = schema.new("Attribute", name=name, type=type)
    _parse_all(text, lambda parser: parser.attribute_value(attribute))
    return attribute


def _parse_all(text: str, parse: Callable[[TextParser], None]) -> None:
    parser = TextParser(text)
    try:
        parser.checked(lambda: parse(parser))
        if parser.token:
            raise parser.unexpected("no more")
    except InputError as error:
        raise ValueError(f"`{text[:60]}` is not in ONNX's syntax: {error.cause}") from None
