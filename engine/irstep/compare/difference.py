"""The difference between two modules: as lists of ops, or as the events that lead from one to the other."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from irstep.compare.apply.patch import observed_steps
from irstep.compare.apply.sync_text import settle
from irstep.compare.delta import Delta, find_delta
from irstep.compare.snapshot import Snapshot
from irstep.errors import InputError
from irstep.ir import Module, Operation, Rewriter
from irstep.ir.edits import Edit
from irstep.registry import collector_paused
from irstep.trace import Event, PassEnd, PassStart, Step


@dataclass(frozen=True)
class Difference:
    same: bool
    added: list[Operation]
    """Ops of the second module, of those that its compiler would count."""
    removed: list[Operation]
    """Ops of the first."""
    changed: list[tuple[Operation, Operation]]
    """Ops of both that differ in an input, a type, an attribute, their block, or their place among effects."""
    partners: dict[Operation, Operation]
    """For each op of the first module that survives, the op that it is in the second."""
    approximate: bool
    """Whether either text leaves a reference open."""


def difference(a: Module, b: Module) -> Difference:
    """Compare by structure, changing neither module."""
    with collector_paused():
        delta = _delta(a, b)
        old, new, new_of = delta.pairing.old, delta.pairing.new, delta.pairing.new_of
        partners = {op: new_of[op] for op in old.ops if op in new_of}
        changed = [(was, now) for was, now in partners.items() if now in delta.updated or now in delta.rewired]
        added, removed = _counted(delta.created, b), _counted(delta.erased, a)
        return Difference(delta.is_empty, added, removed, changed, partners, is_approximate(old, new))


def difference_events(a: Module, b: Module, name: str = "difference") -> Iterator[Event]:
    """Turn `a` into `b`: one pass, with the whole difference as its one step, or with no step if there is none."""
    delta = _delta(a, b)
    approximate = is_approximate(delta.pairing.old, delta.pairing.new)
    yield PassStart(name, origin="observed", snapshot=b.file)
    edits = yield from carry_over(delta, {}, as_one=True)
    ops = b.size()
    yield PassEnd(not delta.is_empty, ops, len(delta.created), len(delta.erased), edits, approximate)


def carry_over(delta: Delta, texts: dict[str, str], as_one: bool = False) -> Generator[Step, None, list[Edit]]:
    """Yield the observed steps, then settle the module and return the edits that did so."""
    rewriter = Rewriter(delta.pairing.old.module, delta.pairing.old.top)
    yield from observed_steps(delta, rewriter, as_one)
    settle(delta.pairing, rewriter, texts)
    return rewriter.commit()[0]


def is_approximate(old: Snapshot, new: Snapshot) -> bool:
    return old.has_open_references or new.has_open_references


def _counted(ops: list[Operation], module: Module) -> list[Operation]:
    return list(filter(set(module.format.counted(module)).__contains__, ops)) if ops else []


def _delta(a: Module, b: Module) -> Delta:
    if a.format.name != b.format.name:
        raise InputError(b.file, 1, f"this is {b.format.title}, and {a.file} is {a.format.title}")
    return find_delta(Snapshot(a), Snapshot(b))
