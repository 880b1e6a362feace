"""Records each kernel that Triton compiles. This runs inside the user's Python, without irstep."""

from __future__ import annotations

import os
import re
import sys
from contextlib import ExitStack, closing
from functools import reduce
from operator import mul
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython

_ENABLE, _PATH = "MLIR_ENABLE_DUMP", "MLIR_DUMP_PATH"
_DEBUG, _DEBUG_ONLY = "TRITON_ENABLE_LLVM_DEBUG", "TRITON_LLVM_DEBUG_ONLY"
_MOST_ELEMENTS = 150
_written: set[str] = set()


def set_up_triton(process: RecordedPython, errors: list[list[Any]], debug_types: list[str]) -> None:
    """Give each compilation a log of its own: all of Triton's modules are nameless, so one log would mix them.

    `errors[a][b]` diverts standard error: `a` says whether the user sees the dumps, `b` whether the debug log is ours.
    """
    one_at_a_time = RLock()
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"  # what comes from a cache runs no pass
    logged_types: list[str] = []
    if debug_types:
        _switch_debug_log(process, logged_types)

    @process.instead_of(sys.modules["triton.compiler.compiler"], "compile")
    def compile_recorded(compile_kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        with one_at_a_time, ExitStack() as undo:
            with process.errors_as_notes("a Triton kernel was not recorded"):
                source = arguments[0] if arguments else keywords["src"]
                name = re.sub(r"\W", "_", getattr(source, "name", "kernel"))[:100]
                log = process.new_folder() / f"{name}.log"
                users_own = _is_set(_ENABLE)
                hides_debug_log = not (_is_set(_DEBUG) or _is_set(_DEBUG_ONLY))
                users_file = os.environ.get(_PATH) if users_own else None
                if users_file:
                    undo.callback(_copy_log, process, log, users_file)
                diverted = process.divert(errors[users_own and not users_file][hides_debug_log], log)
                undo.enter_context(closing(diverted))
                _set_until(undo, _PATH, None)
                _set_until(undo, _ENABLE, os.environ[_ENABLE] if users_own else "1")
                undo.callback(logged_types.__setitem__, slice(None), list(logged_types))
                logged_types[:] = [] if users_file else debug_types  # the log would end up in that file
            return compile_kernel(*arguments, **keywords)


def _switch_debug_log(process: RecordedPython, types: list[str]) -> None:
    """Have each pipeline log the debug types that the list holds at the time, unless the user has chosen some."""

    @process.instead_of(sys.modules["triton._C.libtriton"].ir.pass_manager, "run")
    def run_logged(run: Any, self: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
        with ExitStack() as undo:
            if not (_is_set(_DEBUG) or _is_set(_DEBUG_ONLY)):
                with process.errors_as_notes("the rewrites of a Triton kernel were not recorded"):
                    # LLVM keeps the last choice, so an unknown type is what switches the log off.
                    _set_until(undo, _DEBUG_ONLY, _debug_types_for(types, module, *arguments[:1]) or "nothing")
            return run(self, module, *arguments, **keywords)


def _debug_types_for(types: list[str], module: Any, stage: str = "") -> str:
    """The debug types for one pipeline.

    Lowering to LLVM unrolls each tensor, and the log repeats the whole function after each pattern and fold. So there
    the patterns print no IR, and the greedy driver, which cannot be kept from printing, logs only small kernels.
    """
    if not types or "llir" not in stage:
        return ",".join(types[::-1])  # of more than three types, Triton loses a short one unless it comes last
    greedy, *others = (type for type in types if not type.startswith("triton"))
    is_small = _elements_per_thread(str(module)) <= _MOST_ELEMENTS
    return ",".join([greedy] * is_small + others) + ":1"


def _elements_per_thread(text: str) -> float:
    """About how many elements one thread holds of all the tensors that a module computes."""
    warps = re.search(r'num-warps" = (\d+)', text)
    threads, total = 32 * int(warps[1] if warps else 4), 0.0
    for shape in re.findall(r"(?m)^.* = .*tensor<((?:\d+x)+)", text):
        total += max(1.0, reduce(mul, map(int, shape.split("x")[:-1])) / threads)
    return total


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false", "off")


def _copy_log(process: RecordedPython, log: Path, users_file: str) -> None:
    """Add a kernel's dumps to the file that the user named. Like Triton, empty that file first."""
    with process.errors_as_notes(f"the dumps were not written to {users_file}"):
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
