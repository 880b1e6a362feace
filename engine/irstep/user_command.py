"""Runs a user's command on an IR, for `reduce --test` and `check --test`."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from irstep.errors import IrstepError
from irstep.ir.files import Chunks
from irstep.output import write_atomically
from irstep.processes import kill_process_tree
from irstep.textutil import counted
from irstep.trace import CheckSummary, Cursor, Finding
from irstep.trace.bisection import Bisection, Checkpoint, checkpoints

_PLACEHOLDER = "{}"
_SLOWEST_RUN = 10
"""A command that takes this many times as long as its first run, and as many seconds more, has hung."""


class CommandTest:
    """A user's command, which is run on each IR after that has been written to a file."""

    def __init__(self, command: Sequence[str], file: Path) -> None:
        self._file = file
        self._words = [word.replace(_PLACEHOLDER, str(file)) for word in command]
        self._words += [str(file)] * (self._words == list(command))
        self._timeout: float | None = None

    def status(self, content: str | Chunks) -> int | None:
        """The command's exit status on an IR; None if it hangs."""
        write_atomically(self._file, content)
        quiet, start = subprocess.DEVNULL, time.monotonic()
        try:
            process = subprocess.Popen(self._words, stdin=quiet, stdout=quiet, stderr=quiet)
        except OSError as error:
            raise IrstepError(f"cannot run {self._words[0]}: {error.strerror}") from error
        with process:
            try:
                status = process.wait(self._timeout)
            except subprocess.TimeoutExpired:
                return None
            finally:
                if process.poll() is None:
                    kill_process_tree(process.pid)
        self._timeout = self._timeout or _SLOWEST_RUN * (time.monotonic() - start + 1)
        return status


@contextmanager
def command_test(command: Sequence[str], suffix: str) -> Iterator[CommandTest]:
    with TemporaryDirectory(prefix="irstep-") as folder:
        yield CommandTest(command, Path(folder, f"candidate{suffix}"))


def check_with_command(
    cursor: Cursor, command: Sequence[str], progress: Callable[[str], None] = lambda _: None
) -> list[Finding | CheckSummary]:
    """Bisect to the first step after which the command ends otherwise than on the input. The cursor stays put."""
    cursor.module.require_writable()
    trace, offset = cursor.trace, cursor.offset
    points, name = checkpoints(trace), Path(command[0]).name
    statuses: dict[Checkpoint, int | None] = {}
    with command_test(command, cursor.module.suffix) as test:

        def ends_as_on_input(point: Checkpoint) -> bool:
            progress(f"Testing step {point.step:,} of {len(trace.steps):,}, run {len(statuses) + 1}")
            cursor.seek_offset(point.offset)
            statuses[point] = test.status(cursor.module.content())
            return statuses[point] == statuses[points[0]]

        try:
            ends_as_on_input(points[0])
            bisection = Bisection(trace, points, ends_as_on_input)
            failure = bisection.first_failure()
        finally:
            cursor.seek_offset(offset)
    first, ran = statuses[points[0]], f"{name} ran on {len(statuses):,} of {counted(len(points), 'IR')}"
    if failure is None:
        summary = CheckSummary("test", f"{ran}, and {_ending(first)} each time.", len(statuses))
        return (
            [Finding(0, "test", f"{name} {_ending(first)} on the input, and on the last IR too"), summary]
            if first
            else [summary]
        )
    good, bad = failure
    message = (
        f"{name} {_ending(statuses[bad])} from here on; before, it {_ending(first)}. {bisection.caveat(good, bad)}"
    )
    failed = sorted(point.step for point, status in statuses.items() if status != first)
    return [Finding(bad.step, "test", message.strip()), CheckSummary("test", f"{ran}.", len(statuses), [], failed)]


def _ending(status: int | None) -> str:
    return "hangs" if status is None else f"dies of signal {-status}" if status < 0 else f"exits with {status}"
