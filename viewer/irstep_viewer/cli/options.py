"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from irstep.errors import InputError, IrstepError
from irstep.jobs import Job
from irstep.numerics.options import NumbersOptions
from irstep.output import require_writable
from irstep.pass_options import Options
from irstep.processes import split_command
from irstep_assets import EXAMPLES

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
step = click.option("--step", type=click.IntRange(min=0), metavar="N", help="The IR after step N; 0 is the input.")
whole_pass = click.option(
    "--pass",
    "pass_name",
    metavar="NAME",
    help="The IR before and after a pass, side by side. NAME#2 is its second run.",
)
rules = click.option(
    "--rules", multiple=True, type=click.Path(), metavar="FILE.py", help="Add the passes of a rules file."
)
series = click.option("--series", metavar="NAME", help="One of a run's series.  [default: its main graph]")
first_ir = click.option("--input", "first_ir", type=click.Path(), help="The first IR of a log that lacks it.")


class _InputPath(click.Path):
    """A path to read, or `example:NAME` for an example that comes with irstep."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value.startswith("example:") and not Path(value).exists():
            paths = {f"example:{example.file.partition('.')[0]}": example.path for example in EXAMPLES}
            if value not in paths:
                raise InputError(value, 1, f"there is no such example; choose from {', '.join(paths)}")
            return str(paths[value])
        return super().convert(value, param, ctx)


INPUT = _InputPath(readable=False)


def _complete_passes(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from irstep.passes import all_passes

    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + entry.name for entry in all_passes() if entry.name.startswith(last)]


_JOB_OPTIONS = (
    click.option(
        "-p",
        "--passes",
        multiple=True,
        metavar="LIST",
        shell_complete=_complete_passes,
        help="Passes to run, comma-separated and in order.",
    ),
    rules,
    click.option(
        "--order",
        type=click.Choice(["operands-first", "results-first"]),
        default="operands-first",
        show_default=True,
        help="The order in which passes visit ops.",
    ),
    click.option(
        "--release",
        metavar="VERSION",
        help="The compiler release whose rules apply, where releases differ.  [default: from the dump's syntax]",
    ),
    click.option("--from", "snapshot", metavar="NAME", help="Start from this snapshot of a run."),
    series,
    first_ir,
    click.option(
        "--tool", metavar="CMD", help="Run a log's passes again with this tool, to get their single rewrites."
    ),
    click.option("--into", multiple=True, metavar="PASS[#N]", help="With --tool, run only this pass again."),
)


def output(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=click.Path(readable=False), required=required, help=help)


def _split_command(context: click.Context, parameter: click.Parameter, typed: str | None) -> tuple[str, ...]:
    try:
        return () if typed is None else split_command(typed)
    except IrstepError as error:
        raise click.BadParameter(str(error)) from error


def test_command(help: str) -> Callable[[Any], Any]:
    return click.option(
        "--test", metavar="CMD", callback=_split_command, help=f"{help} The IR's path replaces {{}}, or is added."
    )


_NUMBERS_OPTIONS = {
    "inputs": (click.Path(dir_okay=False), "F.npz", "The arguments, in order or by name.  [default: seeded ones]"),
    "save-inputs": (click.Path(readable=False), "F.npz", "Write the arguments on which the results differ."),
    "python": (str, "EXE", "A Python that has the runtime.  [default: irstep's own]"),
    "rtol": (click.FloatRange(min=0), "R", "The relative tolerance.  [default: from the types]"),
    "atol": (click.FloatRange(min=0), "A", "The absolute tolerance.  [default: from the types]"),
    "timeout": (click.FloatRange(min=0, min_open=True), "S", "The seconds that one IR may take.  [default: 120]"),
}


def numbers(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds --numbers and its options, which the command gets as one `NumbersOptions`. It goes below `job`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_numbers(*job: Job, numbers: bool, **rest: Any) -> None:
            values = {name: rest.pop(name, None) for name in NumbersOptions.__struct_fields__}
            given = {name: value for name, value in values.items() if value is not None and value is not False}
            if given and not numbers:
                raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} needs --numbers")
            if "save_inputs" in given:
                require_writable(
                    given["save_inputs"],
                    inputs=[given.get("inputs"), *(file for each in job if each for file in each.files)],
                )
            return command(*job, numbers=NumbersOptions(**given) if numbers else None, **rest)

        decorated = click.option("--every-step", is_flag=True, help="Run every IR, and do not bisect.")(with_numbers)
        for name, (type, metavar, about) in reversed(_NUMBERS_OPTIONS.items()):
            decorated = click.option(f"--{name}", type=type, metavar=metavar, help=about)(decorated)
        return click.option("--numbers", is_flag=True, help=help)(decorated)

    return decorate


def require_one_stream(output: str | None, as_json: bool) -> None:
    if output == "-" and as_json:
        raise click.UsageError("--json takes standard output, so no other output can be -")


def require_rules_in_use(job: Job) -> None:
    """Raise if `--rules` is given without a pass to run, since a script would take that run for a clean one."""
    if job.rule_files and not job.passes:
        from irstep.passes import all_passes

        first = next(all_passes(job.rule_files))
        raise InputError(job.rule_files[0], 1, f"--rules only adds passes; run one with -p, as in -p {first.name}")


def job(path_required: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds PATH and the options that say which trace is meant. The command gets them as one `Job`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_job(
            path: str | None,
            passes: tuple[str, ...],
            rules: tuple[str, ...],
            order: Any,
            release: str | None,
            snapshot: str | None,
            series: str | None,
            first_ir: str | None,
            tool: str | None,
            into: tuple[str, ...],
            **rest: Any,
        ) -> None:
            if into and tool is None:
                raise click.UsageError("--into runs a pass again, so it needs --tool")
            if path is None:
                if passes or rules or snapshot or series or first_ir or tool:
                    raise click.UsageError("these options need a PATH")
                return command(None, **rest)
            names = tuple(name.strip() for listed in passes for name in listed.split(",") if name.strip())
            if passes and not names:  # as from a script's unset variable
                raise click.BadParameter("it names no pass", param_hint="-p")
            options = Options(order=order, release=release)
            job = Job(
                path=path,
                series=series,
                first_ir=first_ir,
                snapshot=snapshot,
                passes=names,
                rule_files=rules,
                options=options,
            )
            if tool is not None:
                from irstep_viewer.cli.rerun import with_passes_rerun

                job = with_passes_rerun(job, tool, into)
            return command(job, **rest)

        decorated: Callable[..., None] = with_job
        for option in reversed(_JOB_OPTIONS):
            decorated = option(decorated)
        return click.argument("path", type=INPUT, required=path_required)(decorated)

    return decorate
