"""Finds the value at which two IRs of a trace begin to compute something else."""

from typing import NamedTuple

from irstep.ir import Module, Operation, Value
from irstep.numerics.options import NotRunnableError
from irstep.numerics.reference import ReferenceRun
from irstep.numerics.runtime import Arrays, Runtime
from irstep.numerics.tolerance import Mismatch
from irstep.trace import Cursor
from irstep.trace.bisection import Checkpoint


class FirstValue(NamedTuple):
    """The first value that differs between two IRs, and how it differs."""

    before: Value
    after: Value
    """The same value, or the one that replaced it."""
    mismatch: Mismatch


def first_differing_value(
    cursor: Cursor, reference: ReferenceRun, good: Checkpoint, bad: Checkpoint, arguments: Arrays
) -> FirstValue | None:
    """The earliest value of the entry function that differs, and leads to the result through values that differ.

    None if the runtime cannot return such values, or if none differs.
    """
    runtime, module = reference.runtime, cursor.module
    replaced = {old: new for step in cursor.trace.steps[good.step : bad.step] for old, new in step.replaced}
    try:
        cursor.seek_offset(good.offset)
        earlier = _watchable(runtime, module)
        cursor.seek_offset(bad.offset)
        later = set(_watchable(runtime, module))
        pairs = {module.value(_last_replacement(value.id, replaced)): value for value in earlier}
        pairs |= {value: value for value in earlier if value in later and value not in pairs}
        pairs = {after: before for after, before in pairs.items() if after in later}
        if not pairs:
            return None
        (new,) = runtime.run(module, [arguments], list(pairs))
        cursor.seek_offset(good.offset)
        (old,), perturbed = reference.run_with_perturbed(module, [arguments], list(pairs.values()))
    except NotRunnableError:
        return None
    cursor.seek_offset(bad.offset)
    mismatches = {}
    for index, after in enumerate(pairs, -len(pairs)):
        if old[index].shape == new[index].shape:  # a rewrite may give a value another shape, and its users too
            mismatches[after] = reference.tolerance.compare(
                old[index], new[index], perturbed[0][index] if perturbed else None
            )
    cause = _earliest_cause(runtime.entry(module), mismatches)
    return FirstValue(pairs[cause], cause, mismatches[cause]) if cause else None


def _watchable(runtime: Runtime, module: Module) -> list[Value]:
    body = runtime.entry(module).blocks[0]
    values = [*body.arguments, *(value for op in body for value in op.results)]
    return [value for value in values if value.use_set and runtime.can_watch(module, value)]


def _last_replacement(id: int, replaced: dict[int, int]) -> int:
    for _ in replaced:  # bounded, since rules may put a value back
        if id not in replaced:
            break
        id = replaced[id]
    return id


def _earliest_cause(entry: Operation, mismatches: dict[Value, Mismatch]) -> Value | None:
    """Walk back from the end of the function, and stop at values that are known to agree."""
    ops = list(entry.blocks[0])
    suspects, earliest = set(ops[-1].operands), None
    for op in reversed(ops[:-1]):
        results = [value for value in op.results if value in suspects]
        differing = [value for value in results if value in mismatches and mismatches[value].count]
        earliest = differing[0] if differing else earliest
        if differing or not op.results or any(value not in mismatches for value in results):
            suspects.update(value for inner in op.walk() for value in inner.operands)
    replacing = (value for value in entry.blocks[0].arguments if value in suspects and value in mismatches)
    return next((value for value in replacing if mismatches[value].count), earliest)
