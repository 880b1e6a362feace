"""Shares work among forks of this process, which have the IR without reading or receiving it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import TypeVar

Share = TypeVar("Share")
Result = TypeVar("Result")


def map_in_forks(work: Callable[[Share], Result], shares: Sequence[Share]) -> list[Result]:
    """The result of each share. This process does the first, and a fork does each of the others.

    If a fork fails, this process does its share too, so an error is raised here with its own traceback.
    """

    def answer(share: Share, receiver: Connection, sender: Connection) -> None:
        receiver.close()  # so that sending fails, and does not wait, if the parent has been killed
        with suppress(BaseException):
            sender.send(work(share))

    with ExitStack() as cleanup:
        receivers = []
        for share in shares[1:]:
            context = get_context("fork")
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(cleanup.enter_context(receiver))
            with sender, suppress(OSError):
                fork = context.Process(target=answer, args=(share, receiver, sender))
                fork.start()
                cleanup.callback(fork.join)
                cleanup.callback(fork.kill)
        results = [work(shares[0])]
        for share, receiver in zip(shares[1:], receivers, strict=True):
            try:
                results.append(receiver.recv())
            except (EOFError, OSError):
                results.append(work(share))
        return results
