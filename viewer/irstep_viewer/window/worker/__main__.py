"""The worker process, which runs the functions that arrive on standard input and ends when that closes."""

import os
import pickle
import signal
import sys
import time
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from irstep_viewer.collector import tune_for_batch_work
from irstep_viewer.window.worker.protocol import Ended, WorkerFunction, error_line

_BATCH_SECONDS = 0.01
_LARGEST_BATCH = 500


def main() -> None:
    tune_for_batch_work()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that a rule may print, and cannot read the requests.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: SimpleQueue[Any] = SimpleQueue()
    outbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
    Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    Thread(target=_reply, args=(outbox, replies), daemon=True).start()
    while True:
        _perform(outbox, *inbox.get())


def _perform(
    outbox: SimpleQueue[tuple[int, object]], ticket: int, task: WorkerFunction, arguments: tuple[object, ...]
) -> None:
    def send(reply: object) -> None:
        outbox.put((ticket, reply))

    try:
        task(send, *arguments)
    except (Exception, SystemExit) as error:
        send(Ended(error_line(error)))
    else:
        send(Ended())


def _listen(requests: BinaryIO, inbox: SimpleQueue[Any]) -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _reply(outbox: SimpleQueue[tuple[int, object]], replies: BinaryIO) -> None:
    """Send replies in batches. This runs on a thread, so the steps before a rule that hangs still arrive."""
    try:
        while True:
            batch = [outbox.get()]
            while len(batch) < _LARGEST_BATCH and not outbox.empty():
                batch.append(outbox.get())
            pickle.dump(batch, replies)
            replies.flush()
            if outbox.empty():
                time.sleep(_BATCH_SECONDS)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
