"""Parses what `print(model)` gives for an `onnx_ir.Model`. That text leaves out the data of all but small tensors."""

import ast
import re
from contextlib import suppress
from math import prod
from typing import Any

from irstep.formats.onnx import schema, tensors, weights
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS, ATTRIBUTE_TYPES, Proto
from irstep.formats.onnx.tensors import ELEMENT_NUMBERS
from irstep.formats.onnx.text.tokens import Tokens

_PYTHON_STRING = r"""b?(?:"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
_VALUE = r'%"[^\n]*?"(?=[<{,)\n]| ⬅|\Z)|%anonymous:\d++'
_TOKEN = re.compile(rf"\s*+({_VALUE}|{_PYTHON_STRING}|⬅\ufe0f?|::|-?\d(?:[eE][-+]|[\w.])*+|-?\w++|\S|\Z)")
_BRACKETS = re.compile(rf"{_PYTHON_STRING}|[()\[\]{{}}]")
_LINE = re.compile(r"[^\n]*+")
_OPERATOR = re.compile(r"([^\s:(]*+)::([^\s:(]++)(?::([^\s(]++))?(?:\s*+\(v=\d++\))?(?=\()")
_TYPE = re.compile(r"<((?:\w++\()*+)(\w++|\?)\)*+,(?:\?|\[([^\n]*?)\])>")
_TENSOR = re.compile(r"\w*Tensor(?:<(\w++),\[([\d,]*+)\]>)?(?=\()")
_ARRAY = re.compile(r"\((?:array|tensor|Parameter containing:\s*+tensor)\(([-+\w.,\s\[\]]*?)(?:,\s*+\w++=|\))")
_MODEL_FIELDS = ("ir_version", "producer_name", "producer_version", "domain", "model_version")
_CONTAINERS = {"Sequence": "sequence_type", "Optional": "optional_type"}


class _Parser(Tokens):
    pattern = _TOKEN

    def model(self) -> Proto:
        model = schema.new("Model")
        model.source.line = self.line()
        self._header(model)
        self._graph(model.graph)
        while self.token:
            self._function(model.functions.add())
        return model

    def _header(self, message: Proto) -> None:
        def field() -> None:
            key = self.take()
            self.expect("=")
            value = self._literal()
            if key == "opset_imports" and isinstance(value, dict):
                for domain, version in value.items():
                    message.opset_import.add(domain=domain, version=version)
            elif key in _MODEL_FIELDS and value and hasattr(message, key):
                setattr(message, key, value)

        if self.accept("<"):
            self.items(field, ">")

    def _skip_brackets(self) -> str:
        """The text from the next token, an opening bracket, to its partner."""
        start, depth = self.start, 0
        for found in _BRACKETS.finditer(self.text, start):
            depth += (found[0] in "([{") - (found[0] in ")]}")
            if not depth:
                self.seek(found.end())
                return self.text[start : found.end()]
        raise self.error("this bracket is never closed; the text may be cut off")

    def _literal(self) -> Any:
        """A Python literal, which is parsed and never run."""
        text = self._skip_brackets() if self.token in ("(", "[", "{") else self.take()
        if text.lstrip("-") in ("inf", "nan"):
            return float(text)
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            raise self.error(f"expected a number, a string or a list, but found `{text[:40]}`") from None

    def _rest_of_line(self) -> str:
        found = _LINE.match(self.text, self.previous_end)
        assert found is not None
        self.seek(found.end())
        return found[0].strip()

    def _value(self, graph: Proto | None = None) -> Proto:
        """A value with any type. If `graph` is given, the value is one of its initializers."""
        info, line = schema.new("ValueInfo"), self.line()
        if self.accept("None"):
            return info
        if not self.token.startswith(('%"', "%anonymous")):
            raise self.unexpected("a value")
        token = self.take()
        info.name = token[2:-1] if token[1] == '"' else token[1:]
        if self.token == "<" and (found := _TYPE.match(self.text, self.start)):
            self._type(info.type, *found.groups())
            self.seek(found.end())
        data = self._skip_brackets()[1:-1] if self.token == "{" and self.start == self.previous_end else ""
        if graph is not None:
            type = info.type.tensor_type
            tensor = graph.initializer.add(name=info.name, line=line, data_type=type.elem_type)
            tensor.dims.extend(dim.dim_value for dim in type.shape.dim)
            _fill_tensor(tensor, data)
        return info

    def _type(self, type: Proto, containers: str, element: str, sizes: str | None) -> None:
        if element.lower() not in ELEMENT_NUMBERS:
            return
        for container in containers.split("(")[: schema.MAX_DEPTH]:
            type = getattr(type, _CONTAINERS[container]).elem_type if container in _CONTAINERS else type
        type.tensor_type.elem_type = ELEMENT_NUMBERS[element.lower()]
        if sizes is not None:
            type.tensor_type.shape.SetInParent()
        for size in re.findall(r"(?:[^,(]|\([^()]*+\)|\()++", sizes or ""):
            known = {"dim_value": int(size)} if size.isdecimal() else {} if size == "None" else {"dim_param": size}
            type.tensor_type.shape.dim.add(**known)

    def _sections(self, graph: Proto) -> dict[str, list[Proto]]:
        """The lists in the parentheses of a graph or function."""
        found: dict[str, list[Proto]] = {"inputs": [], "outputs": []}
        self.expect("(")
        while not self.accept(")"):
            key = self.take()
            self.expect("=")
            if key == "name":
                graph.name = self._rest_of_line().removesuffix(",")
            elif key == "attributes" and hasattr(graph, "attribute_proto"):
                self.expect("{")
                self.items(lambda: self._parameter(graph), "}")
            else:
                self.expect("(")
                holder = graph if key == "initializers" and hasattr(graph, "initializer") else None
                found[key] = self.items(lambda: self._value(holder), ")")  # noqa: B023
            self.accept(",")
        return found

    def _parameter(self, function: Proto) -> None:
        name = self.take()
        self.expect(":")
        self.take()
        if self.accept("=") and not self.accept("None"):
            self._attribute_value(function.attribute_proto.add(name=name))
        else:
            function.attribute.append(name)

    def _graph(self, graph: Proto) -> None:
        graph.source.line = self.line()
        self.expect("graph")
        sections = self._sections(graph)
        graph.input.extend(sections["inputs"])
        graph.output.extend(sections["outputs"])
        self._body(graph)

    def _function(self, function: Proto) -> None:
        self._header(function)
        function.source.line = self.line()
        self.expect("def")
        function.domain, function.name, function.overload = self._operator()
        sections = self._sections(function)
        function.input.extend(info.name for info in sections["inputs"])
        function.output.extend(info.name for info in sections["outputs"])
        function.value_info.extend(info for info in sections["inputs"] if info.HasField("type"))
        self._body(function)

    def _operator(self) -> tuple[str, ...]:
        if not (found := _OPERATOR.match(self.text, self.start)):
            raise self.unexpected("an operator such as `::Add`")
        self.seek(found.end())
        return found.groups("")

    def _body(self, graph: Proto) -> None:
        self.expect("{")
        while self.token.isdecimal():
            self._node(graph)
        graph.source.closing_line = self.line()
        self.expect("return")
        self.items(self._value, "}")

    def _node(self, graph: Proto) -> None:
        self.take()
        self.expect("|")
        node, name = graph.node.add(), self._rest_of_line().removeprefix("#").strip()
        if not name.startswith(":anonymous_node"):
            node.name = name
        node.source.line = self.line()
        while not (self.accept("⬅\ufe0f") or self.accept("⬅")):
            node.output.append((info := self._value()).name)
            if info.HasField("type"):
                graph.value_info.append(info)
            self.accept(",")
        node.domain, node.op_type, node.overload = self._operator()
        self.expect("(")
        node.input.extend(info.name for info in self.items(self._value, ")"))
        if self.accept("{"):
            self.items(lambda: self._attribute(node.attribute.add()), "}")

    def _attribute(self, attribute: Proto) -> None:
        attribute.name = self.take()
        self.expect("=")
        self._attribute_value(attribute)

    def _attribute_value(self, attribute: Proto) -> None:
        if self.accept("@"):
            attribute.ref_attr_name = self.take()
        elif self.token == "graph":
            attribute.type = ATTRIBUTE_TYPES["graph"]
            self.nested(lambda: self._graph(attribute.g))
        elif (found := _TENSOR.match(self.text, self.start)) and found[1]:
            attribute.type, tensor = ATTRIBUTE_TYPES["tensor"], attribute.t
            tensor.data_type = ELEMENT_NUMBERS.get(found[1].lower(), 0)
            tensor.dims.extend(map(int, filter(None, found[2].split(","))))
            self.seek(found.end())
            _fill_tensor(tensor, found[0] + self._skip_brackets())
        else:
            value = self._literal()
            is_list = isinstance(value, list | tuple)
            items = [item.encode() if isinstance(item, str) else item for item in (value if is_list else [value])]
            kinds = set(map(type, items))
            kind = "string" if bytes in kinds else "float" if float in kinds else "int"
            attribute.type = ATTRIBUTE_TYPES[kind + "s" * is_list]
            field = ATTRIBUTE_KINDS[attribute.type][1]
            attribute.MergeFrom(schema.new("Attribute", **{field: items if is_list else items[0]}))


def _fill_tensor(tensor: Proto, printed: str) -> None:
    """Give the tensor the elements in its printed form, or mark them as absent."""
    element, head = tensors.element_of(tensor.data_type), _TENSOR.match(printed)
    if head and (array := _ARRAY.match(printed, head.end())):
        words = re.findall(r"[-+\w.]+", array[1].replace("True", "1").replace("False", "0"))
        with suppress(ValueError, OverflowError):
            values = [int(word) if word.lstrip("-").isdecimal() else float(word) for word in words]
            if len(values) == prod(tensor.dims):
                getattr(tensor, element.field).extend([tensors.as_stored(element.name, value) for value in values])
                return
    tensor.key = weights.ABSENT


def parse_model(text: str, file: str, first_line: int) -> Proto:
    parser = _Parser(text, file, first_line)
    return parser.checked(parser.model)
