"""Reads FX text. Nothing in it is evaluated.

Each graph is a function of the module, in the order of the text. A nested class is named by its path, such as
`true_graph_0.false_graph_0`, and the nodes that name it link to it.
"""

from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.headers import GraphHeader, read_header, read_inputs
from irstep.formats.fx.text.syntax import INHERITED, LEAD, Statement
from irstep.formats.scanning import Regex, Scanner, report_unresolved
from irstep.ir import Block, Kind, Module, Operation, Problem, Value
from irstep.ir.printer import indentation
from irstep.textutil import end_of_line

_MOST_WRAPPED_LINES = 10_000
_TRAILER = Regex(r"\s*+(?:\Z|Graph signature:|Range constraints:|#[^\n]*+\Z)")
_FREED = Regex(r"; *+((?:\w++ = )++)None")
_GAP_COMMENT = Regex(r"#[ \t]*+(?:\.{3}|…)")
_PREAMBLE = Regex(r"(?:\s*+torch\.fx\._symbolic_trace\.wrap\([^\n]*+\n)*+")


class Reader(Scanner):
    def __init__(self, module: Module, text: str, first_line: int) -> None:
        super().__init__(module, text, first_line)
        self._graphs: dict[str, Value] = {}
        self._members: list[tuple[Operation, str]] = []
        """The nodes that name a submodule or an attribute, with its path."""
        self._values: dict[str, Value] = {}
        self._freed: dict[str, int] = {}
        self._freed_anywhere: set[str] | None = None
        self._lacks_definitions = False

    def read(self) -> Module:
        module, text, first_line = self._module, self._text, self._line
        module.root.text = self._take(_PREAMBLE.parts(text).end())
        around: list[tuple[int, str]] = []
        while not (module.body.first and _TRAILER.match(text, LEAD.parts(text, self._at).end())):
            header = read_header(text, self._at)
            if header is None and module.body.first:
                last = module.body.last
                if last is None or not self._read_gap(last.blocks[0]):
                    self._take(LEAD.parts(text, self._at).end())
                    raise self._unreadable("the start of an FX graph")
                continue
            while header and around and 0 <= header.depth <= around[-1][0] and around[1:]:
                around.pop()
            parent = around[-1][1] if header and header.depth >= 0 and around else ""
            path = f"{parent}{header.name}." if header and around else ""
            around.append((header.depth if header else -1, path))
            self._check_nesting(len(around) if header and header.depth >= 0 else 0, self._line)
            self._read_graph(header, path)
        module.root.regions[0].text = self._take(len(text))
        for op, path in self._members:
            if path in self._graphs:
                op.drop_uses()
                op.links = [self._graphs[path]]
                op.add_uses()
        self._snippet.finish(first_line)
        return module

    def _read_graph(self, header: GraphHeader | None, path: str) -> None:
        module, start = self._module, self._at
        inputs, end = (header.inputs, header.end) if header else read_inputs(self._text, start, [])
        symbol = Value(module, path[:-1] or (header.name if header else "snippet"), None, Kind.SYMBOL)
        line = self._line + LEAD.parts(self._text, start)[0].count("\n")
        graph = Operation(module, calls.GRAPH, [], [symbol], self._take(end), line)
        body = graph.add_region().add_block(Block(module))
        module.body.append(graph)
        if path:
            self._graphs[path[:-1]] = symbol
        self._values = {name: body.add_argument(Value(module, name, type, Kind.ARGUMENT)) for name, type in inputs}
        self._freed, self._lacks_definitions = {}, header is None
        if header is None:
            self._snippet.incomplete(body)
        self._read_body(body, path)

    def _read_body(self, body: Block, path: str) -> None:
        text, comment = self._text, ""
        while True:
            start = LEAD.parts(text, self._at).end()
            lead = text[self._at : start]
            if "..." in lead and _GAP_COMMENT.search(lead) and "code: " not in lead:
                self._lacks_definitions = True
                self._snippet.left_out(body)
            stop, statement = self._statement_at(start)
            if statement is None:
                if self._read_gap_after(body, start):
                    self._lacks_definitions, comment = True, ""
                    continue
                may_end = body.last is not None and self._lacks_definitions
                if may_end and (_TRAILER.match(text, start) or read_header(text, start)):
                    return
                self._take(start)
                if _TRAILER.match(text, start):
                    raise self._cut_off("the graph has no `return`")
                raise self._unreadable("a node of an FX graph")
            line = self._line + lead.count("\n")
            written = self._take(stop)
            if own := syntax.source_comment(lead):
                comment = own
            elif comment and "name" in statement.parts:
                written = f"{indentation(statement.text)}{INHERITED}{comment}\n{written}"
            op = self._add(body, statement, written, line)
            if statement.call and statement.call.member:
                self._members.append((op, path + statement.call.member))
            if op.name == calls.OUTPUT:
                return

    def _read_gap_after(self, body: Block, start: int) -> bool:
        """Read a line like `...` with the comments above it."""
        at, line = self._at, self._line
        lead = self._take(start)
        if self._read_gap(body) and body.last:
            body.last.text = lead + body.last.text
            return True
        self._at, self._line = at, line
        return False

    def _statement_at(self, start: int) -> tuple[int, Statement | None]:
        """The statement that starts here, and its end. It goes on to further lines while a bracket is open."""
        text = self._text
        stop = end_of_line(text, start)
        if statement := syntax.parse(text[start:stop]):
            return stop, statement
        depth = calls.open_brackets(text[start:stop])
        for _ in range(_MOST_WRAPPED_LINES):
            if depth <= 0 or stop == len(text):
                break
            line, stop = stop, end_of_line(text, stop)
            depth += calls.open_brackets(text[line:stop])
        return stop, syntax.parse(text[start:stop])

    def _add(self, body: Block, statement: Statement, written: str, line: int) -> Operation:
        module, name, call = self._module, statement.part("name"), statement.call
        if call is None:
            op = Operation(module, calls.PLACEHOLDER, [], (), written, line)
            if statement.is_listed:
                self._values[name] = body.add_argument(Value(module, name, None, Kind.ARGUMENT))
            else:
                value = self._values[name] = self._operand(statement.references[0], statement, line)
                value.name = name if value.kind is Kind.ARGUMENT and not value.use_set else value.name
            body.append(op)
            return op
        operands = [self._operand(reference, statement, line) for reference in statement.references]
        results = [Value(module, name, statement.part("type") or None)] if name else []
        op = Operation(module, call.operator, operands, results, written, line)
        body.append(op)
        report_unresolved(op)
        if name:
            self._values[name] = results[0]
            self._freed.pop(name, None)
        for freed in statement.part("frees")[1:].split()[:-1:2]:
            self._freed[freed] = line
        return op

    def _operand(self, name: str, statement: Statement, line: int) -> Value:
        if (value := self._values.get(name)) is not None:
            if name in self._freed:
                message = f"{name} is used after line {self._freed[name]} has set it to None"
                self._module.problems.append(Problem(line, message))
            return value
        if self._is_global(name, statement):
            return Value(self._module, name, None, Kind.LITERAL)
        if self._lacks_definitions:
            return self._snippet.external(name)
        return Value(self._module, name, None, Kind.UNRESOLVED)

    def _is_global(self, name: str, statement: Statement) -> bool:
        """Whether an undefined name is a function or class that is passed along. FX would have freed a node."""
        if statement.is_listed or "name" not in statement.parts or self._lacks_definitions:
            return False
        if self._freed_anywhere is None:
            self._freed_anywhere = set(" ".join(_FREED.findall(self._text)).split())
            returned = (line for line in self._text.splitlines() if line.lstrip().startswith("return"))
            for found in map(syntax.parse, returned if self._freed_anywhere else ()):
                self._freed_anywhere.update(found.references if found else ())
        return bool(self._freed_anywhere) and name not in self._freed_anywhere
