"""Reads the new text of one function as if it stood in its module."""

from irstep.errors import InputError
from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.mlir.scopes import Symbols, functions_named
from irstep.formats.mlir.shape import Shape, code_of, shape_of
from irstep.ir import Kind, Module, Node, Operation, Value
from irstep.ir.dumps import Excerpt
from irstep.ir.format import Rereading
from irstep.ir.printer import print_op


class Excerpts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._symbols: Symbols = {}
        self._named: dict[tuple[str, str], list[Operation]] = {}
        for op in module.ops():
            if (op.regions or "sym_name" in op.text) and (symbol := _shape(op).symbol):
                self._symbols.setdefault((op.parent, symbol), op)
                self._named.setdefault((op.name, symbol), []).append(op)

    def find(self, excerpt: Excerpt) -> Operation | None:
        named = self._named.get((excerpt.operator, excerpt.symbol), [])[excerpt.number :]
        return named[0] if named and named[0].meaning.function else None

    def reread(self, function: Operation, excerpt: Excerpt) -> Rereading | None:
        printed, new = print_op(function), self._read(excerpt.new, function.line)
        if new is None or (new.name, new.label) != (function.name, function.label) or not printed.endswith(excerpt.old):
            return None
        new.text = printed.removesuffix(excerpt.old) + new.text  # comments and aliases between top-level functions
        block, home = function.block, new.block
        assert block is not None and home is not None
        home.name, home.text, home.line = block.name, block.text, block.line
        return Rereading(new, {block: home, **self._link(function, new)})

    def _read(self, text: str, line: int) -> Operation | None:
        try:
            module = self._module.format.read(text, self._module.file, line or 1)
        except InputError:
            return None
        function = next((op for op in module.ops() if op.meaning.function), None)
        return function if function and not module.problems and print_op(function) == text else None

    def _link(self, old: Operation, new: Operation) -> dict[Node, Node]:
        """Give the new function's ops their callees, and a stand-in to each callee of either function."""
        stand_ins: dict[Value, Value] = {old.result: new.result}

        def stand_in(symbol: Value) -> Value:
            if symbol not in stand_ins:
                stand_ins[symbol] = Value(new.module, symbol.name, None, Kind.SYMBOL)
                Operation(new.module, symbol.maker.name if symbol.maker else "", [], (stand_ins[symbol],), "")
            return stand_ins[symbol]

        for op in new.walk():
            if (op.regions or "@" in op.text) and (references := _shape(op).references):
                op.drop_uses()
                op.links = list(map(stand_in, functions_named(references, old, self._symbols))) or ()
                op.add_uses()
        return {old_link: stand_in(old_link) for old_link in (*stand_ins, *(v for op in old.walk() for v in op.links))}


def _shape(op: Operation) -> Shape:
    if not op.text or op.name == UNREADABLE:
        return Shape((), "", False, ())
    layout, code = code_of(op)
    return shape_of(op.name, layout.generic, code, sum(layout.groups))
