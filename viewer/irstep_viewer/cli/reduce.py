import os
import shlex

import click

from irstep.jobs import Job
from irstep.output import require_writable, write_atomically
from irstep.registry import identify, read
from irstep.textutil import counted
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import prints_aside, report


@click.command("reduce")
@options.job()
@click.option("--test", metavar="CMD", help="Keep this command failing. The candidate's path replaces {}, or is added.")
@options.output("Write the reduced IR, in the input's format.", required=True)
@options.as_json
def command(job: Job, test: str | None, output: str, as_json: bool) -> None:
    """Shrink the input while its first finding stays, or while a command still fails."""
    from irstep.reduction import reduce_job

    options.require_one_stream(output, as_json)
    require_writable(output, inputs=job.files)
    try:
        words = shlex.split(test, posix=os.name != "nt") if test is not None else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--test") from error
    if words == []:
        raise click.BadParameter("it names no command", param_hint="--test")
    with progress("Reducing") as doing, prints_aside():
        text = reduce_job(job, words, doing)
    write_atomically(output, text, inputs=job.files)
    ops = read(identify(text)).size()
    report(as_json, {"output": output, "ops": ops}, [f"Reduced to {counted(ops, 'op')}"], err=output == "-")
