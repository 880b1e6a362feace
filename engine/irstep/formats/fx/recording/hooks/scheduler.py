"""Records the fusions of Inductor's scheduler and its reasons for refusing, which it sends to a logger."""

from __future__ import annotations

import re
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .graph_log import GraphLog
    from .session import Hook, RecordingSession

_WHAT = "the scheduler's fusions"
_REFUSAL = re.compile(r"cannot fuse (\S+) with (\S+): ?(.*)", re.DOTALL)
_LONGEST_REASON = 300


class _Fusing(threading.local):
    decisions: dict[tuple[str, str, str | None], None] | None = None
    """The two scheduler nodes, and the reason unless they were fused. Each round repeats most refusals."""


def hook_fusion(session: RecordingSession, scheduler: Any) -> None:
    state = _Fusing()

    def fuse_nodes(_: Any, nodes: Any, *__: Any, **___: Any) -> Hook:
        log = session.thread.log
        if log is None or log.is_in_pass:
            return
        log.catch_up()
        ops = {op.get_name(): _origins(log, op) for node in nodes for op in node.get_nodes()}
        decisions = state.decisions = {}
        outcome = yield
        state.decisions = None
        log.phase = "scheduler"
        log.start_pass("fuse_nodes", None)
        log.write("Fusions", ops=ops, decisions=list(decisions))
        log.end_pass(outcome.error)
        log.phase = ""

    def listening(original: Any) -> Any:
        def debug(message: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                if state.decisions is not None:
                    _note(state.decisions, message, args)
            except Exception as error:
                session.fail(_WHAT, error)
            return original(message, *args, **{**kwargs, "stacklevel": kwargs.get("stacklevel", 1) + 1})

        return debug

    session.around(scheduler, "Scheduler.fuse_nodes", _WHAT, fuse_nodes)
    session.replace(scheduler, "fusion_log.debug", _WHAT, listening)


def _note(decisions: dict[tuple[str, str, str | None], None], message: Any, args: Any) -> None:
    if not isinstance(message, str):
        found = _REFUSAL.match(str(message))
        if found:
            decisions[found[1], found[2], " ".join(found[3].split())[:_LONGEST_REASON]] = None
    elif message == "fusing %s with %s":
        decisions[args[0], args[1], None] = None


def _origins(log: GraphLog, op: Any) -> list[str]:
    """The FX nodes that a scheduler op computes. The one whose value it stores comes first."""
    lowered = op.node
    stored = getattr(lowered, "origin_node", None)
    nodes = [node for node in getattr(lowered, "origins", ()) if node is not stored]
    nodes = [*([stored] if stored else []), *sorted(nodes, reverse=True)]
    return log.references(node for node in nodes if log.has_graph(node.graph) and node.op.startswith("call_"))
