import click

from irstep.jobs import Job
from irstep.numerics.options import NumbersOptions
from irstep_viewer.cli import options


@click.command("open")
@options.job(path_required=False)
@click.argument("other", type=options.INPUT, required=False)
@options.numbers("Run the IRs, and go to the first step that changes their results.")
@options.step
@options.whole_pass
@click.option("--screenshot", type=click.Path(), metavar="F.png", help="Save the window once it is painted, and exit.")
def command(
    job: Job | None,
    numbers: NumbersOptions | None,
    other: str | None,
    step: int | None,
    pass_name: str | None,
    screenshot: str | None,
) -> None:
    """Open the window: on PATH, on the change from PATH to OTHER, or on the welcome page."""
    from msgspec.structs import replace

    from irstep_viewer.window.launch import launch

    raise SystemExit(
        launch(job and replace(job, against=other, numbers=numbers), step, screenshot, pass_name, bool(numbers))
    )
