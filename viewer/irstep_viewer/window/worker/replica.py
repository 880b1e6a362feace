"""A worker's own copy of the trace that the window shows."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from msgspec import msgpack

from irstep.trace import Cursor, Event, Source, Trace
from irstep_viewer.window.worker.protocol import Send
from irstep_viewer.window.worker.tracing import read_for_good


class Progress(NamedTuple):
    """A reply that says how far an errand has come."""

    text: str


class Replica(NamedTuple):
    cursor: Cursor
    report: Callable[[str], None]


Errand: TypeAlias = Callable[..., object]
"""A module-level function that takes a `Replica`, then its own arguments."""

_kept: list[Cursor] = []


def consult(
    send: Send, source: Source | None, events: list[bytes], offset: int, errand: Errand, *arguments: object
) -> None:
    """Bring the copy up to date, move it to `offset`, and send the errand's result. `source` comes only once."""
    if source is not None:
        _kept[:] = [Cursor(Trace(source), read_for_good(source))]
    (cursor,) = _kept
    cursor.trace.extend(map(msgpack.Decoder(Event).decode, events))
    cursor.seek_offset(offset)
    send(errand(Replica(cursor, lambda text: send(Progress(text))), *arguments))
