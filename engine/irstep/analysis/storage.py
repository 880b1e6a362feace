"""Which values share storage, and which of them may be overwritten. A format describes its ops in `Semantics`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

from irstep.analysis.calls import callees
from irstep.ir import Analysis, Kind, Meaning, Module, Operation, Value
from irstep.ir.semantics import StorageUse
from irstep.ir.snippets import is_snippet, may_be_used_outside

_INPUTS = "the storage that the program is given, where any two inputs may be the same"
_INDIRECT_RESULTS = "all that a function returns when it is called through a value"
_LONGEST_VIEW_CHAIN = 64


class Accesses(NamedTuple):
    """The buffers that an op reads, and those that it writes."""

    reads: list[Value]
    writes: list[Value]


def accesses(op: Operation) -> Accesses:
    """The buffers that the op itself reads and writes, each named by its `base`. It looks only at ops nearby."""
    use = op.module.format.semantics.storage_use(op)
    return Accesses(list(map(base, use.reads)), list(map(base, use.writes)))


def base(value: Value) -> Value:
    """The value that this one is a view or an in-place result of, or else itself. Different bases may still alias."""
    for _ in range(_LONGEST_VIEW_CHAIN):
        op = value.op
        aliases = op.module.format.semantics.storage_use(op).aliases if op else ()
        sources = {source for alias, source in aliases if alias is value}
        if len(sources) != 1:
            break
        (value,) = sources
    return value


class Storage(Analysis):
    """The values of a module that in-place ops may overwrite, and what that means for the ops that use them.

    Storage flows from a value to its aliases: through views and lists, into regions and calls, and out of them. A write
    reaches back to every source of the written value, and from those forward to all their aliases. Both walks are
    linear, and ignore when and whether a write runs.

    Erasing ops, or merging ops that `meaning` allows to merge, adds no write, so a pass may keep one instance.
    """

    depends_on = ("inserted", "removed", "inputs", "structure", "name", "type", "text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._semantics = module.format.semantics
        self._written: set[Hashable] = set()
        """The values through which a write may go, in the program or after it has exported them."""
        self._overwritten: set[Hashable] = set()
        """The values whose contents may change, also by a write through another value."""
        self._meanings: dict[Operation, Meaning] = {}
        """The meaning of each op, where the flows were followed."""
        if self._semantics.has_mutable_values(module):
            flows = _Flows(module)
            self._written = _reachable(flows.written, flows.sources)
            self._overwritten = _reachable(self._written, flows.aliases)
            self._written |= _reachable(flows.exported, flows.sources)
            for op, (meaning, use) in flows.uses.items():
                self._meanings[op] = self._refine(op, meaning, use) if self._written else meaning

    def meaning(self, op: Operation) -> Meaning:
        """The op's meaning in this module, where a pure op may not be pure after all.

        It `reads` if an operand may be overwritten, and `allocates` if a result may be overwritten or is exported.
        """
        return self._meanings.get(op) or self.module.format.meaning(op)

    def _refine(self, op: Operation, meaning: Meaning, use: StorageUse) -> Meaning:
        if meaning.terminator or meaning.parameter or not (meaning.pure or meaning.known):
            return meaning
        writes = bool(use.writes) or (bool(op.links) and not self._written.isdisjoint(callees(op)))
        reads = not self._overwritten.isdisjoint([*use.reads, *op.results] if op.regions else use.reads)
        only_forwards = use.aliases and not use.reads
        allocates = not only_forwards and not self._written.isdisjoint(op.results)
        if not (reads or writes or allocates):
            return meaning
        return _with_effects(meaning, reads, writes, allocates)

    def unordered_read(self, op: Operation) -> Value | None:
        """An operand that may be overwritten, if neither the text nor a token says when the op reads it."""
        if self._semantics.runs_in_text_order or not self._overwritten or self.meaning(op).pure:
            return None
        found = next((value for value in self._semantics.storage_use(op).reads if value in self._overwritten), None)
        return None if found is None or any(map(self.module.format.is_effect, op.operands)) else found


class _Flows:
    """The graph along which storage flows. Besides values, it has junctions that keep it linear in size.

    A function or an op with regions is the junction for what enters it, and its first region for what leaves it.
    """

    def __init__(self, module: Module) -> None:
        self._semantics = semantics = module.format.semantics
        self.sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.aliases: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.written: list[Hashable] = []
        self.exported: list[Hashable] = []
        self.uses: dict[Operation, tuple[Meaning, StorageUse]] = {}
        meaning_of, snippet = module.format.meaning, is_snippet(module)
        for op in module.ops():
            meaning = meaning_of(op)
            if meaning.function:
                self._add_function(op)
                continue
            self.uses[op] = meaning, semantics.storage_use(op)
            self._add_op(op, *self.uses[op])
            if snippet:  # the lines that are left out may write whatever they can name
                self.written += [_INPUTS, *filter(may_be_used_outside, op.results)]

    def _add(self, sources: Iterable[Hashable], aliases: Sequence[Hashable]) -> None:
        for source in sources:
            if not (isinstance(source, Value) and source.kind is Kind.LITERAL):
                self.aliases[source] += aliases
                for alias in aliases:
                    self.sources[alias].append(source)

    def _references(self, values: Iterable[Value]) -> list[Value]:
        return list(filter(self._semantics.is_reference, values))

    def _add_op(self, op: Operation, meaning: Meaning, use: StorageUse) -> None:
        self.written += use.writes
        self.exported += use.exports
        if use.stores_globally:
            self.written += [_INPUTS, *use.stores_globally]
        if use.loads_globally:
            self._add([_INPUTS], use.loads_globally)
        for alias, source in use.aliases:
            self._add([source], [alias])
        for value in op.operands:
            if value.owner is None:
                self._add_undefined(value)
        called = callees(op) if op.links else []
        for callee in called:
            self._add_call(op, callee)
        if meaning.parameter:
            self._add([op.function], self._references(op.results))
        elif meaning.terminator and op.parent is not None:
            self._add_terminator(op, op.parent)
        elif not (meaning.pure or meaning.known or called):
            self._add([_INDIRECT_RESULTS], self._references(op.results))
        if op.regions:
            self._add([*op.operands, op.regions[0]], [op])
            self._add([op], [*_arguments(op), *op.results] if _arguments(op) else [])
            self._add([op.regions[0]], op.results)

    def _add_undefined(self, value: Value) -> None:
        if value.kind is Kind.EXTERNAL:
            self._add([_INPUTS], self._references([value]))
        elif value.kind is Kind.UNRESOLVED:
            self._add(value.candidates, [value])

    def _add_call(self, call: Operation, callee: Operation) -> None:
        arguments = _arguments(callee)
        if len(arguments) == len(call.operands):
            for operand, argument in zip(call.operands, arguments, strict=True):
                self._add([operand], [argument])
        else:
            self._add(call.operands, [callee])
        self._add(callee.regions[:1], call.results)

    def _add_terminator(self, op: Operation, parent: Operation) -> None:
        self._add(op.operands, [argument for target in op.successors for argument in target.arguments])
        if len(op.operands) == len(parent.results) and not (parent.meaning.function or _arguments(parent)):
            for operand, result in zip(op.operands, parent.results, strict=True):
                self._add([operand], [result])
        else:
            self._add(op.operands, [parent.regions[0]])

    def _add_function(self, function: Operation) -> None:
        module, arguments = function.module, self._references(_arguments(function))
        self._add([function], arguments)
        uses = [use for symbol in function.results for use in symbol.use_set]
        is_value = any(index >= 0 or module.format.link_role(user, ~index) != "callee" for user, index in uses)
        if is_value or any(map(module.ambiguous_references, function.results)):
            self.written.append(function)  # its callers are not known, so its arguments may be anything
            self._add(function.regions[:1], [_INDIRECT_RESULTS])
        elif not uses:
            self._add([_INPUTS], [function])


@cache
def _with_effects(meaning: Meaning, reads: bool, writes: bool, allocates: bool) -> Meaning:
    reads, writes = reads or meaning.reads, writes or meaning.writes
    return replace(meaning, pure=False, reads=reads, writes=writes, allocates=allocates or meaning.allocates)


def _arguments(op: Operation) -> list[Value]:
    return [argument for region in op.regions for block in region.blocks[:1] for argument in block.arguments]


def _reachable(starts: Iterable[Hashable], edges: Mapping[Hashable, Sequence[Hashable]]) -> set[Hashable]:
    found = set(starts)
    pending = list(found)
    while pending:
        for other in edges.get(pending.pop(), ()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def pinned_by_storage(op: Operation) -> Literal["writes"] | None:
    """`Format.pinned` for a format with in-place ops.

    Even a pure op may not move past writes if it reads a value that may be overwritten.
    """
    meanings = () if op.meaning.function else map(Storage.of(op.module).meaning, op.walk())
    return "writes" if any(meaning.reads for meaning in meanings) else None
