from pathlib import Path

import click

from irstep.errors import InputError, IrstepError
from irstep.jobs import Job, plan
from irstep.output import require_writable
from irstep.record import record, recorded_compilers
from irstep.textutil import counted
from irstep_viewer.cli import options
from irstep_viewer.cli.report import say
from irstep_viewer.cli.tracing import follow, other_traces

_BAD_INPUT = 2


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@options.output("Save the run as a .irstep trace, and open no window.")
@click.option("--passes-only", is_flag=True, help="Take the dump after each pass, and no reports of single rewrites.")
@click.option("--split-substitutions", is_flag=True, help="Make MindSpore dump after each substitution.")
@click.option("--keep-dumps", type=click.Path(), metavar="DIR", help="Leave the dumps in a new or empty directory.")
def command(
    words: tuple[str, ...], output: str | None, passes_only: bool, split_substitutions: bool, keep_dumps: str | None
) -> None:
    """Run a compiler with its dumps switched on, and open or save the run. The exit status is the command's."""
    if output:
        require_writable(output, inputs=words)
    with record(words, split_substitutions=split_substitutions, passes_only=passes_only, keep=keep_dumps) as (
        status,
        path,
    ):
        failure = _BAD_INPUT
        try:
            if path is None:
                raise InputError(words[0], 1, f"the command left no dumps of {recorded_compilers()}")
            failure = _save(Job(path=path), output) if output else _open(Job(path=path))
        except IrstepError as error:
            say([str(error)], err=True)
        finally:
            if path and failure:
                kept = keep_dumps or Path(path).rename(f"{path}-kept")
                say([f"the dumps are kept in {kept}, which irstep opens as it does a trace"], err=True)
    raise SystemExit(status or failure)


def _save(job: Job, output: str) -> int:
    from irstep.trace_file import save

    planned = plan(job)
    traces = [follow(planned).trace, *other_traces(planned)]
    save(output, traces)
    say([f"saved {output}: {counted(len(traces[0].steps), 'step')} in the first of {len(traces)} series"], err=True)
    return 0


def _open(job: Job) -> int:
    from irstep_viewer.window.launch import launch

    return launch(job)
