"""Runs the command, and looks after its dumps."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from irstep.errors import IrstepError
from irstep.inputs.recordings import Manifest, write_manifest
from irstep.output import StrPath, cannot_write
from irstep.record import hooks, shims
from irstep.record.failure import describe_failure
from irstep.record.hooks import folders
from irstep.record.recorder import Launch, Recorder, RecordOptions, all_flags, all_recorders
from irstep.record.relay import Log, Relay

_INTERPRETER = re.compile(r"(?:python[\d.]*|(?:ba|da|z)?sh)(?:\.exe)?")


class Recording(NamedTuple):
    """The outcome of recording a command."""

    status: int
    """The command's exit status; 128 plus the number of a signal that ended it."""
    path: str | None
    """The directory with the dumps, for `open_input`; None if the command dumped nothing."""


@contextmanager
def record(
    command: Sequence[str],
    *,
    passes_only: bool = False,
    numbers: bool = False,
    keep: StrPath | None = None,
    **flags: bool,
) -> Iterator[Recording]:
    """Run a command, with no shell, and give its dumps, even if it crashed or was interrupted.

    The dumps last as long as the block, unless `keep` names a new or empty directory for them.
    `flags` are the options of single compilers, as `Recorder.flags` names them.
    `passes_only` takes the dumps alone, without the compiler's reports of single rewrites.
    `numbers` also saves the arguments that compiled functions are first called with, and whole constants.
    """
    if not command:
        raise IrstepError("there is no command to record")
    if unknown := flags.keys() - all_flags().keys():
        raise TypeError(f"record() got an unexpected keyword argument {min(unknown)!r}")
    chosen = frozenset(name for name, is_set in flags.items() if is_set)
    with _dump_folder(keep) as root:
        folders.begin(root)
        try:
            code, errors = run(command, root, RecordOptions(chosen, passes_only, numbers), all_recorders())
        finally:
            notes = folders.finish(root)
        for note in notes:
            print(f"irstep: {note}", file=sys.stderr)
        dumped = any(root.iterdir())
        if dumped:
            write_manifest(root, Manifest(describe_failure(code, errors, root), notes))
        yield Recording(code if code >= 0 else 128 - code, str(root) if dumped else None)


def run(
    command: Sequence[str], root: Path, options: RecordOptions, recorders: Mapping[str, Recorder]
) -> tuple[int, bytes]:
    """Run a command with its dumps going below `root`. Returns its return code and the end of its standard error."""
    words, environment = list(map(os.fspath, command)), dict(os.environ)
    tools = {name: _find_tool(words, recorder) for name, recorder in recorders.items()}
    named = {name: tool for name, tool in tools.items() if tool is not None}
    launches = [Launch(root, name, words, environment, options, tool) for name, tool in (named or tools).items()]
    for launch in launches:
        recorders[launch.format].prepare(launch)
    if not named:
        shims.install(root, environment, options, recorders)
    _install_hooks(root, environment, launches)
    code, errors = _run_relayed(words, environment, launches)
    for launch in launches:
        with launch.errors_as_notes("the recording may be incomplete"):
            recorders[launch.format].collect(launch, code)
    return code, errors


def _find_tool(command: Sequence[str], recorder: Recorder) -> int | None:
    """Where the command names one of the recorder's tools: first, or after a wrapper such as `timeout`."""
    for index, word in enumerate(command if recorder.tools else ()):
        if _INTERPRETER.fullmatch(Path(word).name):
            break  # the other words are a script's arguments
        if recorder.tools and recorder.tools.fullmatch(Path(word).name) and shutil.which(word):
            return index
    return None


def _install_hooks(root: Path, environment: dict[str, str], launches: Sequence[Launch]) -> None:
    if wanted := [hook for launch in launches for hook in launch.hooks]:
        startup = str(Path(__file__).with_name("startup"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, environment.get("PYTHONPATH")]))
        environment[hooks.VARIABLE] = json.dumps({"root": str(root), "python": sys.executable, "hooks": wanted})
        environment["PYTHONUNBUFFERED"] = "1"  # Python holds back output that goes to a pipe


def _run_relayed(
    command: Sequence[str], environment: Mapping[str, str], launches: Sequence[Launch]
) -> tuple[int, bytes]:
    logs: dict[int, list[Log]] = {2: []}
    for launch in launches:
        for diversion in launch.diversions:
            logs.setdefault(diversion.descriptor, []).append(Log(diversion, launch.folder / diversion.log))
    relays = {descriptor: Relay(descriptor, its_logs) for descriptor, its_logs in logs.items()}
    try:
        output = relays[1].inlet if 1 in relays else None
        # The shell's `<(...)` gives a command its input as a further descriptor.
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=relays[2].inlet, close_fds=False)
    except OSError as error:
        raise IrstepError(f"{command[0]}:1: cannot run this: {str(error.strerror).lower()}") from error
    finally:
        for relay in relays.values():
            os.close(relay.inlet)
            relay.start()
    with _signals_passed_to(process):
        code = process.wait()
        for relay in relays.values():
            relay.finish()
    for log in (log for relay in relays.values() for log in relay.logs if log.failure):
        launches[0].note(f"{log.path.name} is incomplete: {log.failure}")
    return code, relays[2].tail


@contextmanager
def _dump_folder(keep: StrPath | None) -> Iterator[Path]:
    if keep is None:
        with TemporaryDirectory(prefix="irstep-record-", ignore_cleanup_errors=True) as folder:
            yield Path(folder).resolve()
        return
    try:
        Path(keep).mkdir(parents=True, exist_ok=True)
        if any(Path(keep).iterdir()):
            raise cannot_write(keep, "the directory is not empty, and two runs' dumps would mix")
        TemporaryDirectory(dir=keep).cleanup()
    except OSError as error:
        raise cannot_write(keep, str(error.strerror)) from error
    yield Path(keep).resolve()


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
