"""Prints a module in ONNX's text syntax. A piece of a text file is kept for as long as its names are.

The text of a binary file is only for reading: it has a line for each initializer, no weights, and a comment
with each node's types and name.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import blake2s
from typing import TypeAlias

from irstep.formats.onnx import schema, spelling, weights
from irstep.formats.onnx.messages import graph_inputs, import_domains, model_header, typed_results
from irstep.formats.onnx.naming import ModelNames
from irstep.formats.onnx.payloads import (
    FUNCTION,
    GRAPH,
    INITIALIZER,
    OUTPUT,
    as_written,
    header_of,
    message,
    outputs_of,
    parts,
)
from irstep.formats.onnx.schema import Proto
from irstep.formats.onnx.spelling import name as spelled
from irstep.ir import Block, Module, Operation, Region, Value
from irstep.ir.printer import print_op

Piece: TypeAlias = Operation | Block | Region

_INDENT = "   "
_COMMENT_LINES = re.compile(r"(?:[ \t]*+(?:#[^\n]*+)?\n)*+")


def keep_written(written: Mapping[Piece, str]) -> None:
    """Store each node's piece of the file in its text."""
    for node, piece in written.items():
        node.text = as_written(node.text, piece, "" if isinstance(node, Region) else checksum(_printed(node)))


def checksum(text: str) -> str:
    return blake2s(text.encode(errors="replace"), digest_size=8).hexdigest()


def fill(node: Piece) -> str:
    written, expected, _ = parts(node.text)
    if isinstance(node, Block) and node.parent and node.parent.block is None:
        return ""
    if isinstance(node, Region):
        owner = node.owner
        is_kept = owner is not None and (owner.block is None or parts(owner.text)[1] == checksum(_printed(owner)))
        return written if is_kept else _printed(node)
    printed = _printed(node)
    if expected and expected == checksum(printed):
        return written
    comments = _COMMENT_LINES.match(written)
    return (comments[0] if comments else "") + printed


def _printed(node: Piece) -> str:
    if isinstance(node, Region):
        owner = node.owner
        if owner is None or owner.block is None or owner.name in (GRAPH, FUNCTION) or node not in owner.regions:
            return ""
        pieces = _attribute_pieces(owner.text)
        index = min(owner.regions.index(node) + 1, len(pieces) - 1)
        return pieces[index] + (_ending(owner) if node is owner.regions[-1] else "")
    if isinstance(node, Block):
        owner = node.parent
        return "" if owner is None or owner.block is None or owner.name in (GRAPH, FUNCTION) else _signature(node)
    if node is node.module.root:
        return _fields(model_header(node.module))
    if node.name in (GRAPH, FUNCTION):
        return _function_header(node) + _signature(node.blocks[0]) if node.blocks else ""
    indent = _INDENT * (sum(1 for _ in node.ancestors()) - 1)
    if node.name == OUTPUT:
        return _closing(node, indent)
    if node.name == INITIALIZER:
        return f"{indent}{line_of(node)}\n" if node.module.data else ""
    return indent + line_of(node, with_name=not node.module.data) + ("" if node.regions else _ending(node))


def _ending(op: Operation) -> str:
    if not op.module.data:
        return "\n"
    types = [value.type or "?" for value in op.results if op.name != "Constant"]
    name = " ".join(message(op.text).name.split())
    comment = " ".join(filter(None, [", ".join(types) if set(types) - {"?"} else "", name and f"[{name}]"]))
    return f"  # {comment}\n" if comment else "\n"


def line_of(op: Operation, with_name: bool = True) -> str:
    """An initializer, or a node up to its first subgraph."""
    names, node = ModelNames(op.module), message(op.text)
    if op.name == INITIALIZER:
        value = node.attribute[0]
        data = spelling.tensor_data(value.t) if value.HasField("t") else spelling.attribute_value(value)
        return _declaration(op.result.type, names.of(op.result)) + f" = {data}"
    label = f"[{spelled(node.name)}] " if node.name and with_name else ""
    results, operands = (", ".join(spelled(names.of(value)) for value in side) for side in (op.results, op.operands))
    operator = ".".join(map(spelled, [*filter(None, node.domain.split(".")), node.op_type]))
    start = f"{label}{results} = {operator}" + (f":{spelled(node.overload)}" if node.overload else "")
    attributes = _attribute_pieces(op.text)[0]
    return f"{start} ({operands}){attributes}" if op.regions else f"{start}{attributes} ({operands})"


@lru_cache(maxsize=4096)
def _attribute_pieces(text: str) -> tuple[str, ...]:
    """The list of a node's attributes, cut at each subgraph."""
    pieces = [" <"]
    for index, attribute in enumerate(message(text).attribute):
        graphs, is_list = schema.subgraphs(attribute), bool(attribute.graphs)
        pieces[-1] += ", " * bool(index) + (spelling.attribute_head(attribute) if graphs else "") + "[" * is_list
        pieces += [", "] * (len(graphs) - 1) + ["]" * is_list] * bool(graphs)
        pieces[-1] += "" if graphs else spelling.attribute(attribute)
    return ("",) if pieces == [" <"] else (*pieces[:-1], pieces[-1] + ">")


def _declaration(type: str | None, name: str) -> str:
    return f"{type} {spelled(name)}" if type else spelled(name)


def _signature(block: Block) -> str:
    assert block.parent is not None
    module, header, is_function = block.parent.module, header_of(block), block.parent.name == FUNCTION
    names = ModelNames(module)

    def declared(value: Value) -> str:
        op = value.op
        has_data = op is not None and op.name == INITIALIZER and not module.data and not _is_absent(op)
        return line_of(op) if op and has_data else _declaration(value.type, names.of(value))

    inputs = block.arguments if is_function else graph_inputs(block)
    returned = names.returned(block, outputs_of(block))
    saved = (
        [spelling.type_text(info.type) for info in message(block.last.text).output] if block.last and returned else []
    )
    outputs = (
        _declaration(saved[index] if index < len(saved) else value.type, name)
        for index, (name, value) in enumerate(returned)
    )
    parameters = (
        [*map(spelled, header.attribute), *map(spelling.attribute, header.attribute_proto)] if is_function else []
    )
    text = spelled(header.name) + f" <{', '.join(parameters)}>" * bool(parameters)
    text += f" ({', '.join(map(declared, inputs))}) => ({', '.join(outputs)})"
    if not module.data:
        shown = {
            *inputs,
            *(
                value
                for name, value in returned
                if name == names.of(value) and value.op and value.op.name != INITIALIZER
            ),
        }
        others = [*(op.result for op in block if op.name == INITIALIZER), *typed_results(block)]
        if listed := [declared(value) for value in others if value not in shown and names.of(value)]:
            text += f"\n{_INDENT}<" + f",\n{_INDENT} ".join(listed) + ">"
    return text + " {\n"


def _is_absent(initializer: Operation) -> bool:
    return bool(message(initializer.text).attribute[0].t.key == weights.ABSENT)


def _closing(end: Operation, indent: str) -> str:
    names = ModelNames(end.module)
    returned = dict(names.returned(end.block, end.operands)) if end.block else {}
    copies = (
        f"{indent}{spelled(name)} = Identity ({spelled(names.of(value))})\n"
        for name, value in returned.items()
        if name != names.of(value)
    )
    return "".join(copies) + indent.removeprefix(_INDENT) + "}" + "\n" * (indent == _INDENT)


def _function_header(op: Operation) -> str:
    if op.name != FUNCTION:
        return ""
    header = schema.copy(message(op.text))
    import_domains(header, op)
    return _fields(header)


def header_fields(header: Proto) -> dict[str, str]:
    """The fields of a model or function as text, apart from its graph."""
    keys = ("ir_version", "domain", "overload", "producer_name", "producer_version", "model_version", "doc_string")
    values = {key: getattr(header, key, None) for key in keys}
    found = {
        key: spelling.quoted(value) if isinstance(value, str) else str(value) for key, value in values.items() if value
    }
    found["opset_import"] = _listed(f"{spelling.quoted(each.domain)} : {each.version}" for each in header.opset_import)
    if entries := getattr(header, "metadata_props", None):
        found["metadata_props"] = spelling.entries(entries)
    return found


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _fields(header: Proto) -> str:
    return "<" + ", ".join(f"{key}: {value}" for key, value in header_fields(header).items()) + ">\n"


def module_text(module: Module) -> str:
    """The whole module. A text in onnx_ir's syntax is only kept while nothing in it has changed."""
    printed = print_op(module.root)
    written, expected, _ = parts(module.body.text)
    return written if written and expected == checksum(printed) else printed
