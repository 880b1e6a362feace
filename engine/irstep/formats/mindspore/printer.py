"""Puts the current names and types into the text of a call, and writes the text of new calls."""

from collections.abc import Mapping

from irstep.formats.mindspore import syntax
from irstep.formats.mindspore.headers import bare_name, split_parameter
from irstep.formats.mindspore.index import has_namesake
from irstep.formats.mindspore.references import FREE_VARIABLE
from irstep.formats.mindspore.syntax import Statement, known, split_types
from irstep.formats.mindspore.types import tuple_of
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Block, Kind, Operation, Value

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
    """Other graphs refer to a call by its debug name. Once a rewrite makes one do so, that name must be unique."""
    if not op.results or all(user.block is op.block for user, _ in op.result.use_set):
        return written
    if written and (op.module.open_references(op.result) or not has_namesake(op)):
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
