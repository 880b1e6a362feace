import os
import shlex

import click

from irstep.formats import identify, read
from irstep.jobs import Job
from irstep.output import require_writable, write_atomically
from irstep.words import counted
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import prints_aside, say


@click.command("reduce")
@options.job()
@click.option("--test", metavar="CMD", help="Keep this command failing. The candidate's path replaces {}, or is added.")
@options.output("Write the reduced IR, in the input's format.", required=True)
def command(job: Job, test: str | None, output: str) -> None:
    """Shrink the input while its first finding stays, or while a command still fails."""
    from irstep.reduction import reduce_job

    require_writable(output, inputs=job.files)
    try:
        words = shlex.split(test, posix=os.name != "nt") if test else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--test") from error
    with progress("Reducing") as doing, prints_aside():
        text = reduce_job(job, words, doing)
    write_atomically(output, text, inputs=job.files)
    module = read(identify(text))
    say([f"Reduced to {counted(module.size(), 'op')}"], err=output == "-")
