"""`irstep reduce --numbers`: shrinks an input while a pass still changes its results."""

from collections.abc import Callable, Sequence
from contextlib import closing

from msgspec.structs import replace

from irstep.analysis.reduce import reduce
from irstep.errors import InputError, IrstepError
from irstep.ir import Module
from irstep.numerics.arguments import as_npz, read_arguments, seeded_arguments, small_arguments
from irstep.numerics.check import check_numbers
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.numerics.reference import ReferenceRun, Runtimes
from irstep.numerics.repeated_step import RepeatedStep
from irstep.numerics.runtime import Array, Arrays
from irstep.output import write_atomically
from irstep.registry import read
from irstep.rewrite import Options, Pass, Pipeline, run_passes
from irstep.trace import Cursor, Finding, Source, Step

_NEEDS_ARGUMENTS = " If it needs your own arguments, record with --save-inputs F.npz, and give --inputs F.npz here."


def reduce_numbers(
    cursor: Cursor,
    passes: Sequence[Pass | Pipeline],
    pass_options: Options,
    options: NumbersOptions,
    progress: Callable[[str], None],
) -> str | bytes:
    """The smallest IR found whose results the faulty pass still changes.

    With irstep's own `passes`, the input is reduced. In a compiler's run it is the dump before the faulty pass, and the
    runtime applies that pass. If that shows no difference, the edits of the recorded step are made again instead.
    """
    trace = cursor.trace
    events = check_numbers(cursor, replace(options, save_inputs=None), progress)
    finding = next((event for event in events if isinstance(event, Finding) and event.checked), None)
    if finding is None:
        said = " ".join(f"{event.message}." if isinstance(event, Finding) else event.sentence for event in events)
        hint = _NEEDS_ARGUMENTS * (not options.inputs)
        raise InputError(trace.source.file, 1, f"there is no difference to keep. {said}{hint}")
    record = trace.pass_of(finding.step)  # the first pass, if even the input is compiled wrongly
    cursor.seek_offset(trace.passes[record.index - 1].end_offset if record.index and not passes else 0)
    source = trace.source.holding(cursor.module.content())
    pass_options = replace(pass_options, release=pass_options.release or cursor.module.format.release(cursor.module))
    with closing(ChildPython(options)) as python:
        runtimes = Runtimes(cursor.module, options, python)
        test = _DifferenceTest(runtimes, passes, pass_options, record.name, trace.step(max(finding.step, 1)).rule)
        if options.inputs:
            arguments = runtimes.for_entry(runtimes.kind.entries(cursor.module)[0]).arguments
            test.given = dict(
                zip((each.name for each in arguments), read_arguments(options.inputs, arguments), strict=True)
            )
        if not test.remains(source):
            cause = test.obstacle or f"{record.name} does not change the results when irstep runs it again"
            if not passes and finding.step and trace.step(finding.step).origin == "recorded":
                test.repeated = RepeatedStep(cursor, finding.step)
                source = trace.source.holding(cursor.module.content())
            if not (test.repeated and test.remains(source)):
                raise InputError(source.file, 1, f"{cause}; give --test a command that runs your compiler and compares")
        reduced = reduce(source, test.remains, progress)
    if options.save_inputs:
        write_atomically(options.save_inputs, as_npz(test.arguments), inputs=[source.file])
    return reduced


class _DifferenceTest:
    """Tests whether a candidate still shows the difference."""

    def __init__(
        self, runtimes: Runtimes, passes: Sequence[Pass | Pipeline], options: Options, pass_name: str, rule: str
    ) -> None:
        self._runtimes = runtimes
        self._passes = passes
        self._options = options
        self._pass_name = pass_name
        self._rule = rule
        self.given: dict[str, Array] = {}
        """The user's arguments by name. A parameter that a cut has made gets seeded values."""
        self.arguments: Arrays = ()
        """Those on which the last accepted candidate differs."""
        self.obstacle = ""
        self.repeated: RepeatedStep | None = None
        """The step to make on each candidate, in place of a pass."""

    def remains(self, candidate: Source) -> bool:
        module = read(candidate)
        try:
            rewritten = self._rewritten(candidate) if self._passes or self.repeated else module
            return rewritten is not None and any(
                self._differs(module, rewritten, entry.label) for entry in self._runtimes.kind.entries(module)
            )
        except NotRunnableError as error:
            self.obstacle = str(error)
            return False

    def _rewritten(self, candidate: Source) -> Module | None:
        """The candidate after the passes; None if the faulty rule no longer fires, which saves running it."""
        module = read(candidate)
        if self.repeated:
            return module if self.repeated.apply(module) else None
        try:
            steps = [event for event in run_passes(module, self._passes, self._options) if isinstance(event, Step)]
        except IrstepError:
            return None
        return module if any(step.rule == self._rule and step.edits for step in steps) else None

    def _differs(self, module: Module, rewritten: Module, name: str) -> bool:
        runtime = self._runtimes.for_entry(next(op for op in self._runtimes.kind.entries(module) if op.label == name))
        names = [argument.name for argument in runtime.arguments]
        seeded = seeded_arguments(runtime.arguments)
        input_sets = [[self.given.get(*pair) for pair in zip(names, arrays, strict=True)] for arrays in seeded]
        small = None if self.given else small_arguments(runtime.arguments)
        are_given = self.given.keys() >= set(names)
        reference = ReferenceRun(runtime, module, input_sets[:1] if are_given else input_sets, small)
        if rewritten is not module:
            results = runtime.run(rewritten, reference.input_sets)
        else:
            results = runtime.run_after_pass(module, reference.input_sets, self._pass_name)
        comparison = reference.compare(results)
        if comparison.mismatch.count:
            self.arguments = reference.input_sets[comparison.input_set]
        return bool(comparison.mismatch.count)
