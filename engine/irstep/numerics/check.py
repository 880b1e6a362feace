"""`irstep check --numbers`: the first step after which a program computes something else."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

from irstep.errors import InputError
from irstep.numerics.arguments import read_arguments, seeded_arguments, small_arguments
from irstep.numerics.checkpoint_runs import CheckpointRuns, mismatch_details
from irstep.numerics.child_python import ChildPython
from irstep.numerics.first_value import FirstValue, first_differing_value
from irstep.numerics.fused_kernels import WITHOUT_KERNELS, check_kernels
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.numerics.reference import ReferenceRun, Runtimes, WorstResult
from irstep.numerics.runtime import Arrays, Runtime
from irstep.textutil import counted
from irstep.trace import CheckSummary, Cursor, Finding
from irstep.trace.bisection import Bisection, Checkpoint, checkpoints, tagged_with_check

_MOST_ENTRIES = 16
_MOST_FIRST_IRS = 4
_FEW_CHECKPOINTS = 16
_FEW_OPS = 200


def check_numbers(
    cursor: Cursor,
    options: NumbersOptions,
    progress: Callable[[str], None] = lambda _: None,
    python: ChildPython | None = None,
) -> list[Finding | CheckSummary]:
    """The findings and a summary for each function that could be called from outside. The cursor stays where it is.

    Several checks can share one `python`, which saves starting the runtime for each.
    """
    offset, points = cursor.offset, checkpoints(cursor.trace)
    events: list[Finding | CheckSummary] = []
    with ExitStack() as cleanup:
        runtimes = Runtimes(cursor.module, options, python or cleanup.enter_context(closing(ChildPython(options))))
        cleanup.callback(cursor.seek_offset, offset)
        cursor.seek(0)
        names = [entry.label for entry in runtimes.kind.entries(cursor.module)]
        most = 1 if options.inputs else _MOST_ENTRIES
        for name in names[:most]:
            events += _EntryCheck(cursor, runtimes, name, options, progress).events(points, names_entry=len(names) > 1)
    if left_out := names[most:]:
        events.append(_not_checked(f"the numbers of {counted(len(left_out), 'other function')}, from {left_out[0]} on"))
    return [tagged_with_check(event, "numbers") for event in events] or nothing_run("there is no function to run")


def nothing_run(cause: str) -> list[Finding | CheckSummary]:
    """The outcome of a check that could not start."""
    return [
        tagged_with_check(_not_checked(cause), "numbers"),
        CheckSummary("numbers", "The numbers were not checked.", 0),
    ]


class _EntryCheck:
    def __init__(
        self,
        cursor: Cursor,
        runtimes: Runtimes,
        name: str,
        options: NumbersOptions,
        progress: Callable[[str], None],
    ) -> None:
        self._cursor = cursor
        self._runtimes = runtimes
        self._name = name
        self._options = options
        self._progress = progress
        self._origin = ""
        self._scope = WITHOUT_KERNELS
        self._ran_fused: set[Checkpoint] = set()
        self._compared: dict[Checkpoint, WorstResult] = {}

    def events(self, points: list[Checkpoint], names_entry: bool) -> Iterator[Finding | CheckSummary]:
        subject = f"The numbers of {self._name}" if names_entry else "The numbers"
        reference = None
        causes: list[str] = []
        while reference is None and len(causes) < min(_MOST_FIRST_IRS, len(points)):
            try:
                reference = self._reference(points[len(causes)])
            except NotRunnableError as error:
                causes.append(str(error))
        if causes:
            yield _not_checked(causes[0])
        if reference is None:
            yield CheckSummary("numbers", f"{subject} were not checked: no IR could be run.", 0)
            return
        total, points = len(points), points[len(causes) :]
        is_small = len(points) <= _FEW_CHECKPOINTS and self._cursor.module.size() <= _FEW_OPS
        runs = CheckpointRuns(self._cursor, reference, self._progress, compared=self._compared)
        bisection = Bisection(self._cursor.trace, points, runs.test)
        failure = bisection.first_failure(in_order=self._options.every_step or is_small)
        yield from bisection.not_checked()
        if failure:
            yield self._finding(runs, *failure, bisection.caveat(*failure))
        else:
            yield from self._wrong_kernel(reference, points)
        compared = sorted(self._compared.items())
        yield CheckSummary(
            "numbers",
            self._summary(subject, reference, points, total, has_failed=any(one.mismatch.count for _, one in compared)),
            len(compared) if total > 1 else 1,
            [(point.step, comparison.mismatch.relative_error) for point, comparison in compared],
            [point.step for point, comparison in compared if comparison.mismatch.count],
        )

    def _reference(self, point: Checkpoint) -> ReferenceRun:
        self._progress("Running the first IR")
        self._cursor.seek_offset(point.offset)
        module = self._cursor.module
        entries = self._runtimes.kind.entries(module)
        entry = next((entry for entry in entries if entry.label == self._name), module.format.entry(module))
        runtime = self._runtimes.for_entry(entry)
        if (given := self._given_arguments(runtime)) is not None:
            return ReferenceRun(runtime, module, [given])
        self._origin = "seeded arguments"
        return ReferenceRun(runtime, module, seeded_arguments(runtime.arguments), small_arguments(runtime.arguments))

    def _given_arguments(self, runtime: Runtime) -> Arrays | None:
        if self._options.inputs:
            self._origin = "the given arguments"
            return read_arguments(self._options.inputs, runtime.arguments)
        for file in self._options.recorded_inputs:
            with suppress(InputError):
                self._origin = "the arguments that the program had"
                return read_arguments(file, runtime.arguments)
        return None

    def _wrong_kernel(self, reference: ReferenceRun, points: list[Checkpoint]) -> Iterator[Finding]:
        fused = CheckpointRuns(self._cursor, reference, self._progress, fused=True)
        self._scope, wrong = check_kernels(fused, points)
        self._ran_fused.update(fused.compared)
        if wrong:
            bad, finding = wrong
            self._compared[bad] = fused.compared[bad]
            yield finding

    def _finding(self, runs: CheckpointRuns, good: Checkpoint, bad: Checkpoint, caveat: str) -> Finding:
        self._progress("Looking for the first value that differs")
        message, details = runs.describe(bad)
        reference = runs.reference
        arguments = reference.input_sets[self._compared[bad].input_set]
        first = first_differing_value(self._cursor, reference, good, bad, arguments)
        step = self._step_of(first, good, bad)
        self._cursor.seek(step)
        if first:
            old, new = first.before.label, first.after.label
            value = new if first.before is first.after or old == new else f"{old} (now {new})"
            message += f" First to differ: {first.mismatch.sentence(value)}."
            details |= {"value": new, **mismatch_details(first.mismatch, "value_")}
        if caveat:
            message += f" {caveat}" + " irstep infers this step from the first value that differs." * bool(first)
        message = f"{message} {reference.runtime.caveat}".rstrip()
        values = (first.after, first.before) if first else ()
        ops = [op for op in dict.fromkeys(value.op for value in values) if op]
        line = next((op.line for op in ops if op.line), 0)
        return Finding(step, "numbers", message, line, [op.id for op in ops], details=details)

    def _step_of(self, first: FirstValue | None, good: Checkpoint, bad: Checkpoint) -> int:
        """The step between two checkpoints that replaced the value, or else the last that changed its op."""
        trace = self._cursor.trace
        numbers = range(bad.step, good.step, -1)
        if first is None or len(numbers) == 1:
            return bad.step
        for number in reversed(numbers):
            if any(old == first.before.id for old, _ in trace.step(number).replaced):
                return number
        self._cursor.seek_offset(bad.offset)
        module, ops = self._cursor.module, [first.after.op] if first.after.op else []
        callees = [
            callee for op in ops for link in op.links for callee in module.format.semantics.possible_callees(link)
        ]
        inside = {inner.id for holder in (*ops, *callees) for inner in holder.walk()}
        changes = ((number, trace.step(number).change) for number in numbers)
        return next((n for n, change in changes if not inside.isdisjoint(change.created + change.changed)), bad.step)

    def _summary(
        self, subject: str, reference: ReferenceRun, points: list[Checkpoint], total: int, has_failed: bool
    ) -> str:
        if total == 1:
            return f"{subject} were not compared: no step changes the IR."
        if not self._compared:
            return f"{subject} were not checked: only one IR could be run."
        error = max(comparison.mismatch.relative_error for comparison in self._compared.values())
        verdict = "are identical"
        if error:
            level = "within the given tolerance" if reference.tolerance.is_given else "at the level of rounding"
            verdict = f"differ only {level} (relative error up to {error:.2g})"
        if points[0].step:
            verdict += f" after step {points[0].step:,} (the steps up to it are not checked)"
        last = max(self._compared)
        if last != points[-1]:
            verdict += f" up to step {last.step:,}, after which they are not checked"
        count = len({points[0], *self._compared, *self._ran_fused})
        ran = f"{reference.runtime.title} ran {count:,} of {total:,} IRs on {self._origin}"
        return (
            f"{subject} {'differ' if has_failed else verdict}: {ran}. {self._scope} {reference.runtime.caveat}".rstrip()
        )


def _not_checked(cause: str) -> Finding:
    return Finding(0, "not checked", f"not checked: {cause}", checked=False)
