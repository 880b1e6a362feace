"""Writes CINN: the current names in the text that was read, and the text of new statements."""

from collections.abc import Mapping

from irstep.formats.cinn.statements import CALL, FUNCTION, SCHEDULE, Statement, statement_in
from irstep.formats.scanning import Span
from irstep.ir import Kind, Operation, Value
from irstep.ir.printer import indentation
from irstep.textutil import splice

INDENT = "  "


def fill(op: Operation) -> str:
    if op.block is None:
        return op.text
    text, statement = op.text, statement_in(op.text)
    operands = dict(zip(statement.names, op.operands, strict=False))
    if statement.own:
        operands |= dict(zip([statement.own], defined_by(op), strict=False))
    changes = [
        (use.span, value.name.removeprefix("_") if use.is_tensor else value.name)
        for use in statement.uses
        if (value := operands.get(use.name)) and value.name not in (use.name, f"_{use.name}")
    ]
    changes += [(span, value.name) for span, value in zip(statement.defines, defined_by(op), strict=False)]
    symbols = op.results if op.name == FUNCTION else op.links
    if statement.symbol and symbols:
        changes.append((statement.symbol, symbols[0].name))
    return splice(text, changes)


def defined_by(op: Operation) -> list[Value]:
    return op.blocks[0].arguments if op.regions else list(op.results)


def current(op: Operation) -> tuple[str, Statement]:
    """The op's text with the current names, and its parsed form."""
    text = "" if op.block is None else fill(op)
    return text, statement_in(text)


def without_names(op: Operation) -> str:
    """The statement's words, with the numbers of its operands in place of variables."""
    statement = statement_in(op.text)
    numbers = {name: f"${number}" for number, name in enumerate(statement.names)}
    changes: list[tuple[Span, str]] = [(use.span, numbers.get(use.name, "$")) for use in statement.uses]
    changes += [(span, "$") for span in statement.defines]
    if statement.symbol and (op.links or op.name in (FUNCTION, SCHEDULE)):
        changes.append((statement.symbol, "$"))
    return "".join(splice(op.text[: statement.head[1]], changes).split())


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    """The text of a new statement, from its attribute `text`.

    Its variables are its operands, or else those of `like`.
    """
    if "text" in attributes:
        words = attributes["text"]
    elif op.name == CALL and op.links:
        words = f"{op.links[0].name}({', '.join(value.name for value in op.operands)})"
    else:
        raise ValueError('a CINN statement needs the attribute "text", such as {"text": "B[i] = A[i]"}')
    text = f"{indentation(like.text) if like else ''}{words.strip()}\n"
    statement = statement_in(text)
    if statement.braced is not None:
        raise ValueError(f"create makes no statement with a body, such as {statement.operator}")
    known = {value.name: value for value in (*(like.operands if like else ()), *op.operands)}
    op.name = statement.operator
    op.operands = [
        known.get(name) or known.get(f"_{name}") or Value(op.module, name, None, Kind.LITERAL)
        for name in statement.names
    ]
    if len(op.results) != len(statement.defines):
        raise ValueError(f"`{words}` defines {len(statement.defines)} names; give as many types")
    for result, span in zip(op.results, statement.defines, strict=True):
        result.name, result.type = text[slice(*span)], statement.type
    return text
