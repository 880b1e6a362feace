"""Reads the new text of one function or inner module, without reading the rest of its module again."""

from bisect import insort
from collections.abc import Iterable

from irstep.errors import InputError
from irstep.formats.mlir.logs.splicing import anchor_identity
from irstep.formats.mlir.parsing.name_slots import DEFINES
from irstep.formats.mlir.parsing.scopes import Symbols, functions_named
from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.mlir.text.op_summary import OpSummary, code_of, summarize, syntaxes_of
from irstep.ir import Block, Module, Node, Operation, Value
from irstep.ir.dumps import Excerpt
from irstep.ir.format import Rereading
from irstep.ir.printer import pieces, print_op


class ChangedFunctionReader:
    """The `ExcerptReader` for MLIR logs."""

    def __init__(self, module: Module) -> None:
        self._module = module
        holders = _possible_symbols(module.ops())
        self._symbols = _symbols_of(holders)
        self._named: dict[tuple[str, str], list[Operation]] = {}
        self._outdated: Operation | None = None
        """The op that was last reread. What is inside it is left out of the tables until they are needed."""
        self._last_read: dict[Operation, tuple[str, str]] = {}
        """For each op that was reread, the text in front of it and its new text, which spare printing it."""
        for op, identity in _anchors(holders):
            self._named.setdefault(identity, []).append(op)

    def find(self, change: Excerpt) -> Operation | None:
        if self._outdated:
            self._enter_contents(self._outdated)
            self._outdated = None
        named = self._named.get((change.operator, change.symbol), [])
        return named[change.number] if change.number < len(named) else None

    def reread(self, function: Operation, change: Excerpt) -> Rereading | None:
        last = self._last_read.get(function)
        printed = "".join(last) if last and last[1] == change.old else print_op(function)
        new = self._read(change.new, function.line)
        if new is None or _identity(new) != _identity(function) or not printed.endswith(change.old):
            return None
        new.text = printed.removesuffix(change.old) + new.text  # comments and aliases between top-level functions
        block, home = function.block, new.block
        assert block is not None and home is not None
        home.name, home.text, home.line = block.name, block.text, block.line
        linker = _Linker(function, new, self._symbols)
        linker.link_callees()
        if not linker.link_callers():
            return None
        self._drop_contents(function)
        self._last_read[function] = printed.removesuffix(change.old), change.new
        return Rereading(new, {block: home, **linker.placeholders})

    def _read(self, text: str, line: int) -> Operation | None:
        try:
            module = self._module.format.read(f"module {{\n{text}}}\n", self._module.file, (line or 1) - 1)
        except InputError:
            return None
        op = next((op for part in module.body for block in part.blocks for op in block), None)
        if op is None or module.problems or _written(op) != text.replace(DEFINES * 2, DEFINES):
            return None
        module.root.regions[0].text = self._module.root.regions[0].text  # the resources, which no nested dump has
        return op

    def _drop_contents(self, outer: Operation) -> None:
        self._outdated, inside = outer, _possible_symbols(outer.walk())[1:]
        for op, identity in _anchors(inside):
            self._named[identity].remove(op)
        for key in _symbols_of(inside):
            del self._symbols[key]

    def _enter_contents(self, outer: Operation) -> None:
        inside = _possible_symbols(outer.walk())[1:]
        self._symbols |= _symbols_of(inside)
        for op, identity in _anchors(inside):
            insort(self._named.setdefault(identity, []), op, key=_text_order)


class _Linker:
    """Gives the new op's module a placeholder for each outer node that either op calls, or is called by."""

    def __init__(self, old: Operation, new: Operation, outside: Symbols) -> None:
        self.placeholders: dict[Node, Node] = {}
        self._old, self._new, self._old_ops = old, new, list(old.walk())
        self._outside, self._inside = outside, _symbols_of(_possible_symbols(new.walk()))

    def link_callees(self) -> None:
        for op in self._new.walk():
            has_symbol = "@" in op.text or (op.regions and any("@" in region.text for region in op.regions))
            if has_symbol and (references := _summary(op).references):
                op.drop_uses()
                op.links = [link for path in references for link in self._callee(path, op)] or ()
                op.add_uses()
        inside = set(self._old_ops)
        for link in (link for op in self._old_ops for link in op.links if link.owner not in inside):
            self._value(link)

    def link_callers(self) -> bool:
        """Copy the outer callers of functions in the op, which a pass may replace. False if that is not possible."""
        inside = set(self._old_ops)
        functions = [op for op in self._old_ops[1:] if op.regions and op.meaning.function]
        callers = {user: None for function in functions for user in function.users if user not in inside}
        if any(caller.regions or caller.successors or caller.block is self._old.block for caller in callers):
            return False
        return all(map(self._copy_caller, callers))

    def _callee(self, path: tuple[str, ...], op: Operation) -> list[Value]:
        return functions_named([path], op, self._inside) or [
            self._value(link) for link in functions_named([path], self._old, self._outside)
        ]

    def _copy_caller(self, caller: Operation) -> bool:
        own, links = _summary(self._old).symbol, []
        for path in _summary(caller).references:
            found = functions_named([path], caller, self._outside)
            if found and found[0].owner in self._old_ops:
                links += functions_named([path[path.index(own) :]], self._new, self._inside) if own in path else []
            else:
                links += map(self._value, found)
        operands, results = list(map(self._value, caller.operands)), list(map(self._value, caller.results))
        copy = self.placeholders[caller] = Operation(
            self._new.module, caller.name, operands, results, caller.text, caller.line
        )
        copy.links = links
        block = caller.block
        assert block is not None
        home = self.placeholders.setdefault(block, Block(copy.module, block.name, block.text, block.line))
        assert isinstance(home, Block)
        home.append(copy)
        return len(links) == len(caller.links)

    def _value(self, value: Value) -> Value:
        if value not in self.placeholders:
            copy = self.placeholders[value] = Value(self._new.module, value.name, value.type, value.kind)
            Operation(self._new.module, value.maker.name if value.maker else "", [], (copy,), "")
        found = self.placeholders[value]
        assert isinstance(found, Value)
        return found


def _written(op: Operation) -> str:
    """The text from which an op was just read, which is quicker to get than its printed text."""
    return "".join([piece.text for piece in pieces(op)]).replace(DEFINES * 2, DEFINES)


def _possible_symbols(ops: Iterable[Operation]) -> list[Operation]:
    """The ops that may define a symbol or be an anchor. Loops and branches mostly show at once that they do not."""
    return [op for op in ops if "sym_name" in op.text or (op.regions and _may_be_named(op))]


def _may_be_named(op: Operation) -> bool:
    return "@" in op.text or op.name.endswith(("module", ".initializer")) or "sym_name" in op.regions[-1].text


def _symbols_of(ops: Iterable[Operation]) -> Symbols:
    symbols: Symbols = {}
    for op in ops:
        if symbol := _summary(op).symbol:
            symbols.setdefault((op.parent, symbol), op)
    return symbols


def _anchors(ops: Iterable[Operation]) -> list[tuple[Operation, tuple[str, str]]]:
    """The ops that a nested pass may run on, each with its operator and symbol."""
    inner = (op for op in ops if op.regions and op.text and op.block is not op.module.body)
    return [(op, identity) for op in inner if (identity := _identity(op))]


def _identity(op: Operation) -> tuple[str, str] | None:
    syntaxes = syntaxes_of(op)
    return anchor_identity(syntaxes[0], syntaxes[-1])


def _text_order(op: Operation) -> list[tuple[int, int]]:
    outwards = (op, *op.ancestors())
    return [(each.block.id, each.position()) for each in reversed(outwards) if each.block]


def _summary(op: Operation) -> OpSummary:
    if not op.text or op.name == UNREADABLE:
        return OpSummary((), "", False, ())
    syntax, code = code_of(op)
    return summarize(op.name, syntax.generic, code, sum(syntax.groups))
