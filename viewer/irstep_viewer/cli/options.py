"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from irstep.errors import InputError
from irstep.jobs import Job
from irstep.passes import all_passes
from irstep.rewrite import Options
from irstep_assets import EXAMPLES

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
step = click.option("--step", type=click.IntRange(min=0), metavar="N", help="The IR after step N; 0 is the input.")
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
)


def output(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=click.Path(readable=False), required=required, help=help)


def require_one_stream(output: str | None, as_json: bool) -> None:
    if output == "-" and as_json:
        raise click.UsageError("--json takes standard output, so no other output can be -")


def require_rules_in_use(job: Job) -> None:
    """Or a script would take a run without its rules for a clean one."""
    if job.rule_files and not job.passes:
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
            **rest: Any,
        ) -> None:
            if path is None:
                if passes or rules or snapshot or series or first_ir:
                    raise click.UsageError("these options need a PATH")
                return command(None, **rest)
            names = tuple(name.strip() for listed in passes for name in listed.split(",") if name.strip())
            if passes and not names:  # as from a script's unset variable
                raise click.BadParameter("it names no pass", param_hint="-p")
            options = Options(order=order, release=release)
            return command(
                Job(
                    path=path,
                    series=series,
                    first_ir=first_ir,
                    snapshot=snapshot,
                    passes=names,
                    rule_files=rules,
                    options=options,
                ),
                **rest,
            )

        decorated: Callable[..., None] = with_job
        for option in reversed(_JOB_OPTIONS):
            decorated = option(decorated)
        return click.argument("path", type=INPUT, required=path_required)(decorated)

    return decorate
