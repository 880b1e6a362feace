"""Finds the node that a user names."""

from pathlib import PurePath
from typing import TypeAlias

from irstep.errors import InputError
from irstep.ir.module import Module
from irstep.ir.nodes import Operation, Value
from irstep.textutil import joined

_Found: TypeAlias = list[tuple[Operation | Value, Operation]]
"""Nodes, each with the op whose text defines it."""

_CHOICES_LISTED = 4


class NodeLookupError(InputError):
    """What a user gave names no node, or several."""


class UnknownNodeError(NodeLookupError):
    """No node has the name that a user gave."""

    def __init__(self, file: str, spelling: str) -> None:
        super().__init__(file, 1, f"no node is called {spelling}")
        self.spelling = spelling


def find_node(module: Module, spelling: str) -> Operation | Value:
    """The op or argument called `%12` or `graph:%12`, or the op at line `:57`.

    Failing that, the only op with an operator, such as `arith.addf`, or from a source line, such as `model.py:12`.
    Of several such ops, `arith.addf#2` or `model.py:12#2` is the second in the text.
    """
    found, is_source_line = _fitting(module, spelling)
    if not found and spelling.startswith(":") and spelling[1:].isdecimal():
        raise NodeLookupError(module.file, int(spelling[1:]), f"no op is at line {int(spelling[1:])} of the IR")
    if not found:
        raise UnknownNodeError(module.file, spelling)
    if len(found) > 1:
        choices = ", ".join(_choice(node, op, spelling) for node, op in found[:_CHOICES_LISTED])
        choices += f" and {len(found) - _CHOICES_LISTED:,} more" * (len(found) > _CHOICES_LISTED)
        if is_source_line and len(found) > _CHOICES_LISTED:
            choices += f", up to {spelling}#{len(found)}"
        verb = "come from" if is_source_line else "are called"
        cause = f"{len(found)} nodes {verb} {spelling}; say which: {choices}"
        raise NodeLookupError(module.file, found[0][1].line, cause)
    return found[0][0]


def _fitting(module: Module, spelling: str) -> tuple[_Found, bool]:
    """The nodes that a spelling fits, and whether it is a line of the user's source."""
    graph, _, name = spelling.rpartition(":")
    if spelling.startswith(":") and name.isdecimal():
        return _at_line(module, int(name)), False
    found = _named(module, spelling)
    if graph and not found:
        found = [(node, op) for node, op in _named(module, name) if _bare(_graph(node, op).label) == _bare(graph)]
    if found:
        return found, False
    kind, _, number = spelling.rpartition("#")
    if kind and number.isdecimal():
        return [(op, op) for op in _of_kind(module, kind)[int(number) - 1 : int(number)]], False
    return [(op, op) for op in _of_kind(module, spelling)], True


def _of_kind(module: Module, spelling: str) -> list[Operation]:
    """The ops with an operator, or else from a source line."""
    file, _, line = spelling.rpartition(":")
    found = [op for op in module.ops() if op.name == spelling]
    if found or not (file and line.isdecimal()):
        return found
    return [op for op in module.ops() if comes_from(op, file, int(line))]


def comes_from(op: Operation, file: str, line: int) -> bool:
    """Whether the op's location has a line of the user's program. Either path may lack its first folders."""
    paths = (PurePath(place.file).parts for place in op.module.format.location(op) if place.line == line)
    return any(all(map(str.__eq__, path[::-1], PurePath(file).parts[::-1])) for path in paths if path)


def ways_to_name(module: Module, spelling: str) -> str:
    """Sentences that say what `find_node` accepts in place of an unknown name, with examples from the module."""
    from difflib import get_close_matches

    format, ops = module.format, [op for op in module.ops() if not op.meaning.function]
    example = next((op for op in ops if op.operands and op.results), next(iter(ops), module.root))
    ways = [f"a name from the IR ({example.label})"] * bool(example.results)
    ways += [f"an operator ({example.name})", "a line of the IR (:LINE)"]
    place = next((place for op in (example, *ops) for place in format.location(op)), None)
    if place:
        ways.insert(0, f"a line of your source ({PurePath(place.file).name}:{place.line})")
    text = f"Give {joined(ways, 'or')}."
    if not place and (switch := format.diagnostics.locations_switch):
        text += f" If the IR is printed with {switch}, a line of your source works too (FILE:LINE)."
    name, names = spelling.rpartition(":")[2], {_bare(one): one for op in ops for one in (op.name, op.label)}
    near = get_close_matches(_bare(name), names) if not _bare(name).isdecimal() else []
    return text + f" Similar names: {', '.join(names[one] for one in near)}." * bool(near)


def _choice(node: Operation | Value, op: Operation, spelling: str) -> str:
    """How to name one of the nodes that a spelling fits. Each way that it gives has been tried."""
    module, graph = op.module, _bare(_graph(node, op).label)
    by_name, by_line = f"{graph}:{node.label}", f":{op.line}"
    has_line = _at_line(module, op.line) == [(op, op)]
    if (node is not op or op.results) and _fitting(module, by_name)[0] == [(node, op)]:
        return by_name + f" ({by_line})" * has_line
    if has_line:
        return f"{by_line} (in {graph})"
    if op not in (alike := _of_kind(module, spelling)):
        spelling, alike = op.name, _of_kind(module, op.name)
    return f"{spelling}#{alike.index(op) + 1} (in {graph})" if op in alike else by_name


def _named(module: Module, name: str) -> _Found:
    """Each node of that name, or else of that operator."""
    wanted = _bare(name)
    found: _Found = []
    for op in module.root.walk():
        if op.results and any(wanted in (_bare(r.name), _bare(r.name.partition("#")[0])) for r in op.results):
            found.append((op, op))
        for block in op.blocks if op.regions else ():
            found += [(argument, op) for argument in block.arguments if _bare(argument.name) == wanted]
    return found or [(op, op) for op in module.ops() if op.name == name]


def _at_line(module: Module, line: int) -> _Found:
    around = [op for op in module.ops() if op.line and op.line <= line < op.line + max(op.text.count("\n"), 1)]
    innermost = max(around, key=lambda op: (op.line, bool(op.text)), default=None)
    return [(innermost, innermost)] if innermost else []


def _graph(node: Operation | Value, op: Operation) -> Operation:
    return op if node is not op and op.meaning.function else op.function


def _bare(name: str) -> str:
    return name.lstrip("%@")
