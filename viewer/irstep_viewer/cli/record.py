from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from irstep.errors import InputError, IrstepError
from irstep.jobs import Job, plan
from irstep.numerics.options import NumbersOptions
from irstep.output import require_writable
from irstep.record import record, recorded_compilers
from irstep.record.recorder import all_flags
from irstep.textutil import counted
from irstep.trace import Trace
from irstep.trace.bisection import check_of
from irstep_viewer.cli import options
from irstep_viewer.cli.check import step_place
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import say
from irstep_viewer.cli.tracing import follow, other_traces

_BAD_INPUT = 2


class _WithCompilerFlags(click.Command):
    """Adds the recorders' own options when they are first needed, since `irstep --help` should import no format."""

    @cached_property
    def _flags(self) -> list[click.Parameter]:
        named = all_flags().items()
        return [click.Option([f"--{name.replace('_', '-')}"], is_flag=True, help=help) for name, help in named]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help = super().get_params(ctx)
        return [*own, *self._flags, help]


@click.command("record", cls=_WithCompilerFlags, context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@options.output("Save the run as a .irstep trace, and open no window.")
@click.option("--passes-only", is_flag=True, help="Take the dump after each pass, and no reports of single rewrites.")
@click.option("--weights", is_flag=True, help="Put a model's weights in the trace too.")
@click.option("--keep-dumps", type=click.Path(), metavar="DIR", help="Leave the dumps in a new or empty directory.")
@options.numbers("Then run the IRs on the arguments that the program had, and find the step that changes the results.")
def command(
    words: tuple[str, ...],
    output: str | None,
    passes_only: bool,
    weights: bool,
    keep_dumps: str | None,
    numbers: NumbersOptions | None,
    **flags: bool,
) -> None:
    """Run a compiler with its dumps switched on, and open or save the run. The exit status is the command's."""
    if output:
        require_writable(output, inputs=words)
    recording = record(words, passes_only=passes_only, numbers=bool(numbers), keep=keep_dumps, **flags)
    with recording as (status, path):
        failure = _BAD_INPUT
        try:
            if path is None:
                raise InputError(words[0], 1, f"the command left no dumps of {recorded_compilers()}")
            failure = (
                _save(Job(path=path), output, numbers, weights) if output else _open(Job(path=path), numbers, weights)
            )
        except IrstepError as error:
            say([str(error)], err=True)
        finally:
            if path and failure:
                kept = keep_dumps or Path(path).rename(f"{path}-kept")
                say([f"the dumps are kept in {kept}, which irstep opens as it does a trace"], err=True)
    raise SystemExit(status or failure)


def _save(job: Job, output: str, numbers: NumbersOptions | None, weights: bool) -> int:
    traces = _save_traces(job, output, numbers, weights)
    where = f" in the first of {len(traces)} series" * (len(traces) > 1)
    say([f"saved {output}: {counted(len(traces[0].steps), 'step')}{where}"], err=True)
    return 0


def _open(job: Job, numbers: NumbersOptions | None, weights: bool) -> int:
    from irstep.inputs.recordings import forget_early_log
    from irstep_viewer.window.launch import launch

    if numbers is None:
        forget_early_log()
        return launch(job)
    with TemporaryDirectory(prefix="irstep-") as folder:
        file = str(Path(folder, "recorded.irstep"))
        _save_traces(job, file, numbers, weights)
        return launch(Job(path=file), at_failure=True)


def _save_traces(job: Job, output: str, numbers: NumbersOptions | None, weights: bool) -> list[Trace]:
    from irstep.trace_file import save

    planned = plan(job)
    traces = [follow(planned).trace, *other_traces(planned)]
    if numbers:
        from irstep.record.numbers import check_recording

        with progress("Running the IRs") as doing:
            check_recording(traces, Path(job.path), numbers, doing)
        traces.sort(key=lambda trace: not any(finding.kind == "numbers" for finding in trace.findings))
        say(_numbers_report(traces), err=True)
    save(output, traces, weights=weights)
    return traces


def _numbers_report(traces: list[Trace]) -> Iterator[str]:
    """Every series' findings, the summary of the first, and how many of the others were compared."""
    for trace in traces:
        for finding in filter(check_of, trace.findings):
            yield f"{trace.name}, {step_place(trace, finding.step)}: {finding.message}"
    yield from (f"{traces[0].name}: {summary.sentence}" for summary in traces[0].summaries)
    if others := [trace for trace in traces[1:] if trace.steps]:
        compared = sum(any(summary.runs for summary in trace.summaries) for trace in others)
        yield f"{compared:,} of the {len(others):,} other series with steps had their numbers compared too."
