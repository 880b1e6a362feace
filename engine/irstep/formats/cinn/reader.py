"""Reads CINN's loop IR. Each statement becomes an op whose operands are the variables that flow into it."""

from dataclasses import dataclass

from irstep.formats.cinn import statements
from irstep.formats.cinn.names import resolve
from irstep.formats.cinn.statements import BIND, BLOCK, CALL, FUNCTION, Statement
from irstep.formats.scanning import Regex, Scanner
from irstep.ir import Block, Kind, Module, Operation, Problem, Value
from irstep.ir.printer import indentation
from irstep.ir.snippets import GAP

_MARGIN = Regex(r"(?<=\n)[ \t]*+(?=[^\s}])")


@dataclass
class _Body:
    block: Block
    braced: bool
    hidden: dict[str, Value | None]
    """What the names that end with this body meant before it."""
    margin: int = 0
    """The indentation of a body that is marked by nothing else, as in Paddle's manual; 0 for any other body."""


class Reader(Scanner):
    def __init__(self, module: Module, text: str, first_line: int) -> None:
        super().__init__(module, text, first_line)
        self._open: list[_Body] = []
        self._variables: dict[str, Value] = {}
        self._calls: list[tuple[Operation, str]] = []

    def read(self) -> Module:
        module, text, first_line = self._module, self._text, self._line
        preamble = statements.PREAMBLE.parts(text)
        module.root.text = self._take(preamble.end())
        while self._at < len(text) and not (preamble[1] and statements.CLOSING.match(text, self._at)):
            last = module.body.last
            if last and not last.text and (closing := statements.CLOSING.match(text, self._at)):
                self._read_outer_closing(last.blocks[0], closing.end())
                continue
            self._read_function()
            if preamble[1] and (boundary := statements.NEXT_MODULE.match(text, self._at)) and module.body.last:
                module.body.last.regions[0].text += self._take(boundary.end())
        if preamble[1]:
            closing = statements.CLOSING.match(text, self._at)
            module.root.regions[0].text = self._take(closing.end()) if closing else ""
            if not closing or self._at < len(text):
                raise self._unreadable("part of the module, which has ended")
        functions = {function.label: function.result for function in module.body}
        for call, callee in self._calls:
            if callee in functions:
                call.links = [functions[callee]]
                call.add_uses()
        self._snippet.finish(first_line)
        for function in module.body:
            for error in resolve(function).errors:
                module.problems.append(Problem(error.line, error.message, "invalid", error.op.id))
        return module

    def _read_outer_closing(self, block: Block, stop: int) -> None:
        """Read a `}` after loose statements, which ends a body that began before the snippet."""
        line = self._line
        block.append(self._snippet.gap(self._take(stop), line))
        self._snippet.incomplete(block)

    def _next(self) -> Statement:
        statement = statements.parse(self._text, self._at)
        if statement is None:
            raise self._unreadable("a CINN statement")
        return statement

    def _read_function(self) -> None:
        """A function, a bare block or a bare statement."""
        module, line, head = self._module, self._line, self._next()
        named = head.symbol if head.operator == FUNCTION else None
        symbol = Value(module, self._text[slice(*named)] if named else BLOCK, None, Kind.SYMBOL)
        has_head = head.operator in (FUNCTION, BLOCK)
        previous = module.body.last
        if not has_head and previous is not None and not previous.text:
            self._open.append(_Body(previous.blocks[0], False, {}))
        else:
            function = Operation(module, FUNCTION, [], [symbol], self._take(head.end) if has_head else "", line)
            module.body.append(function)
            self._variables = {}
            arguments = [self._text[slice(*span)] for span in head.defines if has_head]
            self._open_body(function, has_head and bool(head.braced), arguments)
        while self._open:
            body = self._open[-1]
            if body.braced and (closing := statements.CLOSING.match(self._text, self._at)):
                self._close_bodies(self._take(closing.end()))
            elif self._at == len(self._text) and self._module.has_gaps:
                self._snippet.incomplete(body.block)
                self._close_bodies("")
            else:
                self._read_statement(body)

    def _read_statement(self, body: _Body) -> None:
        module, line, statement = self._module, self._line, self._next()
        if statement.operator == FUNCTION:
            raise self._error(line, "a function starts here, but the one before it lacks a closing `}`")
        names = [self._text[slice(*span)] for span in statement.defines]
        operands = [self._find(name) for name in statement.names]
        results = [Value(module, name, statement.type) for name in names if statement.braced is None]
        op = Operation(module, statement.operator, operands, results, self._take(statement.end), line)
        body.block.append(op)
        if op.name == GAP:
            self._snippet.left_out(body.block)
        for result in results:
            if op.name == BIND:
                body.hidden.setdefault(result.name, self._variables.get(result.name))
            self._variables[result.name] = result
        if op.name == CALL and statement.symbol:
            self._calls.append((op, self._text[slice(*statement.symbol)]))
        if statement.braced is not None:
            self._open_body(op, statement.braced, names)
        elif self._is_over(body):
            self._close_bodies("")

    def _margin(self) -> int:
        found = _MARGIN.match(self._text, self._at)
        return len(found[0]) if found else 0

    def _is_over(self, body: _Body) -> bool:
        """Whether a body ends after this statement. CINN prints a lone statement without braces or indentation."""
        return not body.braced and not 0 < body.margin <= self._margin()

    def _find(self, name: str) -> Value:
        """The value of a name. The tensor `A` is the argument `_A`."""
        found = self._variables.get(name) or self._variables.get(f"_{name}")
        return found or Value(self._module, name, None, Kind.LITERAL)

    def _open_body(self, op: Operation, braced: bool, names: list[str]) -> None:
        self._check_nesting(len(self._open), op.line)
        block = op.add_region().add_block(Block(self._module))
        hidden = {} if op.name == FUNCTION else {name: self._variables.get(name) for name in names}
        is_indented = not braced and self._margin() > len(indentation(op.text))
        self._open.append(_Body(block, braced, hidden, self._margin() * is_indented))
        for name in names:
            self._variables[name] = block.add_argument(Value(self._module, name, None, Kind.ARGUMENT))

    def _close_bodies(self, closing: str) -> None:
        """End the innermost body, and those around it that have no braces and end with it."""
        while True:
            body = self._open.pop()
            for name, earlier in body.hidden.items():
                if earlier is None:
                    self._variables.pop(name, None)
                else:
                    self._variables[name] = earlier
            region, owner = body.block.region, body.block.parent
            assert region is not None and owner is not None
            region.text, closing = closing, ""
            if (
                owner.name == "if"
                and len(owner.regions) == 1
                and (other := statements.ELSE.match(self._text, self._at))
            ):
                region.text += self._take(other.end())
                self._open_body(owner, bool(other[1]), [])
                return
            if not self._open or not self._is_over(self._open[-1]):
                return
