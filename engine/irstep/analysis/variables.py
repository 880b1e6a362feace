"""The variables that a function, a loop, a region or a fused group uses without defining."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from irstep.ir import Kind, Module, Operation, Value

ScopeKind: TypeAlias = Literal["function", "parallel", "loop", "region"]

_PARALLEL_WORDS = frozenset({"parallel", "forall"})
_LOOP_WORDS = frozenset({"for", "poly_for", "while"})


class Scope(NamedTuple):
    """A function, op with regions or fused group, with the names that it uses without defining."""

    kind: ScopeKind
    name: str
    line: int
    undefined: list[str]
    """In the order of their first use."""
    op: Operation
    """The op that holds the scope; for a fused group, its first member."""


class Capture(NamedTuple):
    """A value that some ops use and do not define."""

    name: str
    """As its user spells it."""
    value: Value
    definition: Operation | Value | None
    """The op that defines it, or the argument that it is; None if the text has neither."""


class VariableError(NamedTuple):
    """An invalid use or definition of a variable."""

    line: int
    variable: str
    message: str
    op: Operation


class Variables:
    """How ops use variables. This class follows values; a format whose ops share names supplies a subclass."""

    def used_by(self, op: Operation) -> Iterable[tuple[str, Value]]:
        """The variables that the op itself uses, each with the name that the op gives it."""
        return ((value.name, value) for value in op.inputs if value.kind not in (Kind.LITERAL, Kind.SYMBOL))

    def undefined(self, module: Module) -> dict[Operation, list[str]]:
        """For each op with regions, the names that it uses without defining, found in one walk."""
        captured: dict[Operation, dict[Value, None]] = {module.root: {}}
        around = {module.root: None}
        for op in module.ops():
            while next(reversed(around)) is not op.parent:
                around.popitem()
            for _, value in self.used_by(op):
                home = value.owner.parent if value.owner else module.root
                while home is not None and home not in around:
                    home = home.parent
                for scope in reversed(around):
                    if scope is home or value in captured[scope]:
                        break
                    captured[scope][value] = None
            if op.regions:
                around[op], captured[op] = None, {}
        return {op: [value.name for value in values] for op, values in captured.items()}

    def errors(self, module: Module) -> list[VariableError]:
        """Each use that nothing defines."""
        return [
            VariableError(op.line, value.name, f"{value.name} is not defined before this use", op)
            for op in module.ops()
            for value in dict.fromkeys(op.operands)
            if value.kind is Kind.UNRESOLVED and not value.candidates
        ]

    def scope_name(self, op: Operation) -> str:
        """What to call an op with regions that is not a function."""
        return op.name


def scopes(module: Module) -> list[Scope]:
    """Every function, op with regions and fused group, in the order of the text."""
    variables = _variables(module)
    undefined = variables.undefined(module)
    found = []
    groups = set(module.groups)
    for op in module.ops():
        if op.group in groups:
            groups.remove(op.group)
            members = sorted(module.groups[op.group], key=Operation.position)
            found.append(Scope("region", f"group of {op.label}", op.line, [c.name for c in captures(members)], op))
        if op.regions and (op.meaning.function or not module.format.semantics.is_module(op)):
            name = op.label.lstrip("%@") if op.meaning.function else variables.scope_name(op)
            found.append(Scope(_kind(op), name, op.line, undefined[op], op))
    return found


def errors(module: Module) -> list[VariableError]:
    return _variables(module).errors(module)


def captures(ops: Iterable[Operation]) -> list[Capture]:
    """What the ops use, themselves or in their regions, and do not define. The cost follows their size.

    A single SSA op with regions captures only what its regions read, since its own operands are not captures.
    """
    tops = list(ops)
    inside = dict.fromkeys(inner for op in tops for inner in op.walk())
    users = list(inside)
    if len(tops) == 1 and tops[0].regions and tops[0].module.format.has_values:
        del users[0]
    found: dict[Value | str, Capture] = {}
    for user in users:
        by_name = not user.module.format.has_values
        for name, value in _variables(user.module).used_by(user):
            holder = value.maker
            # Where ops share names, a function's own arguments count as captured too.
            if holder not in inside or (by_name and holder is not None and holder.meaning.function):
                definition = value if value.kind is Kind.ARGUMENT else value.op
                found.setdefault(name if by_name else value, Capture(name, value, definition))
    return list(found.values())


def _variables(module: Module) -> Variables:
    return (module.format.variables or Variables)()


def _kind(op: Operation) -> ScopeKind:
    words = op.name.replace(".", " ").split()
    if op.meaning.function:
        return "function"
    if not _PARALLEL_WORDS.isdisjoint(words):
        return "parallel"
    return "region" if _LOOP_WORDS.isdisjoint(words) else "loop"
