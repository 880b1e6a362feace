"""Records `torch.fx.replace_pattern` and the passes of a `PassManager`, inside or outside `torch.compile`."""

from __future__ import annotations

import inspect
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from . import calls

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .session import CallOutcome, Hook, RecordingSession

_PASSES = "the passes of a PassManager"


@contextmanager
def own_pass(session: RecordingSession, module: Any, name: str) -> Iterator[Callable[[CallOutcome], None]]:
    """Log a pass that Inductor may know nothing of. Gives the function to call with the pass's outcome."""
    log = session.log_of(module.graph) or session.logs.get(module) or session.new_log(module, "graph")
    is_outermost = session.thread.log is not log

    def end(outcome: CallOutcome) -> None:
        result = getattr(outcome.result, "graph_module", outcome.result)
        if _is_graph_module(result) and module is log.module:
            log.module = result
        log.end_pass(outcome.error)

    with session.following(log, module if is_outermost else log.module):
        log.start_pass(name, module.graph)
        yield end
    if is_outermost and log.kind == "graph":
        calls.watch_calls(session)


def hook_replace_pattern(session: RecordingSession, rewriter: Any) -> None:
    snapshots: dict[Any, list[Any]] = {}

    def replace_pattern(gm: Any, pattern: Any, *_: Any, **__: Any) -> Hook:
        graph, name = gm.graph, _pattern_name(pattern)
        with own_pass(session, gm, "replace_pattern") as end:
            log = session.thread.log
            if log is None or session.passes_only:
                end((yield))
                return
            taken = snapshots[graph] = []
            outcome = yield
            del snapshots[graph]
            before, *changes = [*taken, log.snapshots.take(log.module)]
            matches = outcome.result or ()
            if before is not None:
                log.write("Change", nodes=before)
            for number, nodes in enumerate(changes):
                if nodes is not None and len(matches) == len(changes):
                    found = matches[number].nodes_map
                    matched = [found[node] for node in (matches[number].anchor, *found) if node.op != "placeholder"]
                    log.rewrite(name, pattern, matched, nodes)
                elif nodes is not None:
                    log.write("Change", nodes=nodes)
            end(outcome)

    def graph_copy(graph: Any, *_: Any, **__: Any) -> Hook:
        """Each replacement starts by copying its nodes in, at which point the one before it is complete."""
        log = session.thread.log
        if log and graph in snapshots:
            snapshots[graph].append(log.snapshots.take(log.module))
            yield

    session.around(rewriter, "_replace_pattern", "fx.replace_pattern", replace_pattern)
    session.around(rewriter, "Graph.graph_copy", "the single matches of fx.replace_pattern", graph_copy)


def hook_pass_manager(session: RecordingSession, managers: Any) -> None:
    def recorded(function: Any) -> Any:
        """The pass as a function, with the name that the manager's messages give it."""
        name = function.__name__ if inspect.isfunction(function) else type(function).__name__

        def run_pass(module: Any) -> Hook:
            if _is_graph_module(module) and not isinstance(function, managers.PassManager):
                with own_pass(session, module, name) as end:
                    end((yield))

        holder = SimpleNamespace(run=function)
        session.around(holder, "run", _PASSES, run_pass)
        holder.run.__name__ = name
        return holder.run

    def run_passes(manager: Any, *_: Any, **__: Any) -> Hook:
        if not manager._validated:  # its constraints know the passes by identity
            try:
                (getattr(manager, "solve_constraints", None) or manager.validate)()
            except RuntimeError:
                return  # the manager is about to raise this itself
        passes = manager.passes
        manager.passes = list(map(recorded, passes))
        yield
        manager.passes = [*passes, *manager.passes[len(passes) :]] if manager.passes[len(passes) :] else passes

    session.around(managers, "PassManager.__call__", _PASSES, run_passes)


def _is_graph_module(value: Any) -> bool:
    return isinstance(value, sys.modules["torch.fx"].GraphModule)


def _pattern_name(pattern: Any) -> str:
    name = getattr(pattern, "__name__", type(pattern).__name__)
    return "replace_pattern" if name in ("Graph", "GraphModule", "<lambda>") else name
