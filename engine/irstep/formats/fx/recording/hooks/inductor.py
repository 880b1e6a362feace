"""Follows the graphs of `torch.compile` through Inductor's phases and passes."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .graph_log import GraphLog
    from .session import Hook, RecordingSession

_CACHES = {
    "torch._inductor.config": ("fx_graph_cache", "fx_graph_remote_cache"),
    "torch._functorch.config": ("enable_autograd_cache", "enable_remote_autograd_cache"),
}


def hook_compilation(session: RecordingSession, compile_fx: Any) -> None:
    for name in ("compile_fx", "_compile_fx_inner"):
        session.around(compile_fx, name, "graphs that Inductor has cached", _without_caches)
    for phase in ("pre_grad", "joint_graph", "post_grad"):
        hook = partial(_phase, session, f"{phase}_passes")
        session.around(compile_fx, f"_recursive_{phase}_passes", f"Inductor's {phase}_passes", hook)
    session.around(compile_fx, "fx_codegen_and_compile", "Inductor's last passes", partial(_lowering, session))
    session.around(compile_fx, "view_to_reshape", "the pass view_to_reshape", partial(_view_to_reshape, session))


def hook_freezing(session: RecordingSession, freezing: Any) -> None:
    session.around(freezing, "freezing_passes", "Inductor's freezing_passes", partial(_phase, session, "freezing"))


def hook_passes(session: RecordingSession, observers: Any) -> None:
    def enter(observer: Any) -> Hook:
        log = session.log_of(observer.gm.graph)
        if log:
            observer._irstep_log = log
            log.start_pass(observer.passname, observer.gm.graph)
        yield

    def leave(observer: Any, kind: Any, error: BaseException | None, *_: Any) -> Hook:
        log = vars(observer).pop("_irstep_log", None)
        if log:
            log.end_pass(error)
        yield

    session.around(observers, "GraphTransformObserver.__enter__", "Inductor's passes", enter)
    session.around(observers, "GraphTransformObserver.__exit__", "Inductor's passes", leave)


def _without_caches(*_: Any, **__: Any) -> Hook:
    """Switch off the caches of graphs, since a cached graph runs no pass. That of compiled kernels stays on."""
    with ExitStack() as patches:
        for name, settings in _CACHES.items():
            config = sys.modules[name]
            patches.enter_context(config.patch({setting: False for setting in settings if hasattr(config, setting)}))
            for entry in map(config._config.get, settings):
                if getattr(entry, "env_value_force", None) is True:  # an environment variable wins over a patch
                    entry.env_value_force = False
                    patches.callback(setattr, entry, "env_value_force", True)
        yield


def _phase(session: RecordingSession, phase: str, gm: Any, *_: Any, **__: Any) -> Hook:
    outer = session.log_of(gm.graph)
    if outer and outer.phase:  # a subgraph
        return
    log = outer or session.new_log(gm, _kind(phase, gm), _compilation())
    with session.following(log, gm):
        log.catch_up()
        log.phase = phase
        try:
            outcome = yield
            if hasattr(outcome.result, "graph"):
                log.module = outcome.result
            if outcome.error is None:
                log.catch_up()
        finally:
            log.phase = ""


def _lowering(session: RecordingSession, gm: Any, *_: Any, **options: Any) -> Hook:
    """Covers the post-grad passes and the scheduler. An inference graph goes on in the series that it has."""
    log: GraphLog | None = session.logs.get(gm)
    if log is None or log.kind not in ("inference", "frozen"):
        kind = "backward" if options.get("is_backward") else "inference" if options.get("is_inference") else "forward"
        log = session.new_log(gm, kind, _compilation())
    with session.following(log, gm):
        outcome = yield
    if session.numbers and outcome.error is None:
        session.compiled[id(outcome.result)] = outcome.result, log


def _view_to_reshape(session: RecordingSession, gm: Any, *_: Any, **__: Any) -> Hook:
    log = session.log_of(gm.graph)
    if log:
        log.start_pass("view_to_reshape", gm.graph)
        log.end_pass((yield).error)


def _kind(phase: str, gm: Any) -> str:
    if phase == "joint_graph_passes":
        inputs = (node.name for node in gm.graph.nodes if node.op == "placeholder")
        return "joint" if any(name.startswith(("primals_", "tangents_")) for name in inputs) else "inference"
    return {"pre_grad_passes": "pre_grad", "freezing": "frozen"}.get(phase, "post_grad")


def _compilation() -> str:
    """Dynamo's number for the frame, followed by that of the recompilation if this is one."""
    found = sys.modules["torch._guards"].CompileContext.current_compile_id()
    if found is None or found.frame_id is None:
        return ""
    return f"{found.frame_id}_{found.frame_compile_id}" if found.frame_compile_id else str(found.frame_id)
