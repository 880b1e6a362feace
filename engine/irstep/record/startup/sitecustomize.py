"""Sets the dump switches that have no environment variable, when a recorded program imports its compiler.

It runs at the start of the user's Python, which may be as old as 3.7 and need not have irstep.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


def _set_up_mindspore(mindspore: Any) -> None:
    for name in ("mindspore.graph._parse.compile_config", "mindspore._extends.parse.compile_config"):
        with suppress(ImportError):
            config: Any = importlib.import_module(name)
            if os.environ.get("MS_DEV_TRAVERSE_SUBSTITUTIONS_MODE") == "1":
                config.TRAVERSE_SUBSTITUTIONS_MODE = "1"
            return
    # Releases without that module may not know the dump variables either.
    mindspore.set_context(save_graphs=3, save_graphs_path=os.environ["MS_DEV_SAVE_GRAPHS_PATH"])


def _set_up_paddle(paddle: Any) -> None:
    manager = paddle.pir.PassManager
    run, create_predictor = manager.run, paddle.inference.create_predictor

    def run_printing(self: Any, *arguments: Any) -> Any:
        self.enable_ir_printing()
        return run(self, *arguments)

    def create_printing(config: Any) -> Any:
        config.switch_ir_debug(True)
        return create_predictor(config)

    manager.run, paddle.inference.create_predictor = run_printing, create_printing


class _AfterImport:
    """An import hook that calls a package's set-up once the package has loaded."""

    def __init__(self) -> None:
        self._pending = {"mindspore": _set_up_mindspore, "paddle": _set_up_paddle}
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._pending or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        load = spec.loader.exec_module

        def load_and_set_up(module: Any) -> None:
            load(module)
            if module.__name__ in self._pending:
                try:
                    self._pending.pop(name)(module)
                except Exception as error:  # the user's program must run all the same
                    print(f"irstep: some dumps of {name} stay switched off: {error!r}", file=sys.stderr)

        spec.loader.exec_module = load_and_set_up
        return spec


def _run_the_hidden_sitecustomize() -> None:
    """This file stands in front of any that the user's Python has."""
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry) != here]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AfterImport())
    _run_the_hidden_sitecustomize()
