"""What both ends of a worker's pipes know."""

import traceback
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from irstep.errors import IrstepError

Send: TypeAlias = Callable[[object], None]

WorkerFunction: TypeAlias = Callable[..., None]
"""A module-level function that runs in the worker. It takes a `Send` for its replies, then its own arguments."""


class Ended(NamedTuple):
    """The last reply of a task."""

    error: str | None = None


def error_line(error: BaseException) -> str:
    """What the window says of a failure. One that irstep did not foresee also leaves its traceback on the terminal."""
    if isinstance(error, IrstepError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
