"""Records each kernel that Triton compiles. This runs inside the user's Python, without irstep."""

from __future__ import annotations

import os
import re
import sys
from contextlib import ExitStack, closing
from functools import wraps
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython

_ENABLE, _PATH = "MLIR_ENABLE_DUMP", "MLIR_DUMP_PATH"
_written: set[str] = set()


def set_up_triton(process: RecordedPython, hidden: list[Any], shown: list[Any]) -> None:
    """Give each compilation a log of its own: all of Triton's modules are nameless, so one log would mix them."""
    compiler: Any = sys.modules["triton.compiler.compiler"]
    compile_kernel = compiler.compile
    one_at_a_time = RLock()
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"  # what comes from a cache runs no pass

    @wraps(compile_kernel)
    def compile_recorded(*arguments: Any, **keywords: Any) -> Any:
        with one_at_a_time, ExitStack() as undo:
            with process.failing_soft("a Triton kernel was not recorded"):
                source = arguments[0] if arguments else keywords["src"]
                name = re.sub(r"\W", "_", getattr(source, "name", "kernel"))[:100]
                log = process.new_folder() / f"{name}.log"
                users_own = os.environ.get(_ENABLE, "0").lower() not in ("", "0", "false", "off")
                users_file = os.environ.get(_PATH) if users_own else None
                if users_file:
                    undo.callback(_copy_log, process, log, users_file)
                diverted = process.divert(shown if users_own and not users_file else hidden, log)
                undo.enter_context(closing(diverted))
                _set_until(undo, _PATH, None)
                _set_until(undo, _ENABLE, os.environ[_ENABLE] if users_own else "1")
            return compile_kernel(*arguments, **keywords)

    compiler.compile = compile_recorded


def _copy_log(process: RecordedPython, log: Path, users_file: str) -> None:
    """Add a kernel's dumps to the file that the user named. Like Triton, empty that file first."""
    with process.failing_soft(f"the dumps were not written to {users_file}"):
        if log.exists():
            with Path(users_file).open("ab" if users_file in _written else "wb") as file:
                file.write(b"".join(log.read_bytes().partition(b"// -----// IR Dump ")[1:]))
            _written.add(users_file)


def _set_until(undo: ExitStack[Any], name: str, value: str | None) -> None:
    undo.callback(_set, name, os.environ.get(name))
    _set(name, value)


def _set(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
