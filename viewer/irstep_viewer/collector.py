"""Garbage collector settings for irstep's own processes. Library calls leave the caller's collector alone.

An IR is hundreds of thousands of objects that all stay alive, so scanning them takes time and frees nothing.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_BATCH_THRESHOLD = 2_000_000
"""More objects than a module of 100,000 ops has, so most commands end before their first collection."""
_WINDOW_THRESHOLDS = 40_000, 0, 10_000
"""More objects than a step makes, so that `collect_young` comes first. A full collection would scan all pictures."""


def tune_for_batch_work() -> None:
    """Collect seldom, for the rest of this process: a command, or a worker of the window."""
    gc.set_threshold(_BATCH_THRESHOLD)
    atexit.register(gc.freeze)  # or the interpreter takes the IR apart, node by node, before it exits


def tune_for_window() -> None:
    """Collect in short pauses, for the rest of this process. What start-up has made is never scanned."""
    gc.freeze()
    gc.set_threshold(*_WINDOW_THRESHOLDS)


def collect_young() -> None:
    """Scan the objects made since the last call. The window does so just after a frame, when no key is waiting.

    The collector's own count is of objects made less those freed, so with full caches it lets them pile up.
    """
    if gc.isenabled():  # else another thread is making an IR
        gc.collect(1)


@contextmanager
def long_lived() -> Iterator[None]:
    """Exempt all that exists at the end of the block from later scans. At 100,000 ops one takes a dozen frames."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def free_unused() -> None:
    """Free the cycles that `long_lived` exempted and that are no longer used, such as the IR of a closed run."""
    gc.unfreeze()
    with long_lived():
        gc.collect()
