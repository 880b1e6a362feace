"""Runs the command, and looks after its dumps."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from irstep.errors import IrstepError
from irstep.output import StrPath, cannot_write
from irstep.record import switches
from irstep.record.relay import MLIR_ERRORS, PADDLE_OUTPUT, Relay

_LOG = "passes.log"


class Recording(NamedTuple):
    status: int
    """The command's exit status; 128 plus the number of a signal that ended it."""
    path: str | None
    """The dump directory or the log, for `open_input`; None if the command dumped nothing."""


@contextmanager
def record(
    command: Sequence[str], *, split_substitutions: bool = False, keep: StrPath | None = None
) -> Iterator[Recording]:
    """Run a command, with no shell, and give its dumps, even if it crashed or was interrupted.

    The dumps last as long as the block, unless `keep` names a new or empty directory for them.
    `split_substitutions` makes MindSpore dump after each substitution, which also changes their order.
    """
    if not command:
        raise IrstepError("there is no command to record")
    with _dump_folder(keep) as folder:
        status, logged = _run(command, folder, split_substitutions)
        dumped = any(file.suffix in (".ir", ".txt") for file in folder.rglob("*"))
        yield Recording(status, str(folder) if dumped else str(folder / _LOG) if logged else None)


@contextmanager
def _dump_folder(keep: StrPath | None) -> Iterator[Path]:
    if keep is None:
        with TemporaryDirectory(prefix="irstep-record-", ignore_cleanup_errors=True) as folder:
            yield Path(folder).resolve()
        return
    try:
        Path(keep).mkdir(parents=True, exist_ok=True)
        used = any(Path(keep).iterdir())
    except OSError as error:
        raise cannot_write(keep, str(error.strerror)) from error
    if used:
        raise cannot_write(keep, "the directory is not empty, and two runs' dumps would mix")
    yield Path(keep).resolve()


def _run(command: Sequence[str], folder: Path, split_substitutions: bool) -> tuple[int, bool]:
    """The exit status, and whether the log holds dumps."""
    tool = switches.find_opt_tool(command)
    own_dumps = tool is not None and switches.prints_ir(command)
    try:
        process = subprocess.Popen(
            command if tool is None or own_dumps else switches.with_opt_flags(command, tool),
            env=switches.environment(folder, split_substitutions),
            stdout=subprocess.PIPE if tool is None else None,
            stderr=None if tool is None else subprocess.PIPE,
        )
    except OSError as error:
        raise IrstepError(f"{command[0]}:1: cannot run this: {str(error.strerror).lower()}") from error
    pipe = process.stdout or process.stderr
    assert pipe is not None
    with pipe, _signals_passed_to(process):
        relay = Relay(os.dup(pipe.fileno()), PADDLE_OUTPUT if tool is None else MLIR_ERRORS, folder / _LOG, own_dumps)
        relay.start()
        status = process.wait()
        relay.finish()
    if relay.failure:
        raise cannot_write(folder / _LOG, str(relay.failure.strerror))
    return status if status >= 0 else 128 - status, relay.sorter.saw_dumps


@contextmanager
def _signals_passed_to(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Let Ctrl+C and the like end the command, while irstep lives on to read its dumps."""

    def pass_on(number: int, _: object) -> None:
        from_keyboard = number == signal.SIGINT and any(map(os.isatty, range(3)))
        if not from_keyboard:  # the terminal has told the command itself
            with suppress(ValueError):  # Windows cannot send every signal
                process.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    earlier = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
