"""Follows onnx-ir's passes, also those inside `torch.onnx.export`."""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .model_log import ModelLog, current_log, logs, thread

if TYPE_CHECKING:
    from collections.abc import Callable

    from irstep.record.hooks.process import RecordedPython


_USUAL_GRAPH_NAMES = (None, "", "main_graph", "torch_jit", "torch-jit-export", "graph", "main")


def _title(first_pass: str, model: Any) -> str:
    """What a new model's series is called: the function that the program called, and what it called that on."""
    if thread.exported:
        return f"export_{thread.exported}"
    action = first_pass
    for frame, _ in traceback.walk_stack(None):
        library, function = frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_name
        if library in ("onnxscript", "onnx_ir", "torch") and function[0].isalpha() and function != "call":
            action = function
    return action if model.graph.name in _USUAL_GRAPH_NAMES else f"{action}_{model.graph.name}"


def _run_pass(process: RecordedPython, name: str, is_group: bool, model: Any, run: Callable[[], Any]) -> Any:
    recorded, outer, thread.rewrite = None, list(thread.passes), None
    groups = [group for _, group, _ in outer]
    with process.errors_as_notes(f"the pass {name} was not recorded"):
        known = logs.get(id(model))
        found = logs[id(model)] = (
            known if known and known.model is model else ModelLog(process, model, _title(name, model))
        )
        if not outer or outer[-1][0] is not found:
            found.end_pass("changes between passes", [], False, False)
        elif not outer[-1][2]:
            found.end_pass(groups[-1], groups[:-1], True, False)
        recorded = found
    if recorded is None:
        return run()
    lines, error = recorded.lines, "the pass was interrupted"
    thread.passes.append((recorded, name, is_group))
    try:
        result, error = run(), ""
        recorded.model = getattr(result, "model", model)
        logs[id(recorded.model)] = recorded
        return result
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
        raise
    finally:
        thread.passes.pop()
        with process.errors_as_notes(f"the pass {name} was not recorded"):
            if not is_group:
                recorded.end_pass(name, groups, True, recorded.lines == lines, error)


def follow_passes(process: RecordedPython) -> None:
    import onnx_ir

    @process.instead_of(onnx_ir.passes.PassBase, "__call__")
    def call(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        name, model = type(self).__name__, getattr(args[0], "model", args[0]) if args else None
        is_part_of_pass = name == "NameFixPass" and thread.passes and not thread.passes[-1][2]
        if thread.is_saving or is_part_of_pass or not isinstance(model, onnx_ir.Model):
            return original(self, *args, **kwargs)
        is_group = isinstance(self, onnx_ir.passes.Sequential)
        return _run_pass(process, name, is_group, model, lambda: original(self, *args, **kwargs))


def follow_rule_sets(process: RecordedPython) -> None:
    """Record a set of rules that is applied outside any pass as a pass of its own."""
    from onnxscript.rewriter import pattern

    @process.instead_of(pattern.RewriteRuleSet, "apply_to_model")
    def apply(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        model, current = args[0] if args else kwargs.get("model"), current_log()
        if current and current.model is model:
            return original(self, *args, **kwargs)
        return _run_pass(process, "RewriteRuleSet", False, model, lambda: original(self, *args, **kwargs))


def follow_exports(process: RecordedPython, keeps_arguments: bool) -> None:
    """Note what `torch.onnx.export` works on, which names its series, and the arguments that it was given."""

    @process.instead_of(sys.modules["torch.onnx"], "export")
    def export(original: Any, *args: Any, **kwargs: Any) -> Any:
        file, module = args[2] if args[2:] else kwargs.get("f"), args[0] if args else kwargs.get("model")
        thread.exported = Path(file).stem if isinstance(file, (str, os.PathLike)) else type(module).__name__
        try:
            program = original(*args, **kwargs)
        finally:
            thread.exported = ""
        if not keeps_arguments:
            return program
        with process.errors_as_notes("the arguments of torch.onnx.export were not recorded"):
            recorded = logs.get(id(getattr(program, "model", None)))
            given = (args[1] if args[1:] else kwargs.get("args", ()), kwargs.get("kwargs") or {})
            leaves = sys.modules["torch.utils._pytree"].tree_leaves(given)
            arrays = [leaf.detach().cpu() for leaf in leaves if hasattr(leaf, "detach")]
            if recorded and len(arrays) == len(recorded.model.graph.inputs):
                process.save_arguments(recorded.name, arrays)
        return program
