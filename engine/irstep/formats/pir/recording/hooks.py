"""Switches on the dumps of Paddle's pass managers. This runs inside the user's Python, without irstep."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from irstep.record.hooks.process import RecordedPython

MODULES = "operation=0"
"""glog lets a level be changed later only for a module that `GLOG_vmodule` named when it first logged.

Keep this short: with a longer value, Paddle 3.3 frees memory twice as it exits, and may hang.
"""
RUN_STARTS, RUN_ENDS = "irstep: a pass manager starts", "irstep: the pass manager has ended"
"""Lines around a run, which keep the blank lines of Paddle's pattern definitions from the user."""
_LEVELS_IN_A_RUN = {"pass": 6, "rewrite_pattern": 8, "ir_printer": 1}


def set_up(process: RecordedPython, output: list[Any], log: list[Any] | None) -> None:
    diverted = process.divert(output)
    paddle: Any = sys.modules["paddle"]
    manager, config = paddle.pir.PassManager, paddle.inference.Config
    run, enable_printing = manager.run, manager.enable_ir_printing
    create_predictor, switch_debug = paddle.inference.create_predictor, config.switch_ir_debug
    printing: WeakSet[Any] = WeakSet()
    printing_for_user: WeakSet[Any] = WeakSet()

    set_levels: Any = log and _log_new_ops(process, paddle, log)

    @contextmanager
    def logging_patterns() -> Iterator[None]:
        """Outside a run the levels are 0, since pass managers that print no dumps would be logged in vain."""
        diverted.flush()
        os.write(1, f"{RUN_STARTS}\n".encode())
        set_levels(_LEVELS_IN_A_RUN)
        try:
            yield
        finally:
            set_levels(dict.fromkeys(_LEVELS_IN_A_RUN, 0))
            diverted.flush()
            os.write(1, f"{RUN_ENDS}\n".encode())

    @contextmanager
    def running(owner: Any) -> Iterator[None]:
        showing = diverted.showing_dumps() if owner in printing_for_user else nullcontext()
        with showing, logging_patterns() if set_levels else nullcontext():
            yield

    def enable_printing_for_user(self: Any, *arguments: Any, **keywords: Any) -> None:
        printing_for_user.add(self)
        if self not in printing:
            printing.add(self)
            enable_printing(self, *arguments, **keywords)

    def switch_debug_for_user(self: Any, *arguments: Any, **keywords: Any) -> None:
        switch_debug(self, *arguments, **keywords)
        wanted = arguments[0] if arguments else keywords.get("x", True)
        (printing_for_user.add if wanted else printing_for_user.discard)(self)

    def run_printing(self: Any, *arguments: Any) -> Any:
        if self not in printing:
            printing.add(self)
            enable_printing(self)
        with running(self):
            return run(self, *arguments)

    def create_printing(config: Any) -> Any:
        if config not in printing_for_user:
            switch_debug(config, True)
        with running(config):
            return create_predictor(config)

    manager.run, manager.enable_ir_printing = run_printing, enable_printing_for_user
    paddle.inference.create_predictor, config.switch_ir_debug = create_printing, switch_debug_for_user


def _log_new_ops(process: RecordedPython, paddle: Any, log: list[Any]) -> Callable[[dict[str, int]], None] | None:
    """Log each op that is made or erased, which gives the ops' addresses. Returns the function that sets levels."""
    set_levels: Callable[[dict[str, int]], None] | None = getattr(paddle.base.core, "set_vlog_level", None)
    if os.environ.get("GLOG_v", "0") != "0" or os.environ.get("GLOG_vmodule") != MODULES:  # noqa: SIM112
        process.note("Paddle's patterns were not recorded by name, so as to leave your log settings alone")
        return None
    if set_levels is None:
        process.note("this version of Paddle cannot log its patterns while it runs, so its steps are observed")
        return None
    process.divert(log)
    set_levels({"operation": 10, **dict.fromkeys(_LEVELS_IN_A_RUN, 0)})
    process.at_exit(lambda: set_levels({"operation": 0}))
    return set_levels
