"""The hooks that run inside the user's Python. They import nothing of irstep, and torch only once the program has."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from . import calls, fx_passes, inductor, patterns, scheduler
from .session import RecordingSession

if TYPE_CHECKING:
    from irstep.record.hooks.process import RecordedPython

HOOKED_MODULES = (
    ("torch._inductor.compile_fx", inductor.hook_compilation, False),
    ("torch._inductor.freezing", inductor.hook_freezing, False),
    ("torch.fx.passes.graph_transform_observer", inductor.hook_passes, False),
    ("torch._inductor.pattern_matcher", patterns.hook_patterns, False),
    ("torch._inductor.scheduler", scheduler.hook_fusion, True),
    ("torch._inductor.output_code", calls.hook_compiled_calls, False),
    ("torch._dynamo.eval_frame", calls.hook_dynamo, False),
    ("torch.fx.subgraph_rewriter", fx_passes.hook_replace_pattern, False),
    ("torch.fx.passes.infra.pass_manager", fx_passes.hook_pass_manager, False),
    ("torch.fx.passes.pass_manager", fx_passes.hook_pass_manager, False),
)
"""Each module of torch, the function that hooks it, and whether that only serves to record single rewrites."""

_sessions: dict[RecordedPython, RecordingSession] = {}


def install(process: RecordedPython, module: str, numbers: bool, passes_only: bool) -> None:
    """Hook a module of torch that has just been imported."""
    session = _sessions.setdefault(process, RecordingSession(process, numbers, passes_only))
    hook = next(hook for name, hook, _ in HOOKED_MODULES if name == module)
    hook(session, sys.modules[module])
