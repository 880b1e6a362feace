"""Reads HLO text."""

import re

from irstep.formats.hlo import syntax
from irstep.formats.scanning import Scanner, quote, report_unresolved
from irstep.ir import Block, Kind, Module, Operation, Value


class _Linking(dict[str, bool | None]):
    """Whether some attributes may name other nodes; None if they are malformed. Most stand many times in a module."""

    def __missing__(self, attributes: str) -> bool | None:
        plain = syntax.PLAIN_ATTRIBUTES.match(attributes)
        linking = self[attributes] = False if plain else True if syntax.ATTRIBUTES.match(attributes) else None
        return linking


class Reader(Scanner):
    def __init__(self, module: Module, text: str, first_line: int) -> None:
        super().__init__(module, text, first_line)
        self._computations: dict[str, Value] = {}
        self._entry = ""
        self._linking = _Linking()

    def read(self) -> Module:
        module, text = self._module, self._text
        preamble = syntax.PREAMBLE.parts(text)
        module.root.text = self._take(preamble.end())
        while self._at < len(text) or not self._computations:
            self._read_computation()
        # XLA marks the entry whenever it prints the layout, so text without the mark has lost its end.
        if not self._entry and "entry_computation_layout" in (preamble[2] or ""):
            raise self._cut_off("it has no ENTRY computation")
        return module

    def _expect(self, found: re.Match[str] | None, wanted: str) -> re.Match[str]:
        if found is None:
            raise self._unreadable(wanted)
        return found

    def _read_computation(self) -> None:
        module, line = self._module, self._line
        opening = self._expect(syntax.OPENING.match(self._text, self._at), "the start of an HLO computation")
        name = opening[2]
        if syntax.bare(name) in self._computations:
            raise self._error(line, f"the computation {name} is defined twice")
        if opening[1] and self._entry:
            raise self._error(line, f"{name} is a second ENTRY, after {self._entry}")
        self._entry = name if opening[1] else self._entry
        symbol = Value(module, name, None, Kind.SYMBOL)
        computation = Operation(module, syntax.COMPUTATION, [], [symbol], self._take(opening.end()), line)
        module.body.append(computation)
        region = computation.add_region()
        block = region.add_block(Block(module))
        marked, numbers = self._read_instructions(block)
        region.text = self._take(self._expect(syntax.CLOSING.match(self._text, self._at), "an HLO instruction").end())
        root = marked or block.last
        if root is None:
            raise self._error(line, f"the computation {name} is empty")
        if numbers and set(numbers) != set(map(str, range(len(numbers)))):
            raise self._error(line, f"the parameters of {name} are not numbered 0, 1, 2, … once each")
        block.append(Operation(module, syntax.ROOT, [root.results[0]], (), syntax.ROOT if marked else "", root.line))
        self._computations[syntax.bare(name)] = symbol

    def _read_instructions(self, block: Block) -> tuple[Operation | None, list[str]]:
        """Gives the instruction marked ROOT, and the parameters' numbers."""
        module, text, at, line = self._module, self._text, self._at, self._line
        usual, append, linking = syntax.USUAL_INSTRUCTION.match, block.append, self._linking
        values: dict[str, Value] = {}
        lookup = values.__getitem__
        marked = None
        numbers = []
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
            whole, resolved = found[0], not has_links
            if opcode == "parameter":
                operands = []
                numbers.append(inside.strip())
            elif opcode == "constant" or not inside:
                operands = []
                if inside.count("{") != inside.count("}"):
                    raise self._error(line, f"the braces in the literal of {name} do not balance")
            else:
                try:
                    operands = [*map(lookup, inside.split(", "))]
                except KeyError:
                    operands, resolved = self._operands(inside, values, line), False
            if name in values:
                raise self._error(line, f"{name} is defined twice")
            result = Value(module, name, shape)
            op = Operation(module, opcode, operands, (result,), whole, line)
            if has_links:
                op.links = self._links(attributes, values)
            values[name] = result
            append(op)
            if not resolved:
                report_unresolved(op)
            if root:
                if marked:
                    raise self._error(line, f"{name} is a second ROOT, after {marked.label}")
                marked = op
            at += len(whole)
            line += lines
        self._at, self._line = at, line
        return marked, numbers

    def _operands(self, inside: str, values: dict[str, Value], line: int) -> list[Value]:
        slots = syntax.operand_slots(inside)
        if slots is None:
            raise self._error(line, f"{quote(inside)} is not a list of operands")
        return [self._find(inside[start:stop], values) for _, (start, stop) in slots]

    def _links(self, attributes: str, values: dict[str, Value]) -> list[Value]:
        callees, predecessors = [], []
        for attribute in syntax.split_attributes(attributes):
            if attribute.key in syntax.CALLEE_KEYS:
                callees += [self._find(name, self._computations) for name in syntax.names_in(attribute)]
            elif attribute.key == syntax.CONTROL:
                predecessors += [self._find(name, values) for name in syntax.names_in(attribute)]
        return callees + predecessors

    def _find(self, name: str, known: dict[str, Value]) -> Value:
        """The `%` is optional at each mention."""
        found = known.get(name) or known.get(syntax.bare(name)) or known.get(f"%{name}")
        return found or Value(self._module, name, None, Kind.UNRESOLVED)
