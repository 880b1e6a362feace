"""Switches on the dumps of Paddle's pass managers. This runs inside the user's Python, without irstep."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython


def set_up(process: RecordedPython, output: list[Any]) -> None:
    diverted = process.divert(output)
    paddle: Any = sys.modules["paddle"]
    manager, config = paddle.pir.PassManager, paddle.inference.Config
    run, enable_printing = manager.run, manager.enable_ir_printing
    create_predictor, switch_debug = paddle.inference.create_predictor, config.switch_ir_debug
    printing: WeakSet[Any] = WeakSet()
    printing_for_user: WeakSet[Any] = WeakSet()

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
        with diverted.showing_dumps() if self in printing_for_user else nullcontext():
            return run(self, *arguments)

    def create_printing(config: Any) -> Any:
        if config not in printing_for_user:
            switch_debug(config, True)
        with diverted.showing_dumps() if config in printing_for_user else nullcontext():
            return create_predictor(config)

    manager.run, manager.enable_ir_printing = run_printing, enable_printing_for_user
    paddle.inference.create_predictor, config.switch_ir_debug = create_printing, switch_debug_for_user
