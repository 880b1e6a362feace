"""Reads HLO text: a whole module, some of its computations, or loose instructions."""

import re
from itertools import count

from irstep.formats.hlo import syntax
from irstep.formats.scanning import GAP_LINES, Scanner, ends_in_gap, quote, report_unresolved
from irstep.ir import Block, Kind, Module, Operation, Value
from irstep.ir.printer import indentation
from irstep.ir.snippets import GAP
from irstep.textutil import splice

_LOOSE = "snippet"
"""The name of the computation that holds instructions pasted without one."""


class _Linking(dict[str, bool | None]):
    """Caches whether an instruction's attributes may name other nodes. It is None if they are malformed."""

    def __missing__(self, attributes: str) -> bool | None:
        plain = syntax.PLAIN_ATTRIBUTES.match(attributes)
        linking = self[attributes] = False if plain else True if syntax.ATTRIBUTES.match(attributes) else None
        return linking


class _Body:
    """The instructions of one computation that have been read so far."""

    def __init__(self, block: Block, is_loose: bool) -> None:
        self.block = block
        self.is_loose = is_loose
        self.values: dict[str, Value] = {}
        self.root: Operation | None = None
        self.parameter_numbers: list[str] = []


class Reader(Scanner):
    """Reads one text into a module."""

    def __init__(self, module: Module, text: str, first_line: int) -> None:
        super().__init__(module, text, first_line)
        self._computations: dict[str, Value] = {}
        self._entry = ""
        self._linking = _Linking()
        self._unresolved: list[tuple[Operation, _Body]] = []
        """The instructions that use a name which was not defined before them."""
        self._numbers = count(1)

    def read(self) -> Module:
        module, text, first_line = self._module, self._text, self._line
        preamble = syntax.PREAMBLE.parts(text)
        module.root.text = self._take(preamble.end())
        while self._at < len(text) or module.body.first is None:
            if gap := GAP_LINES.match(text, self._at):
                before = module.body.last.regions[0] if module.body.last else module.root
                before.text += self._take(gap.end())
                self._snippet.left_out(module.body)
            else:
                self._read_computation(has_header=bool(preamble[1]))
        # XLA marks the entry whenever it prints the layout, so text without the mark has lost its end.
        if not self._entry and "entry_computation_layout" in (preamble[2] or "") and not module.incomplete_blocks:
            raise self._cut_off("it has no ENTRY computation")
        self._resolve_late(has_header=bool(preamble[1]))
        if not (preamble[1] or self._entry):
            self._snippet.incomplete(module.body)
        self._snippet.finish(first_line)
        return module

    def _read_computation(self, has_header: bool) -> None:
        module, text, line = self._module, self._text, self._line
        opening = syntax.OPENING.match(text, self._at)
        if opening is None:
            may_be_loose = not has_header or module.incomplete_blocks
            if not (may_be_loose and syntax.INSTRUCTION.match(text, self._at)):
                raise self._unreadable("the start of an HLO computation" if has_header else "HLO")
        name = opening[2] if opening else self._name_loose()
        if syntax.bare(name) in self._computations:
            raise self._error(line, f"the computation {name} is defined twice")
        if opening and opening[1]:
            if self._entry:
                raise self._error(line, f"{name} is a second ENTRY, after {self._entry}")
            self._entry = name
        symbol = Value(module, name, None, Kind.SYMBOL)
        head = self._take(opening.end()) if opening else ""
        computation = Operation(module, syntax.COMPUTATION, [], [symbol], head, line)
        module.body.append(computation)
        region = computation.add_region()
        body = _Body(region.add_block(Block(module)), is_loose=opening is None)
        if body.is_loose:
            self._snippet.incomplete(body.block)
        self._read_instructions(body)
        while self._read_gap(body.block):
            self._read_instructions(body)
        if closing := syntax.CLOSING.match(text, self._at):
            region.text = self._take(closing.end())
        elif self._at == len(text) and not (body.is_loose or has_header):
            self._add_unmarked_gap(body.block)
        elif not (body.is_loose or ends_in_gap(body.block)):
            raise self._unreadable("an HLO instruction")
        self._end_body(body, computation, is_checked=has_header or name == self._entry)
        self._computations[syntax.bare(name)] = symbol

    def _add_unmarked_gap(self, block: Block) -> None:
        """Note that a computation lacks instructions, so that nothing that calls it is taken for pure."""
        block.append(self._snippet.gap("", self._line))
        self._snippet.incomplete(block)

    def _name_loose(self) -> str:
        return f"{_LOOSE}.{next(self._numbers)}" if _LOOSE in self._computations else _LOOSE

    def _end_body(self, body: _Body, computation: Operation, is_checked: bool) -> None:
        """Check the computation, and add the op that uses its root. A snippet may not show which that is."""
        block, numbers, name, line = body.block, body.parameter_numbers, computation.result.name, computation.line
        is_numbered = set(numbers) == set(map(str, range(len(numbers))))
        if not is_numbered and len(set(numbers)) == len(numbers) and (not is_checked or self._has_gap_comment()):
            self._add_unmarked_gap(block)
        is_whole = block.id not in self._module.incomplete_blocks
        if block.last is None and is_whole:
            raise self._error(line, f"the computation {name} is empty")
        if is_whole and not is_numbered:
            raise self._error(line, f"the parameters of {name} are not numbered 0, 1, 2, … once each")
        if root := body.root or (block.last if is_whole else None):
            mark = syntax.ROOT if body.root else ""
            block.append(Operation(self._module, syntax.ROOT, [root.results[0]], (), mark, root.line))

    def _read_instructions(self, body: _Body) -> None:
        """The reader's inner loop. It stops at the first line that is not an instruction of this computation."""
        module, text, at, line, values = self._module, self._text, self._at, self._line, body.values
        usual, append, linking = syntax.USUAL_INSTRUCTION.match, body.block.append, self._linking
        lookup, is_loose = values.__getitem__, body.is_loose
        operands: list[Value]
        while True:
            found = usual(text, at)
            if found and (has_links := linking[found[6]]) is not None:
                lines = 1
            elif not text.startswith("}", at) and (found := syntax.INSTRUCTION.match(text, at)):
                lines, has_links = found[0].count("\n"), linking[found[6]]
            else:
                break
            root, name, shape, opcode, inside, attributes = found.groups()
            if is_loose and (name in values or (root and body.root)):
                break  # loose instructions may come from several computations
            whole, resolved = found[0], not has_links
            if opcode == "parameter":
                operands = []
                body.parameter_numbers.append(inside.strip())
            elif opcode == "constant" or not inside:
                operands = []
                if inside.count("{") != inside.count("}"):
                    raise self._error(line, f"the braces in the literal of {name} do not balance")
            else:
                try:
                    operands = [*map(lookup, inside.split(", "))]
                except KeyError:
                    (operands, whole), resolved = self._operands(found, body, line), False
            if name in values:
                raise self._error(line, f"{name} is defined twice")
            result = Value(module, name, shape)
            op = Operation(module, opcode, operands, (result,), whole, line)
            if has_links:
                op.links = self._links(attributes, values)
            values[name] = result
            append(op)
            if not resolved and any(value.owner is None for value in op.inputs):
                self._unresolved.append((op, body))
            if root:
                if body.root:
                    raise self._error(line, f"{name} is a second ROOT, after {body.root.label}")
                body.root = op
            at = found.end()
            line += lines
        self._at, self._line = at, line

    def _operands(self, instruction: re.Match[str], body: _Body, line: int) -> tuple[list[Value], str]:
        """The instruction's operands, and its text with a name in place of each nested instruction."""
        inside, text, start = instruction[5], instruction[0], instruction.start()
        slots = syntax.operand_slots(inside)
        if slots is None:
            nested = [
                (span, self._read_nested(inside[slice(*span)], indentation(text), body, line))
                for span in syntax.nested_instructions(inside)
            ]
            inside = splice(inside, nested)
            text = splice(text, [((instruction.start(5) - start, instruction.end(5) - start), inside)])
            slots = syntax.operand_slots(inside)
        if slots is None:
            raise self._error(line, f"{quote(instruction[5])} is not a list of operands")
        return [self._find(inside[start:stop], body.values) for _, (start, stop) in slots], text

    def _read_nested(self, written: str, indent: str, body: _Body, line: int) -> str:
        """Give an instruction that is written as an operand a line and a name of its own, as XLA prints it."""
        opcode = syntax.INSTRUCTION.parts(f"nested = {written}")[4]
        name = next(name for number in self._numbers if (name := f"{opcode}.{number}") not in self._text)
        place = self._text, self._at, self._line
        self._text, self._at, self._line = f"{indent}{name} = {written}\n", 0, line
        self._read_instructions(body)
        self._text, self._at, self._line = place
        return name

    def _links(self, attributes: str, values: dict[str, Value]) -> list[Value]:
        callees, predecessors = [], []
        for attribute in syntax.split_attributes(attributes):
            if attribute.key in syntax.CALLEE_KEYS:
                callees += [self._find(name, self._computations) for name in syntax.names_in(attribute)]
            elif attribute.key == syntax.CONTROL:
                predecessors += [self._find(name, values) for name in syntax.names_in(attribute)]
        return callees + predecessors

    def _find(self, name: str, known: dict[str, Value]) -> Value:
        return _look_up(name, known) or Value(self._module, name, None, Kind.UNRESOLVED)

    def _resolve_late(self, has_header: bool) -> None:
        """In a snippet, take the undefined names from outside. In a whole module they are errors."""
        module = self._module
        if has_comment := bool(self._unresolved) and self._has_gap_comment():
            self._snippet.left_out(module.body)
        lacks_computations = not has_header or bool(module.incomplete_blocks)
        for op, body in self._unresolved:
            assert body.block.parent is not None
            is_checked = has_header or body.block.parent.result.name == self._entry
            lacks_values = not is_checked or has_comment or body.block.id in module.incomplete_blocks
            found = syntax.INSTRUCTION.parts(op.text)
            shapes = [found[5][slice(*shape)] or None for shape, _ in syntax.operand_slots(found[5]) or ()]
            callees = syntax.count_callees(found[6])
            for index in (*range(len(op.operands)), *(~link for link in range(len(op.links)))):
                name = op.input(index).name
                if op.input(index).owner is not None:
                    continue
                if 0 <= ~index < callees:
                    if lacks_computations:
                        op.set_input(index, _look_up(name, self._computations) or self._snippet.external(name))
                elif (lacks_values or name == GAP) and not _look_up(name, body.values):
                    op.set_input(index, self._snippet.external(name, shapes[index] if index >= 0 else None))
                    self._snippet.incomplete(body.block)
            report_unresolved(op)


def _look_up(name: str, known: dict[str, Value]) -> Value | None:
    """Find a name with or without its `%`, which is optional at each mention."""
    return known.get(name) or known.get(syntax.bare(name)) or known.get(f"%{name}")
