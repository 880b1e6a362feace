"""What a recorder can do to a process: before it starts, or from a hook inside the user's Python."""

from __future__ import annotations

import atexit
import json
import os
import sys
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import folders

ARGUMENTS_FOLDER, PYTHON_FILE = ".arguments", "python"

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, MutableMapping, Sequence

    from .output import DivertedOutput

_putenv = os.putenv


class RecordedProcess:
    """The environment and the dump folder of one process, for one format."""

    def __init__(self, root: Path, format: str, environment: MutableMapping[str, str]) -> None:
        self.format = format
        self.environment = environment
        self.folder = folders.new_folder(root, format)
        """Where this process's dumps go. It does not exist until something is written there."""
        self._root = root

    def new_folder(self) -> Path:
        """A further folder, for dumps that must not mix with this process's others."""
        return folders.new_folder(self._root, self.format)

    def users_value(self, name: str) -> str | None:
        """The value that an environment variable would have without irstep."""
        value = self.environment.get(name)
        ours, users = json.loads(self.environment.get(_record_of(name), "[null, null]"))
        if value is None or not ours:
            return value
        return users if value == ours else value.replace(ours, users or "")  # a script may have appended to ours

    def set_variable(self, name: str, value: str) -> None:
        """Set an environment variable for the compiler, in a way that keeps `users_value` right in child processes."""
        self.environment.update({_record_of(name): json.dumps([value, self.users_value(name)]), name: value})

    def watch(self, source: str, patterns: Sequence[str], added: str = "") -> Path:
        """Let the compiler dump into a folder of the user's, and copy its new files to `folder` when the process ends.

        `patterns` are globs. Files whose names contain the pattern `added` are there only because irstep asked for
        them, and are moved instead.
        """
        return folders.watch(self._root, Path(source), self.folder, patterns, added)

    def note(self, text: str) -> None:
        """Tell the user, once the command has ended, about something that was not recorded."""
        folders.add_note(self._root, text)

    @contextmanager
    def errors_as_notes(self, consequence: str) -> Iterator[None]:
        """Turn an exception into a note, so that the user's program runs on."""
        try:
            yield
        except Exception as error:
            self.note(f"{consequence}: {type(error).__name__}: {error}")


class RecordedPython(RecordedProcess):
    """The Python process that a hook runs in. A forked child gets a `folder` of its own."""

    def __init__(self, root: Path, format: str, irsteps_python: str) -> None:
        super().__init__(root, format, os.environ)
        self._irsteps_python = irsteps_python
        self._after_fork: list[Callable[[], None]] = []
        self._controlled: set[str] = set()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_child)

    def control_variables(self, names: Collection[str], set_them: Callable[[], None]) -> None:
        """Call `set_them` now, and again whenever the program changes one of these variables, or forks.

        `os.environ` shows the program only its own values, while native code sees what `set_variable` sets.
        """
        for name in names:
            users = self.users_value(name)
            os.environ.pop(name, None)
            if users is not None:
                os.environ[name] = users
        self._controlled.update(names)

        def set_softly() -> None:
            with self.errors_as_notes(f"the program's change to {' or '.join(names)} could not be handled"):
                set_them()

        def follow(method: Callable[..., None]) -> Callable[..., None]:
            def changed(environment: Any, name: Any, *value: Any) -> None:
                method(environment, name, *value)
                if os.fsdecode(name) in names:
                    set_softly()

            return changed

        kind: Any = type(os.environ)
        kind.__setitem__, kind.__delitem__ = follow(kind.__setitem__), follow(kind.__delitem__)
        self._after_fork.append(set_softly)
        set_them()

    def users_value(self, name: str) -> str | None:
        return os.environ.get(name) if name in self._controlled else super().users_value(name)

    def set_variable(self, name: str, value: str) -> None:
        if name not in self._controlled:
            return super().set_variable(name, value)
        _putenv(_record_of(name), json.dumps([value, self.users_value(name)]))
        return _putenv(name, value)

    def watch(self, source: str, patterns: Sequence[str], added: str = "") -> Path:
        watch = super().watch(source, patterns, added)
        self.at_exit(lambda: folders.collect(self._root, watch))
        return watch

    def divert(self, diversion: Sequence[Any], log: Path | None = None) -> DivertedOutput:
        """Filter this process's output by a `Diversion` until the result is closed, or the process ends.

        `log` replaces the diversion's own log in `folder`.
        """
        from .output import DivertedOutput

        diverted = DivertedOutput(self._irsteps_python, diversion, log or self.folder / diversion[2])
        self.at_exit(diverted.flush)
        return diverted

    def instead_of(self, owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
        """A decorator that replaces a function of the compiler. The new one gets the original as its first argument."""
        original = getattr(owner, name)

        def install(hook: Callable[..., Any]) -> None:
            setattr(owner, name, wraps(original)(lambda *args, **kwargs: hook(original, *args, **kwargs)))

        return install

    def offer_python(self) -> Path:
        """Have `record --numbers` run the IRs in this Python. Returns the folder for the program's arguments."""
        folder = self.folder / ARGUMENTS_FOLDER
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PYTHON_FILE).write_text(sys.executable)
        return folder

    def save_arguments(self, name: str, arrays: Sequence[Any]) -> None:
        """Keep the arguments of one call for `record --numbers`, as arrays that NumPy can convert.

        `name` is that of the series, of its folder, or a part of its first dump's file name between two dots.
        """
        import numpy

        folder = self.offer_python()
        plain = [
            array if array.dtype.isbuiltin == 1 else array.astype("float32") for array in map(numpy.asarray, arrays)
        ]
        numpy.savez(folder / f"{name}.{len(list(folder.iterdir())):05}.npz", *plain)

    def at_exit(self, function: Callable[[], None]) -> None:
        """Call a function when this process ends normally, but not when a forked child does."""

        def call(owner: int) -> None:
            if os.getpid() == owner:
                with self.errors_as_notes("the last dumps may be missing"):
                    function()

        atexit.register(call, os.getpid())

    def _start_child(self) -> None:
        self.folder = self.new_folder()
        for function in self._after_fork:
            function()


def _record_of(name: str) -> str:
    """The variable that holds irstep's value and the user's value of another."""
    return f"IRSTEP_SET_{name}"
