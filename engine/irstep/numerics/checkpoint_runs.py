"""Runs the IRs of a trace at its checkpoints, and compares their results with those of the first IR."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from irstep.numerics.arguments import as_npz
from irstep.numerics.options import NotRunnableError
from irstep.numerics.reference import ReferenceRun, WorstResult
from irstep.numerics.tolerance import Mismatch
from irstep.output import write_atomically
from irstep.textutil import capitalized
from irstep.trace import Cursor
from irstep.trace.bisection import Checkpoint, CheckpointResult

Details: TypeAlias = dict[str, str | int | float | list[str]]


@dataclass
class CheckpointRuns:
    """The test that a bisection of the numbers calls, and the comparisons that it has made."""

    cursor: Cursor
    reference: ReferenceRun
    progress: Callable[[str], None]
    fused: bool = False
    """Whether the runtime fuses each IR before it runs it."""
    compared: dict[Checkpoint, WorstResult] = field(default_factory=dict)

    def test(self, point: Checkpoint) -> CheckpointResult:
        """Whether the IR at the checkpoint gives the first IR's results, or why it cannot be run."""
        if point not in self.compared:
            self.progress(f"Running step {point.step:,} of {len(self.cursor.trace.steps):,}")
            self.cursor.seek_offset(point.offset)
            reference = self.reference
            run = reference.runtime.run_fused if self.fused else reference.runtime.run
            try:
                self.compared[point] = reference.compare(run(self.cursor.module, reference.input_sets))
            except NotRunnableError as error:
                return str(error)
        return not self.compared[point].mismatch.count

    def describe(self, bad: Checkpoint) -> tuple[str, Details]:
        """How the results differ at a checkpoint. The arguments are saved, if the user asked for that."""
        number, result, mismatch = self.compared[bad]
        reference = self.reference
        if file := reference.runtime.options.save_inputs:
            write_atomically(file, as_npz(reference.input_sets[number]), inputs=[self.cursor.module.file])
        name = reference.runtime.result_names(len(reference.results[0]))[result]
        return mismatch.sentence(capitalized(name)) + ".", {"result": name, **mismatch_details(mismatch, "")}


def mismatch_details(mismatch: Mismatch, prefix: str) -> Details:
    """A mismatch as the details of a finding, with `prefix` in front of each key."""
    facts: Details = {
        "before": mismatch.before,
        "after": mismatch.after,
        "index": str(list(mismatch.where)),
        "differing": mismatch.count,
        "elements": mismatch.size,
        "largest_error": mismatch.largest_error,
        "new_nans": mismatch.new_nans,
        "new_infinities": mismatch.new_infinities,
    }
    return {prefix + key: fact for key, fact in facts.items()}
