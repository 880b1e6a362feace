"""Reads PIR text: whole programs, or loose ops."""

import re

from irstep.errors import InputError
from irstep.formats.pir import syntax
from irstep.formats.scanning import GAP_LINES, Scanner, quote, report_unresolved
from irstep.ir import Block, Kind, Module, Operation, Value


class _TypesIn(dict[str, tuple[tuple[str, ...], tuple[str, ...]] | None]):
    """The operand and result types in the rest of a line; None if it is unusual. Most occur many times in a program."""

    def __missing__(self, rest: str) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
        found = syntax.USUAL_REST.match(rest)
        types = self[rest] = (syntax.split_types(found[1]), syntax.split_types(found[2])) if found else None
        return types


class Reader(Scanner):
    def __init__(self, module: Module, text: str, first_line: int) -> None:
        super().__init__(module, text, first_line)
        self._visible: dict[str, Value] = {}
        self._open: list[tuple[Block, int]] = []
        """The blocks around this place, each with the number of names that were visible before it."""
        self._untyped: set[Value] = set()
        """Arguments and the results of loops, whose types only their users print."""
        self._types_in = _TypesIn()
        self._loops: list[Operation] = []
        self._unresolved: list[tuple[Operation, tuple[str, ...]]] = []
        """The ops that use a name which was not defined before them, each with its operand types."""
        self._ends_in_gap = False
        self._loose: Block | None = None
        """The block of the ops that were pasted without a program around them."""

    def read(self) -> Module:
        module, text, first_line = self._module, self._text, self._line
        module.root.text = self._take(syntax.BLANKS.parts(text).end())
        while self._at < len(text) or module.body.first is None:
            line, opening = self._line, syntax.OPENING.match(text, self._at)
            is_loose = opening is None and module.body.first is None
            if opening is None and not (is_loose and (syntax.OPERATION.match(text, self._at) or self._at_gap())):
                raise self._unreadable("the `{` that starts a PIR program")
            program = Operation(module, syntax.PROGRAM, [], (), self._take(opening.end()) if opening else "", line)
            module.body.append(program)
            self._open_region(program)
            if is_loose:
                self._loose = program.blocks[0]
                self._snippet.incomplete(self._loose)
            while self._open:
                self._read_ops(self._open[-1][0])
        for loop in self._loops:
            for values in (loop.results, loop.blocks[0].arguments):
                for value, initial in zip(values, loop.operands[1:], strict=False):
                    value.type = value.type or initial.type
        self._resolve_late()
        self._snippet.finish(first_line)
        return module

    def _at_gap(self) -> bool:
        return GAP_LINES.match(self._text, self._at) is not None

    def _resolve_late(self) -> None:
        """In a snippet, take the undefined names from outside. In a whole program they are errors."""
        module = self._module
        if self._unresolved and self._has_gap_comment():
            for op, _ in self._unresolved:
                self._snippet.left_out(op.block or module.body)
        if self._unresolved and module.incomplete_blocks:
            defined = {result.name for op in module.ops() for result in op.results}
            for op, types in self._unresolved:
                for index, value in enumerate(op.operands):
                    if value.kind is Kind.UNRESOLVED and value.name not in defined:
                        op.set_input(index, self._snippet.external(value.name, types[index] if types else None))
        for op, _ in self._unresolved:
            report_unresolved(op)

    def _read_ops(self, block: Block) -> None:
        """Read the usual ops, and one more op or a brace."""
        text = self._text
        self._read_usual_ops(block)
        if found := syntax.OPERATION.match(text, self._at):
            self._read_op(block, found)
        elif closing := syntax.CLOSING.match(text, self._at):
            if block is self._loose:  # the end of a region that began before the snippet
                line = self._line
                block.append(self._snippet.gap(self._take(closing.end()), line))
            else:
                self._close_region(closing)
        elif self._at == len(text) and (self._loose or self._ends_in_gap):
            self._open.pop()
            self._snippet.incomplete(block)
        elif self._read_gap(block):
            self._ends_in_gap = self._at == len(text)
        elif block.last and (opening := syntax.OPENING.match(text, self._at)):  # the form of ops with no own printer
            self._open_region(block.last, self._take(opening.end()))
        else:
            raise self._unreadable("a PIR op")

    def _read_usual_ops(self, block: Block) -> None:
        """The quick loop. It stops before any line that needs more care."""
        module, text, at, line, visible = self._module, self._text, self._at, self._line, self._visible
        match, append, lookup, untyped = syntax.USUAL_OPERATION.match, block.append, visible.__getitem__, self._untyped
        types_in, null = self._types_in, syntax.NULL_VALUE
        while found := match(text, at):
            names, operator, used, rest = found.groups()
            types = types_in[rest]
            try:
                if "<" in used:
                    operands = [self._null() if name == null else visible[name] for name in used.split(", ")]
                else:
                    operands = [*map(lookup, used.split(", "))] if used else []
            except KeyError:
                break
            if types is None or len(types[0]) != len(operands):
                break
            made = types[1]
            if len(made) != names.count("%"):
                break
            results: list[Value] = []
            for name in names.split(", "):
                if name in visible:
                    raise self._redefinition(name, line)
                result = visible[name] = Value(module, name, made[len(results)])
                results.append(result)
            if untyped:
                self._learn_types(operands, types[0])
            whole = found[0]
            append(Operation(module, operator, operands, results, whole, line))
            at += len(whole)
            line += 1
        self._at, self._line = at, line

    def _read_op(self, block: Block, found: re.Match[str]) -> None:
        module, line = self._module, self._line
        names, operator, _, used, _, used_types, made_types, opens = found.groups()
        if not opens and (used_types is None or made_types is None):
            raise self._unreadable("a whole PIR op: it lacks its types")
        operands = [self._find(name) for name in self._names(used, line)]
        if used_types is not None:
            types = syntax.split_types(used_types)
            if len(types) != len(operands):
                raise self._count_mismatch(line, "operands", len(operands), len(types))
            self._learn_types(operands, types)
        made = None if made_types is None else syntax.split_types(made_types)
        results = self._define_results(self._names(names, line), made, line)
        op = Operation(module, operator, operands, results, self._take(found.end()), line)
        block.append(op)
        if any(value.kind is Kind.UNRESOLVED for value in operands):
            self._unresolved.append((op, syntax.split_types(used_types or "")))
        if opens:
            self._open_region(op)

    def _names(self, text: str, line: int) -> list[str]:
        names = syntax.value_names(text)
        if names is None:
            raise self._error(line, f"{quote(text)} is not a list of values")
        return names

    def _count_mismatch(self, line: int, what: str, count: int, types: int) -> InputError:
        return self._error(line, f"the op's {what} and their types differ in number: {count}, {types}")

    def _redefinition(self, name: str, line: int) -> InputError:
        return self._error(line, f"{name} is defined twice")

    def _null(self) -> Value:
        return Value(self._module, syntax.NULL_VALUE, syntax.NULL_TYPE, Kind.LITERAL)

    def _find(self, name: str) -> Value:
        if name == syntax.NULL_VALUE:
            return self._null()
        return self._visible.get(name) or Value(self._module, name, None, Kind.UNRESOLVED)

    def _define(self, name: str, type: str | None, kind: Kind, line: int) -> Value:
        if name in self._visible:
            raise self._redefinition(name, line)
        value = self._visible[name] = Value(self._module, name, type, kind)
        if type is None:
            self._untyped.add(value)
        return value

    def _define_results(self, names: list[str], types: tuple[str, ...] | None, line: int) -> list[Value]:
        if types is not None and len(types) != len(names):
            raise self._count_mismatch(line, "results", len(names), len(types))
        return [self._define(name, types[at] if types else None, Kind.RESULT, line) for at, name in enumerate(names)]

    def _learn_types(self, operands: list[Value], types: tuple[str, ...]) -> None:
        for value, type in zip(operands, types, strict=True):
            if value in self._untyped:
                self._untyped.remove(value)
                value.type = type

    def _open_region(self, op: Operation, brace: str = "") -> None:
        line = self._line
        self._check_nesting(len(self._open), line)
        block = op.add_region().add_block(Block(self._module, "", brace, line))
        self._open.append((block, len(self._visible)))
        if op.name == syntax.WHILE:
            self._loops.append(op)
        if arguments := syntax.ARGUMENTS.match(self._text, self._at):
            block.text += self._take(arguments.end())
            for name in syntax.ARGUMENT.findall(arguments[0]):
                block.add_argument(self._define(name, None, Kind.ARGUMENT, line))

    def _close_region(self, closing: re.Match[str]) -> None:
        block, outer_names = self._open.pop()
        while len(self._visible) > outer_names:
            self._visible.popitem()
        assert block.region is not None and block.parent is not None
        block.region.text = self._take(closing.end())
        if closing[1]:
            self._open_region(block.parent)
