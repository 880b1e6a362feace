import click
from msgspec.structs import replace

from irstep.jobs import Job
from irstep.numerics.options import NumbersOptions
from irstep.output import gets_text, require_writable, write_atomically
from irstep.registry import identify, read
from irstep.textutil import counted
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import prints_aside, report


@click.command("reduce")
@options.job()
@options.numbers("Keep the difference that `check --numbers` finds.")
@options.test_command("Keep this command failing.")
@options.output("Write the reduced IR, in the input's format.", required=True)
@options.as_json
def command(job: Job, numbers: NumbersOptions | None, test: tuple[str, ...], output: str, as_json: bool) -> None:
    """Shrink the input while its first finding stays, or while a command still fails."""
    from irstep.reduction import reduce_job

    job = replace(job, numbers=numbers)
    options.require_one_stream(output, as_json)
    require_writable(output, inputs=job.files)
    if test and job.numbers:
        raise click.UsageError("give either --test or --numbers")
    with progress("Reducing") as doing, prints_aside():
        text = reduce_job(job, test, doing, output=output)
    module = read(identify(text))
    write_atomically(output, module.text() if gets_text(output, module) else text, inputs=job.files)
    ops = module.size()
    report(as_json, {"output": output, "ops": ops}, [f"Reduced to {counted(ops, 'op')}"], err=output == "-")
