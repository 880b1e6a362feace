"""Switches the debug log on for a recording, and keeps it out of the terminal."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from irstep.record import Launch, Section

TYPES = ("greedy-rewriter", "dialect-conversion", "pattern-application")
TRITON_TYPES = ("tritongpu-remove-layout-conversions",)
"""The passes that print the module before they run a driver on it, so that their own edits are known."""
_STARTS = (
    *(f"[{type}" for type in (*TYPES, *TRITON_TYPES)),
    "//===-------------------------------------------===//",
    "// *** IR Dump After ",
    "** Insert ",
    "** Replace ",
    "** Erase ",
    "** Modified: ",
    'Trying to match "',
    "Ignoring pattern '",
)
_UNPREFIXED_LINE = r'(?:Process|Legaliz)ing operation : |\*\* |".*" result \d|%[\w$.:-]+(?:, %\S+)* = '
_HELP_SECONDS = 30
# The log repeats the function after each rewrite, so it grows with the square of the input.
_MOST_BYTES_WITH_IR, _MOST_BYTES = 30_000, 200_000


def debug_section(dump_line: str, shown: bool) -> Section:
    """The debug log in a compiler's output. `dump_line` matches the lines of IR."""
    return Section(_STARTS, inside=f"{_UNPREFIXED_LINE}|{dump_line}", shown=shown)


def is_on(flags: Mapping[str, str]) -> bool:
    """Whether a command's flags switch on the log of a pattern driver."""
    return "debug" in flags or any(type in flags.get("debug-only", "") for type in TYPES)


def switch_on(launch: Launch) -> bool:
    """Add `--debug-only` to the command of a tool that was built with assertions. Returns whether it did."""
    assert launch.tool is not None
    size = sum(map(_size_if_input, launch.command[launch.tool :], launch.command[launch.tool + 1 :]))
    if "iree-compile" in Path(launch.command[launch.tool]).name:  # its thousands of passes would take minutes
        return False
    if launch.options.passes_only or size > _MOST_BYTES or not _has_assertions(launch.command[launch.tool]):
        return False
    # Since LLVM 22, level 1 names the patterns without printing the IR. Earlier versions ignore a type with a level.
    types = ",".join(TYPES) + ":1" * (size > _MOST_BYTES_WITH_IR)
    launch.command.insert(launch.tool + 1, f"--debug-only={types}")
    return True


def _size_if_input(previous: str, word: str) -> int:
    try:
        return Path(word).stat().st_size if previous != "-o" and Path(word).is_file() else 0
    except OSError:  # a pipeline can be too long for a file's name
        return 0


def _has_assertions(tool: str) -> bool:
    try:
        done = subprocess.run(
            [tool, "--help-hidden"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_HELP_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return re.search(rb"(?m)^ +--?debug-only=", done.stdout) is not None  # other options' texts mention it too
