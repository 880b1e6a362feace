"""Copies ops from the result of a conversion into a module in which other ops are not converted yet."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence

from irstep.compare.apply.copier import Copier
from irstep.compare.apply.sentences import StepEffects
from irstep.compare.delta import have_same_type
from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing
from irstep.formats.mlir.reports.debug_log.casts import Casts
from irstep.formats.mlir.reports.reruns.names import StableNames, scope_of
from irstep.formats.mlir.reports.reruns.op_order import ConversionOrder
from irstep.formats.mlir.reports.reruns.printed import without_locations
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Block, Kind, Operation, Rewriter, Value

PREDECESSORS = re.compile(r" *// (?:\d+ )?preds?: .*")


class PartlyConverted:
    """A module between the input and the result of a conversion, and which of the result's nodes it has so far."""

    def __init__(
        self,
        kept: Mapping[Operation, Operation],
        made: Mapping[Operation, Sequence[Operation]],
        rewriter: Rewriter,
        names: StableNames,
    ) -> None:
        """`kept` has the ops that are in the result too, the outermost first. `made` has the new ops of each root."""
        (before, after), self._module = next(iter(kept.items())), rewriter.module
        self._rewriter, self._names, self._made = rewriter, names, dict(made)
        self._pairing = Pairing(IndexedIR(before.module, before), IndexedIR(after.module, after))
        self._old_of, self._new_of = self._pairing.old_of, self._pairing.new_of
        self._old_of.clear()  # it pairs the two tops' arguments whatever their types
        self._new_of.clear()
        self._copier, self._casts = Copier(self._pairing, before.module), Casts(rewriter)
        self._maker = {new: root for root, ops in made.items() for new in ops}
        self._entered_by = {block: root for new, root in reversed(self._maker.items()) for block in new.successors}
        self._waiting, self._updated, self._own_casts = set(made), set[Operation](), set[Operation]()
        self._layout = ConversionOrder(
            self._pairing, rewriter, lambda op: [kept[op]] if op in kept else made.get(op, ())
        )
        for old, new in kept.items():
            self._keep(old, new)
        self._outer = {value.name: value for op in before.walk() for value in op.links}
        self._placeholder_uses: dict[Value, list[tuple[Operation, int]]] = {}
        """For a value of the result that a later root makes: the uses that have that root's value meanwhile."""
        self._interim: dict[Value, Value] = {}
        """For a value of the result, that of an op which is in neither dump and will be converted to it."""
        self._interim_ops: list[Operation] = []
        self._effects, self._scope = StepEffects(), ""

    def made_by(self, root: Operation) -> Sequence[Operation]:
        """The ops of the result that a root's pattern and those nested in it make, at whatever location."""
        ops = [op for op in self._made[root] if op not in self._old_of]
        return self._with_needs(ops, self._new_of.get(root))

    def make_root(self, text: str, ops: Sequence[Operation], outer: Operation) -> Operation | None:
        """Make an op that the pattern of `outer` makes, and that a nested pattern turns into `ops`.

        None if it is not clear which of their values its results become.
        """
        parsed = list(self._module.format.read(f"module {{\n{text}\n}}\n").root.walk())[-1]
        values = (value for op in ops for value in op.results)
        outputs = [value for value in values if not (value.users and set(ops).issuperset(value.users))]
        types = [value.type for value in parsed.results]
        if len(outputs) != len(types):
            return None
        if len(types) > 1:  # only their types tell several results apart
            types = [*text.rpartition(" : ")[2].split(", ")]
            spelled_types = [
                without_locations(value.op.text).rstrip().rpartition(" : ")[2] for value in outputs if value.op
            ]
            if len(set(types)) < len(types) or types != spelled_types:
                return None
        results = [Value(self._module, "%0", type) for type in types]
        self._interim.update(zip(outputs, results, strict=True))
        spelled = f"{indent_of(ops[0].text)}{', '.join('%0' for _ in results)} = {text.partition(' = ')[2]}\n"
        op, self._scope = Operation(self._module, parsed.name, [], results, spelled), scope_of(outer)
        self._layout.target[op], self._made[op] = ops[-1], ops
        self._maker.update(dict.fromkeys(ops, op))
        self._waiting.add(op)
        for result in results:
            self._name([result])
        self._interim_ops.append(self._rewriter.insert(op, self._layout.place(op, outer) or outer))
        return op

    def _keep(self, old: Operation, new: Operation) -> None:
        pair, format = self._pairing.pair, self._module.format

        def pair_values(olds: Sequence[Value], news: Sequence[Value]) -> None:
            if len(olds) == len(news) and all(have_same_type(*two, format) for two in zip(olds, news, strict=True)):
                for two in zip(olds, news, strict=True):
                    pair(*two)

        pair(old, new)
        pair_values(old.results, new.results)
        for region, other in zip(old.regions, new.regions, strict=False):
            pair(region, other)
            for block in region.blocks if other.blocks else ():
                home = other.blocks[0] if block is region.blocks[0] else self._home(block)
                if home and home.region is other and home not in self._old_of:
                    pair(block, home)
                    pair_values(block.arguments, home.arguments)
                    self._layout.present.add(home)

    def _home(self, block: Block) -> Block | None:
        """The block of the result that has the place of a block's first op."""
        target = self._layout.target.get(block.first) if block.first else None
        return target.block if target else None

    def _with_needs(self, ops: Iterable[Operation], own: Operation | None = None) -> list[Operation]:
        """The ops of the result, and those around them, inside them and used by them that no other root makes."""
        rank, found = self._layout.rank, set(ops)
        pending = [*found, *filter(None, [own])]
        while pending:
            op = pending.pop()
            contents = [inner for block in op.blocks for inner in block if op is not own]
            if any(inner in self._old_of or self._maker.get(inner) in self._waiting for inner in op.walk() if contents):
                # The op takes over a body, in which the ops of unknown origin wait until something uses them.
                contents = [inner for inner in contents if inner.next is None and not inner.regions]
            for other in (op.parent, *contents, *(value.maker for value in op.inputs)):
                is_missing = other in rank and other not in self._old_of and other not in found
                if other and is_missing and self._maker.get(other) not in self._waiting:
                    found.add(other)
                    pending.append(other)
        return sorted(found, key=rank.__getitem__)

    def _use_placeholders(self, ops: Sequence[Operation]) -> list[Value]:
        """Use values of the module as placeholders for inputs that do not exist yet. Returns those inputs."""
        borrowed, among, blocks = [], set(ops), {block for op in ops for block in op.successors}
        for value in (value for op in ops for value in op.inputs if value not in self._old_of):
            maker = value.maker
            if maker not in self._layout.rank:
                self._old_of[value] = self._outer.get(value.name) or self._external(value)
            elif maker not in among and not self._comes_with(value, blocks):
                self._old_of[value] = self._stand_in(value) or self._external(value)
                borrowed.append(value)
        return borrowed

    def _comes_with(self, value: Value, blocks: Container[Block]) -> bool:
        """Whether a value is an argument of a block that the module has, or gets in this step."""
        return isinstance(value.owner, Block) and (value.owner in self._layout.present or value.owner in blocks)

    def _stand_in(self, value: Value) -> Value | None:
        """The result of the later root that makes a value, or the block that takes it as an argument."""
        owner = value.owner
        if value in self._interim:
            return self._interim[value]
        if isinstance(owner, Block):
            root, index = self._entered_by.get(owner), value.index - len(owner.arguments)
        else:
            root, index = self._old_of.get(owner) or self._maker.get(owner or self._pairing.new.top), value.index
        found = root.results[index] if root and root.alive and -len(root.results) <= index < len(root.results) else None
        return found if found and (found.kind is Kind.SYMBOL) == (value.kind is Kind.SYMBOL) else None

    def _resolve_placeholders(self, borrowed: Sequence[Value]) -> None:
        """Note the uses of the stand-ins, and mend those of earlier steps whose values now exist."""
        for value in borrowed:
            del self._old_of[value]
            uses = [(self._old_of[user], index) for user, index in value.uses if user in self._old_of]
            self._placeholder_uses[value] = [(user, index) for user, index in uses if user not in self._waiting]
            for user, index in self._placeholder_uses[value] if value in self._interim else ():
                self._rewriter.set_operand(user, index, self._casts.as_type(self._interim[value], value.type, user))
        for value in [value for value in self._placeholder_uses if value in self._old_of]:
            for user, index in self._placeholder_uses.pop(value):
                if user.alive and -len(user.links) <= index < len(user.operands):
                    self._rewriter.set_operand(user, index, self._old_of[value])

    def _external(self, value: Value) -> Value:
        return Value(self._module, value.name, value.type, Kind.EXTERNAL)

    def _copy(self, ops: Sequence[Operation], root: Operation, blocks: Sequence[Block] = ()) -> None:
        layout, copies = self._layout, list(map(self._copier.op, ops))
        for op, copy in zip(ops, copies, strict=True):
            self._name([value for value in copy.results if value.kind is Kind.RESULT])
            layout.start_regions(op)
            layout.target[copy] = op
        entries = [region.blocks[0] for op in ops for region in op.regions if region.blocks]
        for block in (*entries, *layout.add_blocks([*blocks, *(block for op in ops for block in op.successors)])):
            copy_of_block = self._old_of[block]
            self._rewriter.set_field("text", [(copy_of_block, PREDECESSORS.sub("", copy_of_block.text))])
            for node in (copy_of_block, *copy_of_block.arguments):
                self._name([node])
        for copy in copies:
            self._rewriter.insert(copy, layout.place(copy, root) or root)
        self._effects.created += copies

    def _name(self, nodes: Sequence[Value | Block]) -> None:
        self._rewriter.set_field("name", zip(nodes, self._names.fresh(nodes, self._scope), strict=True))
