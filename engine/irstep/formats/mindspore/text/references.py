"""Finds the value that each operand's spelling names."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from irstep.errors import InputError
from irstep.formats.mindspore.text.failure import reports_failure
from irstep.formats.mindspore.text.headers import bare_name, split_parameter
from irstep.formats.mindspore.text.syntax import debug_name, known, one_line
from irstep.formats.mindspore.text.types import MONADS, stable
from irstep.formats.scanning import Regex
from irstep.ir import Block, Kind, Module, Operation, Problem, Value
from irstep.ir.snippets import SnippetBuilder, is_snippet

FREE_VARIABLE = Regex(r"\$\(@?(.+):([^:]+)\)")
REFERENCE = Regex(r"%\d+$|%para\d*(?:_|$)|\$\(|@\S")
MENTION = Regex(r"@[^,()\s\[\]{}]+")


class GraphScope:
    """A graph being read."""

    def __init__(self, op: Operation, block: Block) -> None:
        self.op = op
        self.block = block
        self.calls: list[Operation] = []
        self.names: dict[str, Value] = {}
        """The values that this graph has named up to the current line."""

    @cached_property
    def by_debug_name(self) -> dict[str | None, list[Value]]:
        found: dict[str | None, list[Value]] = defaultdict(list)
        for op in self.calls:
            found[debug_name(op.text)] += op.results
        return found

    @cached_property
    def by_bare_name(self) -> dict[str, Value]:
        return {bare_name(parameter.name): parameter for parameter in reversed(self.block.arguments)}


class NameResolver:
    """Resolves names against everything that the file defines."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.snippet = SnippetBuilder(module)
        self.lacks_graphs = False
        """The preamble counts more graphs than the file holds."""
        self.unmarked_free_variables = False
        """MindSpore 1.0 writes a node of another graph by its plain name, without `$(graph:…)`."""
        self._graphs: dict[str, list[GraphScope]] = defaultdict(list)
        self._numbered: dict[str, Value] = {}
        self._elsewhere: dict[str, list[Value]] = defaultdict(list)
        self._literals: dict[tuple[str, str | None], Value] = {}
        self._unresolved: dict[tuple[GraphScope, str, str | None], tuple[Value, str]] = {}
        """Each ambiguous reference, with the warning about it."""

    def add(self, graph: GraphScope) -> None:
        """Register a graph whose calls have all been read."""
        name = graph.op.result.name
        if self._graphs[name] and not reports_failure(self.module.root.text):
            self.warn(graph.op, f"{name} is defined twice")
        self._graphs[name].append(graph)
        for parameter in graph.block.arguments:
            number, _ = split_parameter(parameter.name) or ("", "")
            if number:
                self._numbered[number] = parameter
            else:
                self._elsewhere[parameter.name].append(parameter)
        if self.unmarked_free_variables:
            for op in graph.calls:
                for result in op.results:
                    self._elsewhere[result.name].append(result)

    def literal(self, token: str, type: str | None) -> Value:
        """Equal constants are one value, unless the text leaves part of them out."""
        name = one_line(token)
        type = MONADS[name] if name in MONADS and not (type or "").startswith("<String") else known(type)
        value = self._literals.get((name, type))
        if value is None:
            value = Value(self.module, name, type, Kind.LITERAL)
            if "..." not in name:
                self._literals[name, type] = value
        return value

    def mentioned(self, constant: str) -> list[Value]:
        """The graphs inside a constant, such as a tuple of branches."""
        return [graph.op.result for name in MENTION.findall(constant) for graph in self._graphs.get(name, ())]

    def resolve(self, token: str, type: str | None, user: Operation, graph: GraphScope) -> Value:
        """The value of a reference that is not in `graph.names`. All graphs have been added."""
        if (graph, token, type) not in self._unresolved:
            found = self._fitting(token, user, graph)
            if len(found) == 1 and not token[1:].isdecimal():
                return found[0]
            if not found and self._is_external(token, graph):
                return self.snippet.external(token, known(type))
            if not found:
                self._refuse_damage(token, user)
            value = Value(self.module, token, known(type), Kind.UNRESOLVED)
            value.candidates = _of_type(found, value.type)
            self._unresolved[graph, token, type] = value, _why_unresolved(value, len(found))
        value, warning = self._unresolved[graph, token, type]
        self.warn(user, warning)
        return value

    def _is_external(self, token: str, graph: GraphScope) -> bool:
        """Whether a name that the text does not define may be defined in the lines that it leaves out."""
        if token[1:].isdecimal():
            return graph.block.id in self.module.incomplete_blocks and token not in graph.names
        return is_snippet(self.module)

    def _refuse_damage(self, token: str, user: Operation) -> None:
        """Raise `InputError` for a missing call of the same graph, or a missing graph that the preamble counts.

        The compiler does leave other nodes out of its dumps.
        """
        free = FREE_VARIABLE.fullmatch(token)
        graph = "@" + free[1] if free else token
        if token[1:].isdecimal() and not self.unmarked_free_variables:
            raise InputError(self.module.file, user.line, f"{token} is not defined before this call")
        if graph.startswith("@") and graph not in self._graphs and self.lacks_graphs:
            raise InputError(self.module.file, user.line, f"the file is cut off: it lacks the graph {graph[:120]}")

    def _fitting(self, token: str, user: Operation, graph: GraphScope) -> Sequence[Value]:
        if token.startswith("@"):
            return [named.op.result for named in self._graphs.get(token, ())]
        if token.startswith("%"):
            found = self._parameters(token, [graph])
            elsewhere = self._elsewhere.get(token, ())
            return found or [value for value in elsewhere if value is not graph.names.get(token)]
        free = FREE_VARIABLE.fullmatch(token)
        if free is None:
            raise InputError(self.module.file, user.line, f"cannot read the free variable {token[:80]}")
        owners = self._graphs.get("@" + free[1], [])
        blocks = [owner.block for owner in owners]
        parameters = [value for value in self._parameters(free[2], owners) if value.owner in blocks]
        return parameters or [value for owner in owners for value in owner.by_debug_name.get(free[2], ())]

    def _parameters(self, spelling: str, owners: Sequence[GraphScope]) -> list[Value]:
        parts = split_parameter(spelling)
        if parts is None:
            return []
        number, name = parts
        exact = [owner.names[key] for owner in owners if (key := "%" + spelling.lstrip("%")) in owner.names]
        if not exact and number:  # a use may spell the name differently
            return [self._numbered[number]] if number in self._numbered else []
        return exact or [owner.by_bare_name[name] for owner in owners if name in owner.by_bare_name]

    def warn(self, op: Operation, message: str) -> None:
        self.module.problems.append(Problem(op.line, message, "warning", op.id))


def _of_type(same_named: Sequence[Value], type: str | None) -> Sequence[Value]:
    """The candidates whose type fits the one on the user's type line; all of them if none does."""
    fitting = [
        value for value in same_named if type is None or value.type is None or stable(value.type) == stable(type)
    ]
    return fitting or same_named


def _why_unresolved(reference: Value, same_named: int) -> str:
    token, fits = reference.name, len(reference.candidates)
    if token[1:].isdecimal():
        return f"{token} is a call of another graph, and the text does not say which"
    if not fits:
        return f"{token} names nothing in this file"
    return f"{token} fits {same_named} nodes" + f" by name, and {fits} of them by type" * (fits < same_named)
