"""The types and messages shared by the window and its worker processes."""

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
    """The message for an exception. An unexpected one also prints its traceback to the terminal."""
    if isinstance(error, IrstepError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
