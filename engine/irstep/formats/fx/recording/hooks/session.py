"""What the hooks of one process share, and the wrapper that keeps their faults away from the user's program."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from .graph_log import GraphLog

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator

    from irstep.record.hooks.process import RecordedPython

    Hook = Generator[None, "CallOutcome", None]
    """Runs up to its `yield` before a call of torch, and on from there after it. It may return without yielding."""


class CallOutcome(NamedTuple):
    """How a wrapped call ended."""

    result: Any = None
    error: BaseException | None = None


class _ThreadState(threading.local):
    log: GraphLog | None = None
    """The log of the graph that is being transformed."""


class RecordingSession:
    """The state that the hooks of one process share, such as the log of each graph."""

    def __init__(self, process: RecordedPython, numbers: bool, passes_only: bool) -> None:
        self.process = process
        self.numbers = numbers
        self.passes_only = passes_only
        self.thread = _ThreadState()
        self.logs: WeakKeyDictionary[Any, GraphLog] = WeakKeyDictionary()
        """By the `GraphModule` that a log has followed so far."""
        self.compiled: dict[int, tuple[Any, GraphLog]] = {}
        """What Inductor has compiled and the program has not called yet, by id."""
        self.related: dict[tuple[str, str], GraphLog] = {}
        """By compilation and kind."""
        self.unwatch_calls: Callable[[], None] | None = None
        self.uses_dynamo = False
        self._names: set[str] = set()
        self._reported: set[str] = set()

    def new_log(self, module: Any, kind: str, compilation: str = "") -> GraphLog:
        """Start a series, such as `backward_0`, with the module's graph."""
        name = stem = f"{kind}_{compilation}" if compilation else kind
        number = 1
        while name in self._names:
            number += 1
            name = f"{stem}-{number}"
        self._names.add(name)
        log = GraphLog(self.process.folder, name, kind, compilation, module, self.numbers)
        self.logs[module] = self.related[compilation, kind] = log
        return log

    @contextmanager
    def following(self, log: GraphLog, module: Any) -> Iterator[None]:
        """Make this the log of the thread. It holds on to the module only for that long."""
        outer, self.thread.log = self.thread.log, log
        log.module = module
        try:
            yield
        finally:
            self.thread.log = outer
            if outer is not log:
                self.logs[log.module], log.module = log, None
                log.snapshots.release()

    def log_of(self, graph: Any) -> GraphLog | None:
        """The thread's log, if this is one of its graphs. Inductor also runs passes on the graphs of its patterns."""
        log = self.thread.log
        return log if log and log.has_graph(graph) else None

    def fail(self, what: str, error: Exception) -> None:
        """Tell the user once that something is missing from the recording."""
        if what not in self._reported:
            self._reported.add(what)
            self.process.note(f"{what} may not have been recorded: {type(error).__name__}: {error}")

    def replace(self, owner: Any, name: str, what: str, wrap: Callable[[Any], Any]) -> None:
        """Put `wrap(function)` in the place of a function of torch, if this release has it."""
        try:
            *path, last = name.split(".")
            for part in path:
                owner = getattr(owner, part)
            original = getattr(owner, last)
            setattr(owner, last, wraps(original)(wrap(original)))
        except Exception as error:
            self.fail(what, error)

    def around(self, owner: Any, name: str, what: str, hook: Callable[..., Hook]) -> None:
        """Run a hook around each call of a function, with the call's arguments. `what` is what the hook records."""

        def resume(running: Hook, outcome: Any) -> bool:
            try:
                running.send(outcome)
            except StopIteration:
                return False
            except Exception as error:
                self.fail(what, error)
                return False
            return True

        def start(args: Any, kwargs: Any) -> Hook:
            yield from hook(*args, **kwargs)

        def wrap(original: Any) -> Any:
            def hooked(*args: Any, **kwargs: Any) -> Any:
                running = start(args, kwargs)
                if not resume(running, None):
                    return original(*args, **kwargs)
                try:
                    result = original(*args, **kwargs)
                except BaseException as error:
                    resume(running, CallOutcome(error=error))
                    raise
                resume(running, CallOutcome(result))
                return result

            return hooked

        self.replace(owner, name, what, wrap)
