"""Which variables a piece of CINN uses without defining, by the rules of CINN's `CollectUndefinedVars`.

Only a Let, a loop and `axis.bind` define a name. A Let outlives its block; the others end with theirs.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from irstep.analysis.variables import VariableError
from irstep.formats.cinn.expressions import VariableUse
from irstep.formats.cinn.printer import current
from irstep.formats.cinn.statements import BIND, LET, is_loop
from irstep.ir import Operation


@dataclass
class Resolution:
    """The undefined variables and the errors in a piece of CINN."""

    undefined: dict[Operation, dict[str, None]] = field(default_factory=dict)
    """For each op with a body, the names that it uses without defining, in the order of their first use."""
    free_uses: list[tuple[VariableUse, Operation]] = field(default_factory=list)
    """Each use that has no definition in the whole piece."""
    errors: list[VariableError] = field(default_factory=list)
    """What CINN would stop at. All are listed, where CINN gives up at the first."""


class _Definition(NamedTuple):
    time: int
    op: Operation


class _NameScope(NamedTuple):
    op: Operation
    start: int
    hidden: dict[str, _Definition | None]


def resolve(top: Operation) -> Resolution:
    """Walk the op once, and answer for it and for each op with a body inside it."""
    return _NameWalk().run(top)


class _NameWalk:
    def __init__(self) -> None:
        self._found = Resolution()
        self._defined: dict[str, _Definition] = {}
        self._used: dict[str, Operation] = {}
        self._open: list[_NameScope] = []

    def run(self, top: Operation) -> Resolution:
        for time, op in enumerate(top.walk()):
            while self._open and self._open[-1].op is not op.parent:
                self._leave(self._open.pop())
            if op.regions:
                self._found.undefined[op] = {}
                self._open.append(_NameScope(op, time, {}))
            self._visit(op, time)
        return self._found

    def _visit(self, op: Operation, time: int) -> None:
        text, statement = current(op)
        names = [text[slice(*span)] for span in statement.defines]
        if op.name == LET or is_loop(op):  # before its value or its bounds are visited
            for name in names:
                self._check_definition(name, op, statement.has_value)
                self._define(name, op, time)
        for use in statement.uses:
            self._use(use, op)
        if op.name == BIND:  # lowering substitutes these names, so they may hide others
            for name in names:
                self._define(name, op, time)

    def _check_definition(self, name: str, op: Operation, has_value: bool) -> None:
        messages = [] if has_value else [f"{name} is declared without a value, which CINN's analysis stops at"]
        if name in self._defined:
            messages.append(f"{name} is already defined{_where(self._defined[name].op)}")
        elif name in self._used:
            messages.append(f"{name} is used{_where(self._used[name])} before this definition")
        self._found.errors += [VariableError(op.line, name, message, op) for message in messages]

    def _define(self, name: str, op: Operation, time: int) -> None:
        if op.name != LET and self._open:
            self._open[-1].hidden.setdefault(name, self._defined.get(name))
        self._defined[name] = _Definition(time, op)

    def _use(self, use: VariableUse, op: Operation) -> None:
        definition = self._defined.get(use.name)
        if definition is None:
            self._used.setdefault(use.name, op)
            self._found.free_uses.append((use, op))
        for scope in reversed(self._open):
            names = self._found.undefined[scope.op]
            if (definition and definition.time >= scope.start) or use.name in names:
                break
            names[use.name] = None

    def _leave(self, scope: _NameScope) -> None:
        for name, earlier in scope.hidden.items():
            if is_loop(scope.op):
                self._used.pop(name, None)
            if earlier is None:
                del self._defined[name]
            else:
                self._defined[name] = earlier


def _where(op: Operation) -> str:
    return f" at line {op.line}" if op.line else f" by {op.label}"
