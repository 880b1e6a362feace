"""Puts the current names and types into calls, graph headers and the preamble, and writes new calls."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice

from irstep.formats.mindspore.index import entry_graph, shares_debug_name
from irstep.formats.mindspore.text import headers, syntax
from irstep.formats.mindspore.text.headers import bare_name, split_parameter
from irstep.formats.mindspore.text.references import FREE_VARIABLE
from irstep.formats.mindspore.text.syntax import Statement, known, split_types
from irstep.formats.mindspore.text.types import tuple_of
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Block, Kind, Module, Operation, Value
from irstep.textutil import end_of_line

_FIXED_TYPES = {"Partial": "<Func, NoShape>"}


def fill_call(op: Operation) -> str:
    written = syntax.parse(op.text)
    current = current_statement(op, written)
    return op.text if current == written else current.text()


def current_statement(op: Operation, written: Statement, most: int | None = None) -> Statement:
    """The call with its current operands; with `most`, only that many of them."""
    tokens = written.tokens()
    kept = tokens if len(tokens) == len(op.operands) else [None] * len(op.operands)
    spelled = [_respell(token, value, op) for token, value in zip(kept, op.operands[:most], strict=False)]
    result = op.results[0] if op.results else None
    return Statement(
        written.indent,
        result.name if result else None,
        _debug_name(op, written.debug_name),
        _callee(op, written.callee),
        written.operands if spelled == tokens else ", ".join(spelled),
        written.attributes,
        written.types and _type_line(op, written.types, tokens, spelled),
        written.comments,
    )


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    """The text of a new call. Also links the op to the graphs in its constants, and infers the type of a tuple."""
    model = syntax.parse(like.text) if like is not None and not like.regions else None
    if op.name == "Return":
        op.results = []
    for result in op.results:
        result.type = tuple_of(op.operands) if op.name == "MakeTuple" else _FIXED_TYPES.get(op.name, result.type)
    constants = [value for value in op.operands if value.kind is Kind.LITERAL]
    op.links = [*op.links, *(symbol for constant in constants for symbol in constant.candidates)] or ()
    listed = ", ".join(f"{name}: {value}" for name, value in attributes.items())
    comments = model.comments.splitlines(keepends=True) if model else []
    return Statement(
        "  ",
        op.results[0].name if op.results else None,
        f"new_{op.label.lstrip('%')}",
        _callee(op, model.callee if model and like and like.name == op.name else op.name),
        ", ".join(spell(value, op) for value in op.operands),
        f" primitive_attrs: {{{listed}}}" if listed else "",
        _join_types([value.type for value in op.operands], op),
        "".join(line for line in comments if line[0] in " \t" and "#" in line[:8] and "# SideEffect" not in line),
    ).text()


def spell(value: Value, user: Operation) -> str:
    """How the user's graph refers to the value."""
    owner = value.owner
    if value.kind is Kind.RESULT and isinstance(owner, Operation) and owner.block is not user.block:
        return f"$({_graph_name(owner.block)}:{_debug_name(owner, syntax.debug_name(owner.text))})"
    if value.kind is Kind.ARGUMENT and isinstance(owner, Block) and owner is not user.block:
        return f"$({_graph_name(owner)}:{value.name.removeprefix('%')})"
    return value.name


def _respell(token: str | None, value: Value, user: Operation) -> str:
    """The token as written, while it still names the value."""
    if token is not None and value.kind is Kind.ARGUMENT:
        free = FREE_VARIABLE.fullmatch(token) if token.startswith("$") else None
        assert isinstance(value.owner, Block)
        if free is None or "@" + free[1] == _graph_name(value.owner):
            written = split_parameter(free[2] if free else token if token.startswith("%") else "")
            actual = split_parameter(value.name)
            if written and actual and (written[0] == actual[0] if written[0] else written[1] == actual[1]):
                return token
    spelling = spell(value, user)
    return token if token is not None and spelling in (syntax.one_line(token), token.replace("$(", "$(@")) else spelling


def _debug_name(op: Operation, written: str | None) -> str | None:
    """The debug name to print for a call.

    Other graphs refer to a call by its debug name. Once a rewrite makes one do so, that name must be unique.
    """
    if not op.results or all(user.block is op.block for user, _ in op.result.use_set):
        return written
    if written and (op.module.ambiguous_references(op.result) or not shares_debug_name(op)):
        return written
    return f"{written or 'node'}_at_{op.label.lstrip('%')}"


def _callee(op: Operation, written: str) -> str:
    spelling, note = syntax.split_callee(written)
    callee = callee_of(op)
    if callee is None:
        return written if syntax.operator_of(spelling) == op.name else op.name
    if callee.name.startswith("@"):
        return written if spelling == callee.name else f"call {callee.name}"
    if callee.kind is Kind.LITERAL:
        return callee.name
    if callee.owner is op.block and not spelling.startswith("%para"):
        return bare_name(callee.name) + note
    return _respell(spelling, callee, op) + note


def _type_line(op: Operation, written: str, tokens: list[str], spelled: list[str]) -> str:
    listed, result = split_types(written)
    if tokens == spelled and not (op.results and known(result) != op.result.type):
        return written
    types = [value.type for value in op.operands]
    if len(listed) == len(tokens) == len(spelled):
        types = [old if was == now else new for old, new, was, now in zip(listed, types, tokens, spelled, strict=True)]
    return _join_types(types, op)


def _join_types(operands: list[str | None], op: Operation) -> str:
    listed = ", ".join(type or "<null>" for type in operands)
    return f"({listed}) -> ({op.results[0].type or '<null>'})" if op.results else f"({listed})"


def _graph_name(block: Block | None) -> str:
    return block.parent.label if block is not None and block.parent is not None else "@"


def fill_graph(graph: Operation) -> str:
    header = headers.GRAPH.search(graph.text)
    if header is None:
        return graph.text
    before, listed = graph.text[: header.start()], header["parameters"]
    before = before.replace(f"instance: {header['name'][1:]} :", f"instance: {graph.label[1:]} :")
    names = [parameter.name for parameter in _parameters(graph)]
    written = headers.header_parameters(listed)
    if names != written and (written or graph is not entry_graph(graph.module)):
        listed = ", ".join(names)
        types = ", ".join(parameter.type or "<null>" for parameter in _parameters(graph))
        before = headers.PARAMETER_TYPES.sub(lambda _: f"# Parameters: {len(names)}, ({types})", before)
    parent = graph.text[header.end("name") : header.start("parameters")]
    return f"{before}subgraph {graph.label}{parent}{listed}{graph.text[header.end('parameters') :]}"


def fill_preamble(module: Module) -> str:
    text, entry = module.root.text, entry_graph(module)
    if entry is module.root:
        return text
    text = headers.ENTRY.sub(lambda line: line[0].removesuffix(line[1]) + entry.label[1:], text, count=1)
    lines = _lines_of_parameters(text)
    header = headers.GRAPH.search(entry.text)
    totals = _totals(module) if _is_edited(module) else {}
    if lines and not (header and header["parameters"]):
        parameters = _parameters(entry)
        if [line[1] for line in lines] != [parameter.name for parameter in parameters]:
            text = text[: lines[0].start()] + _parameter_lines(lines, parameters) + text[lines[-1].end() :]
            totals["param"] = len(parameters)
    written = headers.totals(text)
    if written.get("cnode", -1) == totals.get("cnode"):
        del totals["node"]
    if written.get("subgraph") == 0:  # a failure report does not count its graphs
        totals.pop("subgraph", None)
    end = end_of_line(text, text.rfind("Total"))  # the parameters that follow may be most of the text
    return headers.TOTAL.sub(lambda total: f"{total[1]}{totals.get(total[2], total[3])}", text[:end]) + text[end:]


@lru_cache(maxsize=2)
def _lines_of_parameters(preamble: str) -> list[re.Match[str]]:
    """Cached, since a model has thousands of parameters, and most passes keep the preamble."""
    return list(headers.TOP_PARAMETER.finditer(preamble))


def _parameters(graph: Operation) -> list[Value]:
    return graph.regions[0].blocks[0].arguments


def _parameter_lines(lines: list[re.Match[str]], parameters: list[Value]) -> str:
    by_name = {line[1]: line[0] for line in lines}
    if len(lines) == len(parameters):
        by_name = {
            new.name: new.name + old[0][len(old[1]) :] for old, new in zip(lines, parameters, strict=True)
        } | by_name
    return "".join(by_name.get(value.name) or f"{value.name}: {value.type or '<null>'}\n" for value in parameters)


def _is_edited(module: Module) -> bool:
    """Whether an op of the text is gone, or a new one has come."""
    return any(type(node) is Operation and node.alive == (node.line == 0) for node in islice(module.nodes, 1, None))


def _totals(module: Module) -> dict[str, int | str]:
    """The counts for the preamble.

    The compiler's nodes include constants and primitives, and the text does not say which equal ones are shared.
    """
    calls = sum(1 for graph in module.body for _ in graph.regions[0].blocks[0])
    return {"subgraph": len(list(module.body)), "cnode": calls, "node": "unknown"}
