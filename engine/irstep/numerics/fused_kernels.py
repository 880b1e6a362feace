"""Looks for a wrong fused kernel in a compiler's run whose IRs all mean the same."""

from bisect import bisect_left
from typing import NamedTuple

from irstep.numerics.checkpoint_runs import CheckpointRuns
from irstep.trace import Finding
from irstep.trace.bisection import Bisection, Checkpoint

WITHOUT_KERNELS = "This compares what the IRs mean, not the kernels that the compiler generates."
_WITH_KERNELS = "This compares what the IRs mean, and the kernels that the runtime fuses from the last unfused one."


class KernelCheck(NamedTuple):
    """The outcome of the search."""

    scope: str = WITHOUT_KERNELS
    """What the whole check has covered, for its summary."""
    wrong: tuple[Checkpoint, Finding] | None = None


def check_kernels(runs: CheckpointRuns, points: list[Checkpoint]) -> KernelCheck:
    """Bisect to the step from which the compiler fuses the IR wrongly. `runs` must have `fused` set."""
    cursor, runtime = runs.cursor, runs.reference.runtime
    if all(record.start.origin == "irstep" for record in cursor.trace.passes):
        return KernelCheck()

    def is_fused(point: Checkpoint) -> bool:
        cursor.seek_offset(point.offset)
        return not runtime.precedes_fusion(cursor.module)

    points = points[: bisect_left(points, True, key=is_fused)]
    if not points:
        return KernelCheck()
    if isinstance(verdict := runs.test(points[-1]), str):
        return KernelCheck(f"{WITHOUT_KERNELS} The IR could not be run with fusion: {verdict.rstrip('.')}.")
    if verdict:
        return KernelCheck(_WITH_KERNELS)
    bisection = Bisection(cursor.trace, points, runs.test)
    failure = None if runs.test(points[0]) is False else bisection.first_failure()
    bad = failure[1] if failure else points[0]
    message, details = runs.describe(bad)
    message += f" The IR still means the same, but {runtime.title} fuses it into a wrong kernel"
    message += f" from this step on. {bisection.caveat(*failure)}" if failure else ", as it does the first IR."
    cursor.seek(bad.step)
    change = cursor.step.change if failure and cursor.step else None
    ops = [*change.created, *change.changed] if change else []
    finding = Finding(bad.step, "numbers", message.strip(), nodes=ops, details={**details, "cause": "kernel"})
    return KernelCheck(_WITH_KERNELS, (bad, finding))
