"""Records each pattern of Inductor's matcher that changes a graph, and why the others do not."""

from __future__ import annotations

import inspect
import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .fx_passes import own_pass
from .graph_log import source_of
from .mismatches import MatchFailure, explain

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .graph_log import GraphLog
    from .session import Hook, RecordingSession

_REWRITES, _MISSES = "Inductor's patterns", "the reasons why patterns did not match"


class _Candidate(NamedTuple):
    """A match that the matcher has yet to accept."""

    log: GraphLog
    entry: Any
    root: Any
    match: Any


class _Matching(threading.local):
    candidate: _Candidate | None = None
    recheck: MatchFailure | None = None
    """Why the candidate failed when its pattern was traced again with the real shapes."""
    is_applying = False


def hook_patterns(session: RecordingSession, matcher: Any) -> None:
    hooks = _PatternHooks(session, matcher)
    session.around(matcher, "PatternMatcherPass.apply", _REWRITES, hooks.around_pass)
    if session.passes_only:
        return
    for kind in ("Graph", "Replacement", "Lowering"):
        session.around(matcher, f"{kind}PatternEntry.apply", _REWRITES, hooks.around_application)
    session.replace(matcher, "MatchContext.match", _MISSES, hooks.locating_failures)
    for kind in ("PatternExpr", "MultiOutputPattern", "RepeatedExpr"):
        if "match" in vars(getattr(matcher, kind, object)) or kind == "PatternExpr":
            session.replace(matcher, f"{kind}.match", _MISSES, hooks.recording_tries)


class _PatternHooks:
    def __init__(self, session: RecordingSession, matcher: Any) -> None:
        self._session = session
        self._torch_folder = str(Path(matcher.__file__).parents[1])
        self._state = _Matching()
        self._names: dict[int, tuple[Any, str, Any]] = {}

    def around_pass(self, patterns: Any, gm: Any) -> Hook:
        module = getattr(gm, "owning_module", gm)
        if self._session.log_of(module.graph):
            yield
            self._refuse_candidate()
        elif self._session.thread.log is None and not self._is_called_by_torch():
            with own_pass(self._session, module, patterns.pass_name or "pattern_matcher") as end:
                outcome = yield
                self._refuse_candidate()
                end(outcome)

    def around_application(self, entry: Any, match: Any, graph: Any, node: Any) -> Hook:
        log, state = self._session.log_of(graph), self._state
        if log is None or state.is_applying:
            return
        state.candidate, matched = None, [node, *match.nodes]
        if not log.is_in_pass:  # the release has no observer, or the hook on it has failed
            log.start_pass("pattern_matcher", graph)
            try:
                yield from self.around_application(entry, match, graph, node)
            finally:
                log.end_pass(None)
            return
        state.is_applying = True
        outcome = yield
        state.is_applying = False
        name, function = self._name(entry)
        nodes = log.snapshots.take(log.module) if outcome.error is None and log.snapshots.has_changed() else None
        if nodes is not None:
            log.rewrite(name, function, matched, nodes)
        elif outcome.error is None:
            log.miss(name, _closeness(match), "the pattern matched, and its handler left the graph as it was", [node])

    def locating_failures(self, original: Any) -> Any:
        """Wrap a match function so that a failure gets the node at which it arose, which PyTorch does not record.

        The call around that one adds the node whose operand it is.
        """

        def match(context: Any, *args: Any, **kwargs: Any) -> Any:
            found = original(context, *args, **kwargs)
            if isinstance(found, Exception) and not hasattr(found, "_irstep_user"):
                vars(found)["_irstep_user" if hasattr(found, "_irstep_place") else "_irstep_place"] = context, args
            return found

        return match

    def recording_tries(self, original: Any) -> Any:
        def match(pattern: Any, *args: Any, **kwargs: Any) -> Any:
            found = original(pattern, *args, **kwargs)
            try:
                self._note_try(sys._getframe(1), found, *args, **kwargs)
            except Exception as error:
                self._session.fail(_MISSES, error)
            return found

        return match

    def _note_try(self, caller: Any, found: Any, node: Any) -> None:
        log, state = self._session.log_of(node.graph), self._state
        if log is None or state.is_applying:
            return
        # Several entries may share a pattern, and only the matcher's loop knows which one is being tried.
        entry = caller.f_locals.get("entry") if caller.f_code.co_name == "apply" else None
        if entry is None:
            if state.candidate and state.candidate.root is node and not found:
                state.recheck = explain(found, node)
            return
        self._refuse_candidate()
        if found:
            state.candidate, state.recheck = _Candidate(log, entry, node, found), None
        else:
            mismatch = explain(found, node)
            log.miss(self._name(entry)[0], 2 * mismatch.matched, mismatch.reason, mismatch.nodes)

    def _refuse_candidate(self) -> None:
        """The matcher has moved on from a match without applying it."""
        state = self._state
        if state.candidate is None:
            return
        (log, entry, root, match), state.candidate = state.candidate, None
        nodes = [root]
        if len({node.meta.get("mutation_region_id") for node in match.nodes}) > 1:
            reason = "the ops matched, but an op that changes a tensor in place lies between them"
        elif len({node.meta.get("custom", {}).get("stream", 0) for node in match.nodes}) > 1:
            reason = "the ops matched, but they are on different streams"
        elif state.recheck:
            reason = f"the ops matched, but not the pattern as traced with their shapes: {state.recheck.reason}"
            nodes = state.recheck.nodes
        else:
            file, line = source_of(_closure(entry.extra_check).get("extra_check", entry.extra_check))
            place = f" ({Path(file).name}:{line})" if file else ""
            reason = f"the ops matched, but the pattern's extra check{place} did not accept them"
        log.miss(self._name(entry)[0], _closeness(match), reason, nodes)

    def _name(self, entry: Any) -> tuple[str, Any]:
        """The pattern's name, and the function that defines it."""
        if id(entry) not in self._names:
            function: Any = getattr(entry, "handler", None) or _closure(entry.extra_check).get("search_fn")
            while isinstance(function, partial):
                function = function.func
            name = getattr(entry, "pattern_name", None) or getattr(function, "__name__", type(entry).__name__)
            if name in ("fn", "<lambda>"):  # the function around it says more
                name = function.__qualname__.replace(".<locals>", "")
            self._names[id(entry)] = entry, name, function
        return self._names[id(entry)][1:]

    def _is_called_by_torch(self) -> bool:
        """Torch also runs patterns on the graphs of other patterns, while they are being registered."""
        frame: Any = sys._getframe()
        while Path(frame.f_code.co_filename).parent == Path(__file__).parent:
            frame = frame.f_back
        return bool(frame.f_code.co_filename.startswith(self._torch_folder))


def _closeness(match: Any) -> int:
    """A whole match is a nearer miss than a part of one that has as many nodes."""
    return 2 * len(set(match.nodes)) + 1


def _closure(function: Any) -> Mapping[str, Any]:
    """The variables that a function takes from the one around it."""
    return inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
