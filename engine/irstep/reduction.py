"""Shrinks a job's input while its finding stays, or while a user's command still fails on it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from irstep.analysis.checks import checked
from irstep.analysis.checks.compiler_errors import compiler_failures
from irstep.analysis.reduce import Progress, reduce
from irstep.errors import InputError, IrstepError
from irstep.ir.dumps import DumpedPass
from irstep.jobs import Job, Plan, plan
from irstep.output import require_module_fits
from irstep.passes import find_passes
from irstep.registry import find_format, read
from irstep.rewrite import Options, Pass, Pipeline, run_passes
from irstep.runs.confirming import own_pass_for
from irstep.trace import Cursor, Finding, Source, Step
from irstep.user_command import command_test


class _Symptom(NamedTuple):
    """What identifies a finding while the input shrinks: its kind, and the rule that caused it."""

    kind: str
    rule: str | None
    """None where any rule will do."""

    def fits(self, finding: Finding, rule: str, at_a_step: bool) -> bool:
        return finding.kind == self.kind and self.rule in (None, rule) and bool(finding.step) == at_a_step


def reduce_job(
    job: Job,
    test_command: Sequence[str] | None = None,
    progress: Progress = lambda _: None,
    finding: Finding | None = None,
    output: str | None = None,
) -> str | bytes:
    """The reduced text, or the bytes of a binary IR.

    Without a command it keeps the kind and rule of `finding`, by default the job's first.
    An `output` whose name does not fit the result's form is refused before the work begins.
    """
    found = plan(replace(job, check=True))
    if find_format(found.source.format).binary:
        module = read(found.source)
        module.require_writable()
        if output:
            require_module_fits(output, module)
    if test_command:
        with command_test(test_command, read(found.source).suffix) as test:
            # A candidate must end the command as the input does, so that a crash is not traded for a syntax error.
            wanted = test.status(found.source.content())
            if wanted == 0:
                cause = f"{test_command[0]} succeeds on this input, so there is no failure to keep"
                raise InputError(found.source.file, 1, cause)
            return reduce(found.source, lambda candidate: test.status(candidate.content()) == wanted, progress)
    progress("Looking for the first finding")
    if job.numbers and (finding is None or finding.kind == "numbers"):
        from irstep.numerics.reduction import reduce_numbers

        own_passes = find_passes(job.passes, job.rule_files) if job.passes else []
        return reduce_numbers(found.finish(), own_passes, job.options, job.numbers, progress)
    return reduce(*_finding_test(found, finding), progress)


def _finding_test(found: Plan, finding: Finding | None) -> tuple[Source, Callable[[Source], bool]]:
    cursor = found.finish()
    trace, source = cursor.trace, found.source
    faults = (each for each in trace.findings if each.checked and each.kind != "unreadable")
    finding = finding or min(faults, key=lambda each: each.step, default=None)
    if finding is None:
        if any(failure.finding.checked for failure in compiler_failures(trace, cursor.module)):
            raise InputError(source.file, 1, "only the compiler can repeat its failure; give --test a command for it")
        raise InputError(source.file, 1, "every check passes, so there is nothing to reduce; --test takes a command")
    if finding.step == 0:
        return source, _symptom_test(_Symptom(finding.kind, None), [], Options())
    if not found.job.passes:
        return _replayed_test(cursor, finding, found.job)
    # Step numbers mean nothing in a smaller input.
    options = found.job.options
    disabled = tuple((rule, 0) for rule, first in options.disabled if first <= finding.step)
    options = replace(options, release=options.release or _release(source), disabled=disabled, skipped=())
    passes = find_passes(found.job.passes, found.job.rule_files)
    test = _symptom_test(_Symptom(finding.kind, trace.step(finding.step).rule), passes, options)
    if not test(source):
        raise InputError(
            source.file,
            finding.line or 1,
            "this failure only occurs with your skipped rewrites; restore them before reducing",
        )
    return source, test


def _replayed_test(cursor: Cursor, finding: Finding, job: Job) -> tuple[Source, Callable[[Source], bool]]:
    """In a real run or a stored trace: the IR before the bad pass, under irstep's pass of that name."""
    trace = cursor.trace
    record, step = trace.pass_of(finding.step), trace.step(finding.step)
    cursor.seek_offset(trace.passes[record.index - 1].end_offset if record.index else 0)
    source = trace.source.holding(cursor.module.content())
    symptom = _Symptom(finding.kind, None if step.kind == "observed" else step.rule)
    with suppress(IrstepError):
        passes = find_passes([record.name], job.rule_files) if record.start.origin == "irstep" else []
        if record.start.origin != "irstep" and (own := own_pass_for(DumpedPass(record.name, None), cursor.module)):
            passes = [own]
        releases = sorted({release for entry in passes for rule in entry.rules for release in rule.releases})
        for release in [job.options.release or _release(source), *releases] if passes else []:
            test = _symptom_test(symptom, passes, replace(job.options, release=release))
            if test(source):
                return source, test
    dump = trace.passes[record.index - 1].start.snapshot if record.index else ""
    cause = f"irstep cannot replay what {record.name} did, so it cannot tell whether a smaller input still fails"
    hint = f"give --test a command that runs the compiler{f', and --from {dump}' if dump else ''}"
    raise InputError(job.path, 1, f"{cause}; {hint}")


def _release(source: Source) -> str | None:
    module = read(source)
    return module.format.release(module)


def _symptom_test(symptom: _Symptom, passes: list[Pass | Pipeline], options: Options) -> Callable[[Source], bool]:
    def test(candidate: Source) -> bool:
        module, rules = read(candidate), [""]
        with suppress(IrstepError):
            for event in checked(module, run_passes(module, passes, options)):
                if isinstance(event, Step):
                    rules.append(event.rule)
                elif isinstance(event, Finding) and symptom.fits(event, rules[event.step], bool(passes)):
                    return True
        return False

    return test
