"""Sets MindSpore's dump switches around the user's own. This also runs inside the user's Python, without irstep."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedProcess, RecordedPython

_LEVEL, _PATH, _FAILURE_PATH = "MS_DEV_SAVE_GRAPHS", "MS_DEV_SAVE_GRAPHS_PATH", "MS_OM_PATH"
_DUMPS = [f"{rank}{files}" for rank in ("", "rank_*/") for files in ("*.ir", "*.dot", "verbose_ir_files/*")]
_ONLY_AT_LEVEL_3 = r"(?:^|/)opt_substep_|(?:^|/)(?!hwopt_)[^/]+[._]r\d+[._][^/]+_\d{4,}\.ir$|_\d{4,}\.dot$"
_ADDED_TO_LEVEL = {"1": f"{_ONLY_AT_LEVEL_3}|verbose_ir_files/", "2": _ONLY_AT_LEVEL_3, "True": _ONLY_AT_LEVEL_3}
LOG_FOLDER = "logs"

_log_variables: dict[str, str] = {}
"""What native code sees while MindSpore loads. Other libraries that log through glog must not see it."""
_context: dict[str, Any] = {}
"""What the program has passed to `set_context`."""


def set_variables(process: RecordedProcess, context: dict[str, Any]) -> str:
    """Have MindSpore dump everything: into the user's folder if the user wants dumps too, or else into the process's.

    Returns that folder. As in MindSpore, the user's variables take precedence over `set_context`.
    """
    level = process.users_value(_LEVEL) or str(context.get("save_graphs", ""))
    path = process.users_value(_PATH) or context.get("save_graphs_path")
    if level in ("0", "False") or not (level or process.users_value(_PATH)):
        path = str(process.folder)
    else:
        path = path or "."
        process.watch(path, _DUMPS, _ADDED_TO_LEVEL.get(level, ""))
    process.set_variable(_LEVEL, "3")
    process.set_variable(_PATH, path)
    failures = process.users_value(_FAILURE_PATH)
    if failures:
        process.watch(failures, ["rank_*/om/*.ir"])
    process.set_variable(_FAILURE_PATH, failures or str(process.folder))  # for analyze_fail.ir
    return path


def control_variables(process: RecordedPython) -> None:
    def set_them() -> None:
        set_variables(process, _context)

    process.control_variables([_LEVEL, _PATH, _FAILURE_PATH], set_them)


def set_up(process: RecordedPython) -> None:
    """Follow `set_context`, and set the switches that have no variable."""
    mindspore: Any = sys.modules["mindspore"]
    config = _compile_config()
    if config and os.environ.get("MS_DEV_TRAVERSE_SUBSTITUTIONS_MODE") == "1":
        config.TRAVERSE_SUBSTITUTIONS_MODE = "1"
    set_context = getattr(mindspore, "set_context", None)
    if set_context is None:
        return

    def switch_on() -> None:
        path = set_variables(process, _context)
        if config is None:  # releases without that module may not know the variables either
            set_context(save_graphs=3, save_graphs_path=path)

    @wraps(set_context)
    def set_context_and_follow(**settings: Any) -> None:
        set_context(**settings)
        if any(name.startswith("save_graphs") for name in settings):
            _context.update(settings)
            with process.errors_as_notes("the dumps that set_context asks for were not recorded"):
                switch_on()

    switch_on()
    mindspore.set_context = mindspore.context.set_context = set_context_and_follow


def log_substitutions(process: RecordedPython) -> None:
    """Have the optimizer log to a file. Warnings and errors reach standard error as before."""

    class BeforeImport:
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
            if name == "mindspore" and name not in sys.modules:
                _set_log_variables(process)

    sys.meta_path.insert(0, BeforeImport())


def _set_log_variables(process: RecordedPython) -> None:
    level = os.environ.get("GLOG_v", "2")  # noqa: SIM112
    to_files = os.environ.get("GLOG_logtostderr") == "0"  # noqa: SIM112
    if level in ("0", "1") or to_files or os.environ.get("MS_SUBMODULE_LOG_v"):  # noqa: SIM112
        process.note("MindSpore's substitutions were not recorded by name, so as to leave your log settings alone")
        return
    _log_variables.update(
        MS_SUBMODULE_LOG_v="{OPTIMIZER:0}",
        GLOG_logtostderr="0",
        GLOG_log_dir=str(process.folder / LOG_FOLDER),
        GLOG_stderrthreshold=level,
        GLOG_logbufsecs="0",
        GLOG_max_log_size="4000",
    )
    for name, value in _log_variables.items():
        os.putenv(name, value)


def forget_log_variables(process: RecordedPython) -> None:
    for name in _log_variables:
        if name in os.environ:
            os.putenv(name, os.environ[name])
        else:
            os.unsetenv(name)


def _compile_config() -> Any:
    for name in ("mindspore.graph._parse.compile_config", "mindspore._extends.parse.compile_config"):
        with suppress(ImportError):
            return importlib.import_module(name)
    return None
