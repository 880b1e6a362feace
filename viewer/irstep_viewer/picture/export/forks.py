"""Shares work among forks of this process, which have the IR without reading or receiving it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from mmap import mmap
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_in_forks(work: Callable[[Iterable[Task]], list[Result]], tasks: Sequence[Task], processes: int) -> list[Result]:
    """The result of each task. This process and its forks each call `work` once, with the tasks that they take.

    Each starts on a stretch of its own, since neighbouring tasks share cached work, and then helps from the far end.
    This process does again what a failed fork took, so an error is raised here with its own traceback.
    """
    parent = os.getpid()

    def take_part(process: int) -> dict[int, Result]:
        def untaken() -> Iterator[Task]:
            own = range(process * len(tasks) // processes, (process + 1) * len(tasks) // processes)
            for index in chain(own, reversed(range(len(tasks)))):
                if process and os.getppid() != parent:
                    raise ProcessLookupError  # the parent has been killed, so nobody wants the rest
                if not is_taken[index]:  # there is no lock, since a task that two take is only done twice
                    is_taken[index] = True
                    indexes.append(index)
                    yield tasks[index]

        indexes: list[int] = []
        return dict(zip(indexes, work(untaken()), strict=True))

    def answer(process: int, receiver: Connection, sender: Connection) -> None:
        receiver.close()  # so that sending fails, and does not wait, if the parent has been killed
        with suppress(BaseException):
            sender.send(take_part(process))

    with ExitStack() as cleanup:
        is_taken, receivers = cleanup.enter_context(mmap(-1, len(tasks))), []
        for process in range(1, processes):
            context = get_context("fork")
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(cleanup.enter_context(receiver))
            with sender, suppress(OSError):
                fork = context.Process(target=answer, args=(process, receiver, sender))
                fork.start()
                cleanup.callback(fork.join)
                cleanup.callback(fork.kill)
        results = take_part(0)
        for receiver in receivers:
            with suppress(EOFError, OSError):
                results |= receiver.recv()
    if lost := [index for index in range(len(tasks)) if index not in results]:
        results.update(zip(lost, work(tasks[index] for index in lost), strict=True))
    return [results[index] for index in range(len(tasks))]
