"""Parses ONNX's text syntax, as `onnx.printer` writes it, into messages that remember their piece of the text."""

import re

from irstep.formats.onnx import schema
from irstep.formats.onnx.schema import ATTRIBUTE_TYPES, Proto
from irstep.formats.onnx.text.values import ValueParser

_REST_OF_LINE = re.compile(r"[ \t]*+(?:#[^\n]*+)?(?:\n|\Z)|")
_HEADER_FIELDS = {"opset_import", "metadata_props", "ir_version", "model_version", "producer_name", "producer_version"}
_HEADER_FIELDS |= {"domain", "doc_string", "overload"}


class _ModelParser(ValueParser):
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

    def _names(self, closing: str) -> list[str]:
        """A list in which a name may be left out."""
        return self.items(lambda: "" if self.token == "," else self._name(), closing)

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
        """`pieces` gets the text before each subgraph. Without it, the attribute may hold none."""

        def subgraph(graph: Proto) -> None:
            assert pieces is not None
            pieces.append(self._piece())
            self._graph(graph)

        attribute.name = self._name()
        if self.accept(":"):
            if self.token not in ATTRIBUTE_TYPES:
                raise self.unexpected("the type of an attribute")
            attribute.type = ATTRIBUTE_TYPES[self.take()]
        self.expect("=")
        self.attribute_value(attribute, None if pieces is None else subgraph)


def parse_model(text: str, file: str, first_line: int) -> Proto:
    parser = _ModelParser(text, file, first_line)
    return parser.checked(parser.model)
