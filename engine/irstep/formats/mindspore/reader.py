"""Reads a dump. Each graph becomes an op with one block, whose result is the graph's name."""

import re
from typing import NoReturn

from irstep.errors import InputError
from irstep.formats.mindspore.text import headers, syntax
from irstep.formats.mindspore.text.failure import FRAME_MARK, diagnostics
from irstep.formats.mindspore.text.references import REFERENCE, GraphScope, NameResolver
from irstep.formats.mindspore.text.syntax import known, split_types
from irstep.formats.mindspore.text.types import MONADS
from irstep.formats.scanning import GAP_LINES, Regex
from irstep.ir import Block, Kind, Module, Operation, Value

_NEXT_HEADER = Regex(r"subgraph @(?<=^subgraph @)", re.MULTILINE)  # a leading `^` is tried at every character
_STRAY_CALL = Regex(r"\n[ \t]++(?:%\d+(?:\(| = )|Return\(%)")
_LOOSE_CALL = Regex(r"^[ \t]*+(?:%\d+(?:\(| = )|Return\(%)", re.MULTILINE)
_GRAPH_TYPE = "<Func, NoShape>"
_LOOSE = "@snippet"
"""The name of the graph that holds calls pasted without one."""
_CLOSING = Regex(r"\}[ \t]*+(?:\n|\Z)(?:[ \t]*+\n|#(?! In file| Parameters)[^\n]*+\n)*+")
_NO_CLOSING = Regex(r"\Z|subgraph ")
_ASIDE = Regex(r"[ \t]*+(?:#[^\n]*+)?\n")


def read(module: Module, text: str, first_line: int) -> None:
    """Read a whole dump, some of its graphs, or loose calls."""
    if "\nsubgraph " not in text and " subgraph @" in text:  # pasted as an indented code block
        from textwrap import dedent

        text = dedent(text)
    has_header = headers.ENTRY.search(text) is not None
    if not (has_header or text.endswith("\n")) and _LOOSE_CALL.search(text):
        text += "\n"  # in a whole dump, a last line without its end means that the file is cut off
    _Reader(module, text, first_line).read(has_header)


class _Reader:
    def __init__(self, module: Module, text: str, first_line: int) -> None:
        self.module = module
        self.text = text
        self.position = 0
        self.line = first_line
        self.references = NameResolver(module)
        self.graphs: list[GraphScope] = []
        self.operators: dict[str, str] = {}
        self.constants: dict[tuple[str, str | None], Value] = {}
        """The constants that are the same value wherever they occur, by their spelling and type."""
        self.later: list[tuple[GraphScope, Operation, int, str, str | None]] = []
        """References that wait for the end of the file: the user, the input's index, its spelling and its type."""
        self.mentioning: list[Operation] = []
        self.frames: list[tuple[GraphScope, int]] = []
        """The marked calls of a failure report."""
        self.waiting = Value(module, "", None, Kind.LITERAL)
        """The placeholder for those references until then."""

    def read(self, has_header: bool) -> None:
        first_line, snippet = self.line, self.references.snippet
        if not has_header:
            snippet.incomplete(self.module.body)
        preamble = self.module.root.text if not has_header and self._read_loose_calls() else self._preamble()
        entry = headers.ENTRY.search(preamble)
        if entry is None and headers.TOP_PARAMETER.search(preamble):
            cause = "the line `# IR entry: @NAME` is missing, so the parameters belong to no graph"
            raise InputError(self.module.file, self.line - preamble.count("\n"), cause)
        entry_name = entry and "@" + entry[1]
        while found := _NEXT_HEADER.search(self.text, self.position):
            self._refuse_calls_before(found.start())
            self._find_gap_before(found.start())
            header = headers.GRAPH.match(self.text, found.start())
            if header is None:
                self._fail("cannot read this graph's header", found.start())
            is_entry = header["name"] == entry_name
            entry_name = None if is_entry else entry_name
            self._read_graph(self._open_graph(header, preamble if is_entry else ""))
        self._refuse_calls_before(len(self.text))
        self._find_gap_before(len(self.text))
        if (entry_name and not self.module.incomplete_blocks) or not self.graphs:
            self._fail(f"the file is cut off before the graph {entry_name or 'begins'}", len(self.text) - 1)
        self.graphs[-1].op.regions[0].text += self.text[self.position :]
        self.references.lacks_graphs = headers.totals(preamble).get("subgraph", 0) > len(self.graphs)
        self._link()
        snippet.finish(first_line)
        if self.frames:
            marked = [graph.calls[index] for graph, index in self.frames if index < len(graph.calls)]
            self.module.problems[:0] = diagnostics(preamble, marked)

    def _read_loose_calls(self) -> bool:
        """Read the calls before the first graph's header, if there are any, as a graph of their own."""
        module, header = self.module, _NEXT_HEADER.search(self.text)
        first = _LOOSE_CALL.search(self.text, 0, header.start() if header else len(self.text))
        if first is None:
            return False
        module.root.text = self._take(first.start())
        op = Operation(module, "subgraph", [], [Value(module, _LOOSE, _GRAPH_TYPE, Kind.SYMBOL)], "", self.line)
        graph = GraphScope(op, op.add_region().add_block(Block(module)))
        self.references.snippet.incomplete(graph.block)
        self.graphs.append(graph)
        self._read_graph(graph)
        return True

    def _find_gap_before(self, end: int) -> None:
        """Look between two graphs for a line like `...`."""
        if "\n..." in self.text[max(self.position - 1, 0) : end]:
            self.references.snippet.left_out(self.module.body)

    def _preamble(self) -> str:
        first = _NEXT_HEADER.search(self.text)
        end = first.start() if first else len(self.text)
        attributes = self.text.rfind("\nsubgraph attr:", 0, end)
        self._refuse_calls_before(end)
        preamble = self.module.root.text = self._take(end if attributes < 0 else attributes + 1)
        self.references.unmarked_free_variables = "#IR entry" in preamble and "$(" not in self.text
        return preamble

    def _open_graph(self, header: re.Match[str], preamble: str) -> GraphScope:
        module, line = self.module, self.line
        symbol = Value(module, header["name"], _GRAPH_TYPE, Kind.SYMBOL)
        op = Operation(module, "subgraph", [], [symbol], self._take(header.end()), line)
        graph = GraphScope(op, op.add_region().add_block(Block(module)))
        names = headers.header_parameters(header["parameters"])
        listed = headers.PARAMETER_TYPES.search(op.text)
        types = split_types(listed[1]).operands if listed else []
        parameters = zip(names, types if len(types) == len(names) else ["<null>"] * len(names), strict=True)
        for name, type in parameters if names else headers.TOP_PARAMETER.findall(preamble):
            graph.names[name] = graph.block.add_argument(Value(module, name, known(type), Kind.ARGUMENT))
        self.graphs.append(graph)
        return graph

    def _read_graph(self, graph: GraphScope) -> None:
        incomplete = self.module.incomplete_blocks
        while True:
            if not self.references.unmarked_free_variables:
                self._read_plain_calls(graph)
            if closing := _CLOSING.match(self.text, self.position):
                break
            if self.position == len(self.text) and incomplete and graph.calls:  # a snippet may end anywhere
                self.references.snippet.incomplete(graph.block)
            if graph.block.id in incomplete and _NO_CLOSING.match(self.text, self.position):
                break
            if gap := GAP_LINES.match(self.text, self.position):
                self.references.snippet.left_out(graph.block)
            if aside := gap or _ASIDE.match(self.text, self.position):
                if FRAME_MARK in aside[0]:
                    self.frames.append((graph, len(graph.calls)))
                (graph.calls[-1] if graph.calls else graph.block).text += self._take(aside.end())
            elif self.text.find("\n", self.position) < 0:
                self._fail(f"the file is cut off inside the graph {graph.op.result.name}", len(self.text) - 1)
            else:
                self._read_any_call(graph)
        returns = [op for op in graph.calls if not op.results]
        if returns != graph.calls[-1:] and (returns or graph.block.id not in incomplete):
            self._fail(f"the graph {graph.op.result.name} must end in one Return", self.position)
        graph.op.regions[0].text = self._take(closing.end()) if closing else ""
        self.references.add(graph)

    def _read_plain_calls(self, graph: GraphScope) -> None:
        """The reader's inner loop: calls of known primitives, for as long as they last."""
        module, text, names, operators = self.module, self.text, graph.names, self.operators
        match, lookup, calls, constants = syntax.PLAIN_WITH_COMMENTS.match, names.get, graph.calls, self.constants
        position, line, shadowing = self.position, self.line, graph.by_bare_name
        while found := match(text, position):
            _, result, _, callee, listed, _, type_line = found.groups()
            if callee not in operators or callee in shadowing or result in names or result is None:
                break
            types, type = split_types(type_line)
            tokens = listed.split(", ")
            has_strings = "<String" in type_line
            if len(tokens) != len(types) and not has_strings:
                tokens = syntax.operand_tokens(listed, type_line)
            operands: list[Value] = [*map(lookup, tokens)]  # type: ignore[list-item]
            written = found[0]
            value = Value(module, result, None if type == "<null>" else type)
            op = Operation(module, operators[callee], operands, (value,), written, line)
            if has_strings or len(tokens) != len(types):
                self._bind_operands(op, listed, type_line, graph)
            elif not all(operands):
                for index, token in enumerate(tokens):
                    if operands[index] is None:
                        type = types[index]
                        operands[index] = constants.get((token, type)) or self._bind(op, index, token, type, graph)
            names[result] = value
            calls.append(op)
            line += written.count("\n")
            position += len(written)
        self.position, self.line = position, line

    def _read_any_call(self, graph: GraphScope) -> None:
        try:
            statement, end = syntax.scan(self.text, self.position)
        except syntax.UnreadableError as error:
            cut_off = self.text.find("\n}", self.position) < 0 and graph.block.id not in self.module.incomplete_blocks
            cause = f"the file is cut off inside the graph {graph.op.result.name}" if cut_off else str(error)
            self._fail(cause, len(self.text) - 1 if cut_off else self.position)
        if statement.result in graph.names:
            self._fail(f"{statement.result} is defined twice in the graph {graph.op.result.name}", self.position)
        type = known(split_types(statement.types).result) if statement.types else None
        results = [Value(self.module, statement.result, type)] if statement.result else []
        line = self.line
        op = Operation(self.module, "", [], results, self._take(end), line)
        self._bind_callee(op, statement.callee, graph)
        self._bind_operands(op, statement.operands, statement.types, graph)
        graph.names.update((result.name, result) for result in results)
        graph.calls.append(op)

    def _bind_callee(self, op: Operation, spelling: str, graph: GraphScope) -> None:
        callee, _ = syntax.split_callee(spelling)
        if callee.startswith("call @"):
            op.name, op.links = "call", [self._bind(op, ~0, callee.removeprefix("call "), None, graph)]
        elif callee in graph.by_bare_name and op.results:
            op.name, op.links = "call_indirect", [graph.by_bare_name[callee]]
        elif REFERENCE.match(callee):
            op.name, op.links = "call_indirect", [self._bind(op, ~0, callee, None, graph)]
        else:
            op.name = self.operators[spelling] = syntax.operator_of(callee)

    def _bind_operands(self, op: Operation, listed: str, type_line: str | None, graph: GraphScope) -> None:
        tokens = syntax.operand_tokens(listed, type_line)
        types: list[str | None] = [*split_types(type_line).operands] if type_line else []
        if len(types) != len(tokens):
            if type_line:
                self.references.warn(op, f"the call has {len(tokens)} operands, and its type line has {len(types)}")
            types = [None] * len(tokens)
        op.operands = [self._bind(op, index, token, types[index], graph) for index, token in enumerate(tokens)]

    def _bind(self, op: Operation, index: int, token: str, type: str | None, graph: GraphScope) -> Value:
        if constant := self.constants.get((token, type)):
            return constant
        is_string = type is not None and type.startswith("<String")
        value = graph.names.get(token)
        if self.references.unmarked_free_variables and value and value.op and known(type) not in (None, value.type):
            value = None  # the type shows that this is another graph's call of the same number
        if value is not None and not (is_string and value.kind is Kind.LITERAL):
            return value
        if REFERENCE.match(token) and (not is_string or token.startswith(("%para", "$(@"))):
            self.later.append((graph, op, index, token, type))
            return self.waiting
        if not is_string and token.startswith(("%", "$")):
            raise InputError(self.module.file, op.line, f"cannot read the operand {token[:80]}")
        value = self.references.literal(token, type)
        if token in MONADS and not is_string:
            graph.names[token] = value
        elif "@" in token and not is_string:
            self.mentioning.append(op)
        elif not is_string and "..." not in token:
            self.constants[token, type] = value
        return value

    def _link(self) -> None:
        for graph, op, index, token, type in self.later:
            op.set_input(index, self.references.resolve(token, type, op, graph))
        for op in dict.fromkeys(self.mentioning):
            constants = [value for value in op.operands if value.kind is Kind.LITERAL]
            for constant in constants:
                constant.candidates = self.references.mentioned(constant.name)
            op.links = [*op.links, *(symbol for constant in constants for symbol in constant.candidates)]
        for graph in self.graphs:
            self.module.body.append(graph.op)
            for op in graph.calls:
                graph.block.append(op)
        for graph in self.graphs:
            for parameter in graph.block.arguments:
                parameter.type = parameter.type or _type_at_first_use(parameter)

    def _take(self, end: int) -> str:
        taken = self.text[self.position : end]
        self.position = end
        self.line += taken.count("\n")
        return taken

    def _refuse_calls_before(self, end: int) -> None:
        if stray := _STRAY_CALL.search("\n" + self.text[self.position : end]):
            self._fail("this call is outside any graph", self.position + stray.start())

    def _fail(self, cause: str, position: int) -> NoReturn:
        raise InputError(self.module.file, self.line + self.text.count("\n", self.position, position), cause)


def _type_at_first_use(parameter: Value) -> str | None:
    for user, index in parameter.use_set:
        if index >= 0:
            line = syntax.parse(user.text).types
            types = split_types(line).operands if line else []
            return known(types[index]) if len(types) == len(user.operands) else None
    return None
