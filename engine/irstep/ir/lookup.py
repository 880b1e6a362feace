"""Finds the node that a user names."""

from irstep.errors import InputError
from irstep.ir.module import Module
from irstep.ir.nodes import Operation, Value


class UnknownNodeError(InputError):
    """No node has the name that a user gave."""


def find_node(module: Module, spelling: str) -> Operation | Value:
    """The op or argument called `%12` or `graph:%12`, or the op at line `:57`."""
    graph, _, name = spelling.rpartition(":")
    if spelling.startswith(":") and name.isdecimal():
        return _at_line(module, int(name))
    found = _named(module, spelling)
    if graph and not found:
        found = [(node, op) for node, op in _named(module, name) if _bare(_graph(node, op).label) == _bare(graph)]
    if not found:
        raise UnknownNodeError(module.file, 1, f"no node is called {spelling}; give a name from the text, or :LINE")
    if len(found) > 1:
        choices = ", ".join(f"{_bare(_graph(node, op).label)}:{name} (:{op.line})" for node, op in found[:4])
        cause = f"{len(found)} nodes are called {spelling}; say which by graph or line: {choices}"
        raise InputError(module.file, found[0][1].line, cause)
    return found[0][0]


def _named(module: Module, name: str) -> list[tuple[Operation | Value, Operation]]:
    """Each node of that name, with the op whose text defines it."""
    wanted = _bare(name)
    found: list[tuple[Operation | Value, Operation]] = []
    for op in module.root.walk():
        if op.results and any(wanted in (_bare(r.name), _bare(r.name.partition("#")[0])) for r in op.results):
            found.append((op, op))
        for block in op.blocks if op.regions else ():
            found += [(argument, op) for argument in block.arguments if _bare(argument.name) == wanted]
    return found


def _at_line(module: Module, line: int) -> Operation:
    around = [op for op in module.ops() if op.line and op.line <= line < op.line + max(op.text.count("\n"), 1)]
    if not around:
        raise InputError(module.file, line, "no op is at this line")
    return max(around, key=lambda op: (op.line, bool(op.text)))


def _graph(node: Operation | Value, op: Operation) -> Operation:
    return op if node is not op and op.meaning.function else op.function


def _bare(name: str) -> str:
    return name.lstrip("%@")
