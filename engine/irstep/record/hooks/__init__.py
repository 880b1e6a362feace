"""The part of recording that runs inside the user's Python. It needs only Python 3.7 and its standard library."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .process import RecordedPython

if TYPE_CHECKING:
    from collections.abc import Callable

VARIABLE = "IRSTEP_RECORDING"
"""The environment variable that describes the recording, as JSON."""


def install() -> None:
    """Call the start-up hooks now, and each of the others when its module has been imported."""
    recording = json.loads(os.environ.get(VARIABLE, "null"))
    if recording is None or not Path(recording["root"]).is_dir():
        return
    processes: dict[str, RecordedPython] = {}
    finder = _AfterImport()
    for hook in recording["hooks"]:
        if hook["format"] not in processes:
            processes[hook["format"]] = RecordedPython(Path(recording["root"]), hook["format"], recording["python"])
        call = partial(_call, hook, processes[hook["format"]])
        if hook["after_import"] is None or hook["after_import"] in sys.modules:
            call()
        else:
            finder.waiting.setdefault(hook["after_import"], []).append(call)
    sys.meta_path.insert(0, finder)


def _call(hook: dict[str, Any], process: RecordedPython) -> None:
    with process.errors_as_notes(f"some dumps of {hook['after_import'] or hook['format']} were not recorded"):
        getattr(_load(hook["file"], hook["format"]), hook["function"])(process, **hook["settings"])


@lru_cache(maxsize=None)  # noqa: UP033 (functools.cache needs Python 3.9)
def _load(file: str, format: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"_irstep_{format}_{Path(file).stem}", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _AfterImport:
    """An import finder that calls functions once a module has loaded."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[], None]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        load = spec.loader.exec_module

        def load_and_call(module: Any) -> None:
            load(module)
            for call in self.waiting.pop(module.__name__, ()):
                call()

        spec.loader.exec_module = load_and_call
        return spec
