"""Starts a worker process and exchanges requests and replies with it."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count, groupby
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from irstep.processes import kill_process_tree
from irstep_viewer.window.worker.protocol import Ended, RequestPickler, WorkerFunction


class _Listener(NamedTuple):
    on_replies: Callable[[list[Any]], None]
    on_end: Callable[[str | None], None]


class Worker:
    """Runs tasks one after another. No call blocks; listeners are called on a thread of the worker's own."""

    def __init__(self) -> None:
        # Unlike multiprocessing, this never imports the user's main script again. -P keeps their folder off the path.
        command = [sys.executable, "-P", "-m", __package__ or ""]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._requests: SimpleQueue[tuple[int, WorkerFunction, tuple[object, ...]] | None] = SimpleQueue()
        self._listeners: dict[int, _Listener] = {}
        self._tickets = count()
        Thread(target=self._send, daemon=True).start()
        Thread(target=self._receive, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def submit(
        self,
        task: WorkerFunction,
        *arguments: object,
        on_replies: Callable[[list[Any]], None],
        on_end: Callable[[str | None], None],
    ) -> None:
        """Queue a function to run in the worker. `on_end` receives None, or an error message."""
        ticket = next(self._tickets)
        self._listeners[ticket] = _Listener(on_replies, on_end)
        self._requests.put((ticket, task, arguments))

    def end(self) -> None:
        """End the process now, and the programs that its task has started. No more callbacks are made."""
        is_busy = bool(self._listeners)
        self._listeners.clear()
        if is_busy and self.alive:
            kill_process_tree(self._process.pid)
        self._process.kill()

    def _send(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as pipe:
            while request := self._requests.get():
                RequestPickler(pipe).dump(request)
                pipe.flush()

    def _receive(self) -> None:
        assert self._process.stdout is not None
        with suppress(EOFError, pickle.UnpicklingError), self._process.stdout as pipe:
            while True:
                for ticket, replies in groupby(pickle.load(pipe), key=lambda reply: reply[0]):
                    self._deliver(ticket, [value for _, value in replies])
        self._requests.put(None)
        status = self._process.wait()
        for ticket in list(self._listeners):
            self._deliver(ticket, [Ended(f"The worker process ended with status {status}. Reload to try again.")])

    def _deliver(self, ticket: int, values: list[Any]) -> None:
        listener = self._listeners.get(ticket)
        if listener is None:
            return
        end = values.pop() if isinstance(values[-1], Ended) else None
        if values:
            listener.on_replies(values)
        if end is not None:
            self._listeners.pop(ticket, None)
            listener.on_end(end.error)
