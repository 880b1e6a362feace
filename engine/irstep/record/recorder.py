"""What a format supplies so that `irstep record` can record its compiler."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irstep.ir.reruns import Rerunner
from irstep.record.hooks.process import RecordedProcess
from irstep.record.relay import Diversion
from irstep.registry import all_formats
from irstep.textutil import joined


@dataclass(frozen=True)
class RecordOptions:
    """The user's choices for one recording. A recorder ignores those that do not concern its compiler."""

    flags: frozenset[str] = frozenset()
    """Those of the recorders' own `flags` that the user has set."""
    passes_only: bool = False
    """Whether to take the dumps alone, without the compiler's reports of single rewrites."""
    numbers: bool = False
    """Whether the IRs will be run, so that dumps must be whole, and hooks should call `save_arguments`."""


class Launch(RecordedProcess):
    """A command that is about to start, as one recorder sees it.

    A recorder may edit `command` in place. `original_command` is what the user typed.
    """

    def __init__(
        self,
        root: Path,
        format: str,
        command: list[str],
        environment: dict[str, str],
        options: RecordOptions,
        tool: int | None,
    ) -> None:
        super().__init__(root, format, environment)
        self.command = command
        self.original_command = tuple(command)
        self.options = options
        self.tool = tool
        """The index of the word that names one of the recorder's `tools`, if there is one."""
        self.diversions: list[Diversion] = []
        """The parts of the command's output that go to logs in `folder`."""
        self.hooks: list[dict[str, Any]] = []

    def other_folders(self) -> list[Path]:
        """The folders that the command's own processes have filled for this format, oldest first."""
        return sorted(folder for folder in self._root.glob(f"*-{self.format}") if folder != self.folder)

    def add_hook(self, function: Callable[..., None], after_import: str | None = None, **settings: Any) -> None:
        """Have each Python of the command call `function(process, **settings)`, with a `RecordedPython`.

        The call comes at start-up, or once the module `after_import` has loaded. If it raises, the user's program runs
        on, and the recording gets a note. The settings travel as JSON. The function's file is loaded by its path in a
        Python that may be as old as 3.7 and need not have irstep, so it must not import irstep.
        """
        place = {"file": inspect.getfile(function), "function": function.__name__}
        self.hooks.append({**place, "format": self.format, "after_import": after_import, "settings": settings})


class Recorder:
    """Switches one compiler's dumps on. Set a subclass as a format's `recorder`; each recording makes an instance.

    A command does not say which libraries it will load, so all recorders prepare it, unless it names a recorder's tool.
    Afterwards, each folder that a recorder filled is opened as a dump directory or, failing that, by its `*.log` files.
    """

    compilers: Sequence[str] = ()
    """What this records, as messages list it."""
    flags: Mapping[str, str] = {}
    """This compiler's own options, each with its help. `dump_more` is `irstep record --dump-more`."""
    tools: re.Pattern[str] | None = None
    """Matches the names of programs that need flags, whether the command names them or a script finds them on PATH."""
    rerunner: Rerunner | None = None
    """Runs a single pass again from its dump, if the compiler has a tool for that."""

    def prepare(self, launch: Launch) -> None:
        """Set variables, add flags and hooks, and divert output."""

    def collect(self, launch: Launch, status: int) -> None:
        """Complete the recording after the command has ended, for example by running its tool again."""

    def accepts(self, tool: str) -> bool:
        """Whether a program that a script starts, and whose name matches `tools`, really takes the flags."""
        return True


def all_recorders() -> dict[str, Recorder]:
    """A new recorder for each format that has one, by the format's name."""
    return {format.name: format.recorder() for format in all_formats() if format.recorder}


def all_flags() -> dict[str, str]:
    """The `flags` of every recorder."""
    return {name: help for recorder in all_recorders().values() for name, help in recorder.flags.items()}


def recorded_compilers() -> str:
    """All that can be recorded, as a list for a message: `A, B or C`."""
    return joined([name for recorder in all_recorders().values() for name in recorder.compilers], "or")
