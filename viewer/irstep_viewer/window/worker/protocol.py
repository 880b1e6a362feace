"""The types and messages shared by the window and its worker processes."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from irstep.errors import IrstepError
from irstep.textutil import line_spans
from irstep.trace import Source

Send: TypeAlias = Callable[[object], None]

WorkerFunction: TypeAlias = Callable[..., None]
"""A module-level function that runs in the worker. It takes a `Send` for its replies, then its own arguments."""


class Ended(NamedTuple):
    """The last reply of a task."""

    error: str | None = None


class RequestPickler(pickle.Pickler):
    """Sends a source's text in parts. Copying a large one at once would hold the interpreter's lock for too long."""

    def reducer_override(self, value: object) -> Any:
        if type(value) is not Source or not value.text:
            return NotImplemented
        return _with_text, (replace(value, text=""), [value.text[start:stop] for start, stop in line_spans(value.text)])


def _with_text(source: Source, parts: list[str]) -> Source:
    return replace(source, text="".join(parts))


def error_line(error: BaseException) -> str:
    """The message for an exception. An unexpected one also prints its traceback to the terminal."""
    if isinstance(error, IrstepError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
