"""The hooks that run inside the user's Python. They import nothing of irstep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import passes, rules, sessions

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython


def follow_onnx_ir(process: RecordedPython) -> None:
    passes.follow_passes(process)


def follow_onnxscript(process: RecordedPython, passes_only: bool) -> None:
    with process.errors_as_notes("the rules that onnxscript applied outside a pass were not recorded"):
        passes.follow_rule_sets(process)
    if not passes_only:
        with process.errors_as_notes("onnxscript's rules were not recorded"):
            rules.follow_rules(process)
        with process.errors_as_notes("onnxscript's constant folds were not recorded"):
            rules.follow_folds(process)


def follow_export(process: RecordedPython, numbers: bool) -> None:
    passes.follow_exports(process, numbers)


def follow_onnxruntime(process: RecordedPython, numbers: bool) -> None:
    sessions.follow_sessions(process, numbers)
