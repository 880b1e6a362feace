"""The difference between two modules: as lists of ops, or as the events that lead from one to the other."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from irstep.compare.apply.patch import observed_steps
from irstep.compare.apply.sync_text import sync_text
from irstep.compare.caveats import Caveat, find_caveats
from irstep.compare.delta import Delta
from irstep.compare.forms import FormDifferences, find_delta_across_forms
from irstep.compare.indexed_ir import IndexedIR
from irstep.errors import InputError
from irstep.ir import Module, Operation, Rewriter
from irstep.ir.edits import Edit
from irstep.trace import Event, PassEnd, PassStart, Step


@dataclass(frozen=True)
class Difference:
    """How two modules differ in structure."""

    same: bool
    added: list[Operation]
    """The ops that only the second module has, of those that its compiler would count."""
    removed: list[Operation]
    """The ops that only the first module has."""
    changed: list[tuple[Operation, Operation]]
    """Ops of both that differ in an input, a type, an attribute, their block, or their place among effects."""
    partners: dict[Operation, Operation]
    """Maps each op of the first module that survives to the op that it is in the second."""
    approximate: bool
    """Whether the modules may differ in more than their texts show. `caveats` says where."""
    caveats: list[Caveat] = field(default_factory=list)
    """The ops whose data is hidden or rounded, or that use an unresolved reference."""
    aspects: dict[Operation, tuple[str, ...]] = field(default_factory=dict)
    """Says for each changed op of the second module what differs, such as `inputs` or `order`."""
    uncounted_added: list[Operation] = field(default_factory=list)
    """What only the second module has, and its compiler would not count as an op, such as a weight."""
    uncounted_removed: list[Operation] = field(default_factory=list)


def difference(a: Module, b: Module) -> Difference:
    """Compare two modules by structure, changing neither."""
    delta = _delta(a, b)
    new_of = delta.pairing.new_of
    partners = {op: new_of[op] for op in delta.pairing.old.ops if op in new_of}
    forms = FormDifferences(delta)
    differing = {*delta.updated, *delta.rewired} - forms.ops
    changed = [(was, now) for was, now in partners.items() if now in differing]
    added, also_added = _split_by_counted(forms.without(delta.created), b)
    removed, also_removed = _split_by_counted(forms.without(delta.erased), a)
    caveats = [*_caveats(delta), *forms.caveats]
    aspects = {now: delta.aspects(now) for _, now in changed}
    if other_weights := a.format.matching.has_other_weights(a, b):
        was, now = a.format.entry(a), b.format.entry(b)
        changed += [(was, now)] * (now not in aspects)
        aspects[now] = (*aspects.get(now, ()), "weights")
    same = forms.are_all and not other_weights
    return Difference(
        same, added, removed, changed, partners, bool(caveats), caveats, aspects, also_added, also_removed
    )


def difference_events(a: Module, b: Module, name: str = "difference") -> Iterator[Event]:
    """Turn `a` into `b`: one pass, with the whole difference as its one step, or with no step if there is none."""
    delta = _delta(a, b)
    forms = FormDifferences(delta)
    approximate = bool(_caveats(delta) or forms.caveats)
    yield PassStart(name, origin="observed", note=forms.note, snapshot=b.file)
    edits = yield from carry_over(delta, {}, forms, as_one=True)
    ops = b.size()
    created, erased = (a.format.counted_among(forms.without(ops)) for ops in (delta.created, delta.erased))
    yield PassEnd(not forms.are_all, ops, len(created), len(erased), edits, approximate)


def carry_over(
    delta: Delta, texts: dict[str, str], forms: FormDifferences, as_one: bool = False
) -> Generator[Step, None, list[Edit]]:
    """Turn the old module into the new one, and yield the observed steps.

    Returns the last edits, which only copy names and text.
    """
    rewriter = Rewriter(delta.pairing.old.module, delta.pairing.old.top)
    yield from observed_steps(delta, rewriter, as_one, forms.ops)
    reprinting = rewriter.commit()[0]
    sync_text(delta.pairing, rewriter, texts)
    return [*reprinting, *rewriter.commit()[0]]


def _caveats(delta: Delta) -> list[Caveat]:
    pairing = delta.pairing
    old, new = pairing.old, pairing.new
    survivors = {op: pairing.old_of[op] for op in new.ops if op in pairing.old_of}
    uncompared = new.module.format.matching.uncompared(old.module, new.module, survivors)
    return [*(Caveat(op, reason) for op, reason in uncompared.items()), *find_caveats(old, new, survivors)]


def _split_by_counted(ops: list[Operation], module: Module) -> tuple[list[Operation], list[Operation]]:
    """The ops that the compiler would count, and the others, apart from those that only give a text its structure."""
    counted = set(module.format.counted(module)) if ops else set()
    others = (op for op in ops if op not in counted and op.results and not op.regions)
    return [op for op in ops if op in counted], list(others)


def _delta(a: Module, b: Module) -> Delta:
    if a.format.name != b.format.name:
        raise InputError(b.file, 1, f"this is {b.format.title}, and {a.file} is {a.format.title}")
    return find_delta_across_forms(IndexedIR(a), IndexedIR(b))
