"""The command line: one thin file for each command."""

import io
import sys
from pkgutil import resolve_name
from typing import Any

import click

from irstep.errors import IrstepError
from irstep_viewer.cli.report import say
from irstep_viewer.collector import tune_for_batch_work

_COMMANDS = ("open", "run", "export", "info", "vars", "diff", "why", "fired", "check", "reduce", "record", "passes")
_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""What a shell reports for SIGINT and SIGPIPE."""


class _Commands(click.Group):
    """Imports a command when it is asked for, and takes `irstep PATH` as `irstep open PATH`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"irstep_viewer.cli.{cmd_name}:command") if cmd_name in _COMMANDS else None

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from irstep.registry import format_titles

        formatter.write_paragraph()
        formatter.write_text(f"irstep reads {format_titles('and')}.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_command = bool(args) and args[0] in (*_COMMANDS, *ctx.help_option_names, "--version")
        return super().parse_args(ctx, args if names_command or ctx.resilient_parsing else ["open", *args])

    def invoke(self, ctx: click.Context) -> Any:
        tune_for_batch_work()  # before the command's imports, which would start dozens of collections
        try:
            return super().invoke(ctx)
        except IrstepError as error:
            say([str(error)], err=True)
        except MemoryError:
            say(["irstep ran out of memory"], err=True)
        except KeyboardInterrupt:  # click would exit with 1 here and on a closed pipe, and 1 means a finding
            raise SystemExit(_INTERRUPTED) from None
        except BrokenPipeError:
            sys.stdout = io.StringIO()  # or Python's last flush would complain
            raise SystemExit(_PIPE_CLOSED) from None
        except OSError as error:  # such as a full disk behind standard output
            sys.stdout = io.StringIO()
            say([f"{error.filename or 'irstep'}: {error.strerror or error}"], err=True)
        raise SystemExit(2)


@click.group(cls=_Commands, name="irstep", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="irstep", message="irstep %(version)s")
def main() -> None:
    """Step through compiler IR rewrites.

    `irstep PATH` opens the window. PATH is an IR file, a dump directory, a pass log, an archive of them, a .irstep
    trace, or - for standard input.

    Exit status: 0 done, 1 a finding, 2 bad input or usage.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names hold marks that not every terminal's encoding has
