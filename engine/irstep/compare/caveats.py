"""What a comparison cannot know, because the texts do not say it."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from irstep.compare.delta import Delta
from irstep.compare.indexed_ir import IndexedIR
from irstep.ir import Operation
from irstep.ir.snippets import GAP

_LEFT_OUT = "the snippet leaves out some lines"
_UNRESOLVED = "the text does not say which node it uses"


class Caveat(NamedTuple):
    """An op that may differ between the two IRs in a way that their texts do not show."""

    op: Operation
    reason: str


def find_caveats(old: IndexedIR, new: IndexedIR, survivors: Iterable[Operation]) -> list[Caveat]:
    """The ops with an unresolved reference, and those of `survivors` (in `new`) whose data is hidden or rounded."""
    are_resolved = new.revision and new.revision.earlier is old  # only a dump without problems is revised
    unresolved = dict.fromkeys(() if are_resolved else new.with_unresolved_inputs or old.with_unresolved_inputs)
    hidden = _hidden_data(new, (op for op in survivors if op not in unresolved))
    return [*hidden, *(Caveat(op, _UNRESOLVED) for op in unresolved), *(_gaps(new) or _gaps(old))]


def _gaps(side: IndexedIR) -> list[Caveat]:
    """The lines like `...` of a snippet. A format that keeps them as comments has no op for them."""
    module = side.module
    ops = ([op for op in side.ops if op.name == GAP] or [module.format.entry(module)]) if module.has_gaps else []
    return [Caveat(op, _LEFT_OUT) for op in ops]


def suspect_constants(delta: Delta) -> list[Operation]:
    """The surviving constants of the new IR that a pass may have computed anew: they have another name or new users."""
    pairing = delta.pairing
    old_of, old_names, new_names = pairing.old_of, pairing.old.names, pairing.new.names
    with_new_users = {op.input(index).owner for op, indexes in delta.rewired.items() for index in indexes}
    leaves = [op for op in pairing.new.ops if not op.operands and op in old_of]
    return [
        op for op in leaves if (op in with_new_users or old_names[old_of[op]] != new_names[op]) and op.meaning.constant
    ]


def _hidden_data(side: IndexedIR, ops: Iterable[Operation]) -> Iterator[Caveat]:
    inexact, signatures = side.module.format.inexact, side.signatures
    reasons: dict[Hashable, str | None] = {}
    for op in ops:
        printed: Hashable = signatures[op]
        for value in op.operands:
            if value.owner is None:
                printed = printed, value.name
        if printed not in reasons:
            reasons[printed] = inexact(op)
        if reason := reasons[printed]:
            yield Caveat(op, reason)
