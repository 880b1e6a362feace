"""Records the tools that a script starts, through small programs of the same names at the front of PATH."""

import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from irstep.errors import IrstepError
from irstep.record.hooks import folders
from irstep.record.recorder import Recorder, RecordOptions
from irstep.registry import find_format

_NOT_FOUND = 127
_SHIMS = f"{folders.SCRATCH}/shims"
_WRAPPER_END = re.compile(rb'^\s*(?:exec [^\n]*"\$@"|sys\.exit\(\w+\(\)\))\s*\Z', re.MULTILINE)
"""The last line of a shell script that only wraps a program, or of one that pip installs."""


def install(root: Path, environment: dict[str, str], options: RecordOptions, recorders: Mapping[str, Recorder]) -> None:
    """Make a shim for each program on PATH that a recorder knows."""
    programs: set[str] = set()
    for directory in os.get_exec_path(environment) if os.name == "posix" else ():
        with suppress(OSError):
            programs.update(entry.name for entry in os.scandir(directory))
    shims = root / _SHIMS
    start = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import run_tool; run_tool(*sys.argv[1:])"
    for format, recorder in recorders.items():
        for name in filter(recorder.tools.fullmatch, programs) if recorder.tools else ():
            if not _is_program(shutil.which(name, path=_without_shims(environment))):
                continue
            words = [sys.executable, "-I", "-c", start, str(root), format, msgspec.json.encode(options).decode(), name]
            shims.mkdir(exist_ok=True)
            (shims / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
            (shims / name).chmod(0o755)
    if shims.exists():
        environment["PATH"] = os.pathsep.join([str(shims), *os.get_exec_path(environment)])


def _without_shims(environment: Mapping[str, str]) -> str:
    return os.pathsep.join(path for path in os.get_exec_path(environment) if not Path(path).match(_SHIMS))


def _is_program(path: str | None) -> bool:
    """Whether the file is a binary or a wrapper of one. Any other script may do its work when asked for `--help`."""
    if path is None:
        return False
    try:
        with Path(path).open("rb") as file:
            head = file.read(2)
            return head != b"#!" or _WRAPPER_END.search(file.read()) is not None
    except OSError:
        return False


def run_tool(root: str, format: str, options: str, name: str, *arguments: str) -> None:
    """The body of a shim: record the real tool, then end as it ended."""
    from irstep.record.running import run

    # Without the shims, also those of an enclosing recording, the name can only lead to the real tool.
    os.environ["PATH"] = _without_shims(os.environ)
    tool, make_recorder = shutil.which(name), find_format(format).recorder
    assert make_recorder is not None
    recorder, chosen = make_recorder(), msgspec.json.decode(options, type=RecordOptions)
    try:
        if not (tool and _is_program(tool) and recorder.accepts(tool)):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit
            os.execvp(name, [name, *arguments])
        code, _ = run([name, *arguments], Path(root), chosen, {format: recorder})
    except (IrstepError, OSError) as error:
        print(error, file=sys.stderr)
        code = _NOT_FOUND
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    raise SystemExit(code)
