"""Makes ops of the module from the text of instructions and from the computations of the next dump."""

from collections.abc import Sequence

from irstep.formats.hlo import syntax
from irstep.ir import Block, Kind, Operation, Rewriter, Value
from irstep.ir.rewriter import Place


class DumpCopier:
    """Copies instructions and computations into the module. Computations are found by name."""

    def __init__(self, rewriter: Rewriter, after: Operation) -> None:
        self._rewriter = rewriter
        self._module = rewriter.module
        self._own = _by_name(rewriter.module.body)
        self._dumps = _by_name(after.blocks[0])

    def is_in_dump(self, computation: Operation) -> bool:
        return syntax.bare(computation.result.name) in self._dumps

    def final_computation(self, name: str) -> Operation | None:
        return self._dumps.get(syntax.bare(name))

    def final_root(self, computation: Operation) -> Operation | None:
        """The root of the dump's computation of the same name."""
        final = self.final_computation(computation.result.name)
        marker = final and final.blocks[0].last
        return marker.operands[0].op if marker and marker.name == syntax.ROOT else None

    def has_computation(self, name: str) -> bool:
        return syntax.bare(name) in self._dumps or self.own_computation(name) is not None

    def instruction(self, text: str, operands: Sequence[Value], at: Place, name: str = "") -> Operation:
        """A new op with this text. Its callees must exist in the module or the dump; its control edges are dropped."""
        parts = syntax.INSTRUCTION.parts(text)
        caller = at.function if isinstance(at, Operation) else at.parent
        assert caller is not None
        links = [self.computation(callee, caller).result for callee in callees_in(text)]
        op = Operation(self._module, parts[4], list(operands), (Value(self._module, name or parts[2], parts[3]),), text)
        op.links = links or ()
        return self._rewriter.insert(op, at)

    def computation(self, name: str, caller: Operation) -> Operation:
        """The module's computation of this name, which is copied from the dump if the module lacks it."""
        if own := self.own_computation(name):
            return own
        original = self._dumps[syntax.bare(name)]
        copy = self.empty_computation(original, caller)
        body = copy.blocks[0]
        values: dict[Value, Value] = {}
        for op in original.blocks[0]:
            operands = [values[value] for value in op.operands if value in values]
            if op.results:
                values[op.result] = self.instruction(op.text, operands, body).result
            else:
                self.end_body(body, operands[0])
        return copy

    def empty_computation(self, original: Operation, caller: Operation) -> Operation:
        """A computation with the header of one in the dump, and no instructions yet."""
        symbol = Value(self._module, original.result.name, None, Kind.SYMBOL)
        copy = Operation(self._module, syntax.COMPUTATION, [], [symbol], original.text)
        copy.add_region(original.regions[0].text).add_block(Block(self._module))
        self._own[syntax.bare(symbol.name)] = copy
        return self._rewriter.insert(copy, caller)

    def end_body(self, body: Block, root: Value) -> None:
        self._rewriter.insert(Operation(self._module, syntax.ROOT, [root], (), syntax.ROOT), body)

    def erase(self, op: Operation) -> None:
        """Erase an unused op. A fusion takes its computation along, unless the dump still has that."""
        self._rewriter.erase(op)
        callee = op.links[0].owner if op.name == "fusion" and op.links else None
        if isinstance(callee, Operation) and callee.alive and not callee.is_used and not self.is_in_dump(callee):
            self._rewriter.erase(callee)

    def own_computation(self, name: str) -> Operation | None:
        own = self._own.get(syntax.bare(name))
        return own if own and own.alive else None


def callees_in(text: str) -> list[str]:
    """The names of the computations that an instruction calls."""
    attributes = syntax.split_attributes(syntax.INSTRUCTION.parts(text)[6])
    return [
        name for attribute in attributes if attribute.key in syntax.CALLEE_KEYS for name in syntax.names_in(attribute)
    ]


def instructions_by_name(root: Operation) -> dict[str, Operation]:
    """A module's instructions. XLA keeps their names unique across computations."""
    return {syntax.bare(op.results[0].name): op for op in root.walk() if op.results and not op.regions}


def _by_name(body: Block) -> dict[str, Operation]:
    return {syntax.bare(op.result.name): op for op in body if op.regions}
