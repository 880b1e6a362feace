"""Finds the differences between two modules that come only from the form in which an op is printed."""

from collections.abc import Sequence
from itertools import zip_longest

from irstep.compare.caveats import Caveat
from irstep.compare.delta import NO_UPDATE, Delta, Update, find_delta, have_same_type
from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.pairing import Pairing
from irstep.ir import Block, Operation, Value
from irstep.ir.forms import FormPairing, PrintedForms
from irstep.textutil import counted


class FormDifferences:
    """The part of a delta that is not a change to the program. The delta still turns one text into the other."""

    def __init__(self, delta: Delta) -> None:
        self._delta = delta
        self.ops: set[Operation] = set()
        """The changed ops of the new module that differ only in form, and the ops that only one form prints."""
        self.caveats: list[Caveat] = []
        """Those of the changed ops that may differ in more."""
        old_of, new_of = delta.pairing.old_of, delta.pairing.new_of
        align = delta.pairing.new.module.format.forms.align
        for new in {**delta.updated, **delta.rewired}:
            old = old_of[new]
            if alignment := align(old, new):
                implied = {op for op in alignment.implied if op not in old_of and op not in new_of}
                self.ops |= implied
                if self._is_same(old, new, alignment):
                    self.ops.add(new)
                    self.caveats += [Caveat(new, alignment.caveat)] if alignment.caveat else []

    @property
    def are_all(self) -> bool:
        """Whether the two modules differ only in form."""
        delta = self._delta
        return all(map(self.ops.issuperset, (delta.created, delta.erased, delta.updated, delta.rewired)))

    @property
    def real_changes(self) -> int:
        """How many ops differ in more than form."""
        delta = self._delta
        return len({*delta.created, *delta.erased, *delta.updated, *delta.rewired} - self.ops)

    @property
    def note(self) -> str:
        """A sentence about these differences, for their pass; empty if there are none."""
        if not self.ops:
            return ""
        if self.are_all:
            return "The two texts print some ops in different forms, and show no other difference."
        return f"The two texts print {counted(len(self.ops), 'op')} in different forms, which is not shown as a change."

    def without(self, ops: list[Operation]) -> list[Operation]:
        """Those of the added or removed ops that are real changes."""
        return [op for op in ops if op not in self.ops]

    def _is_same(self, old: Operation, new: Operation, alignment: FormPairing) -> bool:
        old_of = self._delta.pairing.old_of
        if self._delta.updated.get(new, NO_UPDATE) & (Update.MOVED | Update.REORDERED):
            return False
        before, after = self._keys(alignment.old_operands), self._keys(alignment.new_operands)
        return (
            (before == after if alignment.ordered else set(before) == set(after))
            and (
                self._keys(old.links) == self._keys(new.links)
                or (bool(alignment.caveat) and not (old.links and new.links))
            )
            and list(old.successors) == [old_of.get(block) for block in new.successors]
            and self._have_same_blocks(old, new)
        )

    def _have_same_blocks(self, old: Operation, new: Operation) -> bool:
        old_of, format = self._delta.pairing.old_of, new.module.format
        if format.forms.hides_ops(old) or format.forms.hides_ops(new):
            return True
        before, after = self._printed_blocks(old), self._printed_blocks(new)
        return len(before) == len(after) and all(
            old_of.get(now) is was
            and [old_of.get(value) for value in now.arguments] == was.arguments
            and all(have_same_type(old_of[value], value, format) for value in now.arguments)
            for was, now in zip(before, after, strict=True)
        )

    def _printed_blocks(self, op: Operation) -> list[Block]:
        """The op's blocks, without the empty ones, which a form may leave out."""
        blocks = (block for region in op.module.format.matching.regions(op) for block in region.blocks)
        return [block for block in blocks if block.arguments or not self.ops.issuperset(block)]

    def _keys(self, values: Sequence[Value]) -> list[object]:
        """What each value is in the old module; for one that no op defines, what it is compared by."""
        old_of = self._delta.pairing.old_of
        return [old_of.get(value, value) if value.owner else ownerless_key(value) for value in values]


def find_delta_across_forms(old: IndexedIR, new: IndexedIR) -> Delta:
    """Like `find_delta`, for IRs that may print their ops in different forms.

    Pairing in text order is tried too, since the matcher relies on what the ops' texts say.
    """
    pairing = _pair_in_text_order(old, new)
    if pairing is None:
        return find_delta(old, new)
    in_order = Delta(pairing)
    if FormDifferences(in_order).are_all:
        return in_order
    return min(find_delta(old, new), in_order, key=lambda delta: FormDifferences(delta).real_changes)


def _pair_in_text_order(old: IndexedIR, new: IndexedIR) -> Pairing | None:
    """Pair the ops by their places in the text.

    None unless both sides have the same operators in the same order, and some op is in different forms.
    """
    forms = new.module.format.forms
    if type(forms) is PrintedForms or old.top.block is not None:
        return None
    pairs, implied, differs_in_form = [], set[Operation](), False
    olds, news = ((op for op in side.ops[1:] if op not in implied) for side in (old, new))
    for was, now in zip_longest(olds, news):
        if was is None or now is None or was.name != now.name:
            return None
        may_differ = was.regions or now.regions or old.signatures[was] != new.signatures[now]
        if may_differ and (alignment := forms.align(was, now)):
            implied.update(alignment.implied)
            differs_in_form = True
        pairs.append((was, now))
    if not differs_in_form:
        return None
    pairing = Pairing(old, new)
    for was, now in pairs:
        if len(was.regions) == len(now.regions):
            pairing.pair_ops(was, now)
        else:  # one form leaves out the empty regions
            pairing.pair(was, now)
            pairing.pair_values(was.results, now.results)
            for regions in zip(*([each for each in op.regions if each.blocks] for op in (was, now)), strict=False):
                pairing.pair(*regions)
        for blocks in zip(was.blocks, now.blocks, strict=False):
            pairing.pair_blocks(*blocks)
    return pairing
