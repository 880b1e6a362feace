"""The worker's side of a trace: making and checking it, or keeping a copy of it to run tasks on."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from msgspec import msgpack
from msgspec.structs import replace

from irstep.errors import InputError
from irstep.ir import Module
from irstep.jobs import Job, Plan, plan
from irstep.registry import read
from irstep.trace import CheckSummary, Cursor, Event, Finding, Source, Trace
from irstep_viewer.collector import long_lived
from irstep_viewer.window.worker.protocol import Send


def read_and_freeze(source: Source) -> Module:
    """Read a module that the collector then never scans."""
    with long_lived():
        return read(source)


def stream_trace(send: Send, job: Job, source: Source, has_history: bool) -> None:
    """Trace a job and send each encoded event, then None, then each finding. Steps never wait for checks."""
    planned = plan(job) if has_history else Plan(job, source)
    if planned.source != source:
        raise InputError(job.path, 1, "it changed while it was being read; reload it")
    verified = replace(source, stored_in="")  # a stored trace is verified once, on a module that has not seen its steps
    module, trace, encode = read_and_freeze(source), Trace(verified), msgpack.Encoder().encode
    for event in planned.events(module):
        trace.extend([event])
        if not isinstance(event, Finding | CheckSummary):
            send(encode(event))
    send(None)
    Cursor(trace, module, len(trace.journal)).seek(0)
    for event in Plan(replace(job, passes=(), check=True), verified, history=trace).events(module):
        if isinstance(event, Finding | CheckSummary):
            send(encode(event))


class Progress(NamedTuple):
    """A reply that reports a task's progress."""

    text: str


class Replica(NamedTuple):
    """A worker's copy of the trace, with the function through which a task reports its progress."""

    cursor: Cursor
    report: Callable[[str], None]


Task: TypeAlias = Callable[..., object]
"""A module-level function that takes a `Replica`, then its own arguments."""

_replica_cursor: list[Cursor] = []


def run_on_replica(
    send: Send, source: Source | None, events: list[bytes], offset: int, task: Task, *arguments: object
) -> None:
    """Update the worker's copy of the trace, move it to `offset`, and send the task's result.

    `source` is given only with the first task.
    """
    if source is not None:
        _replica_cursor[:] = [Cursor(Trace(source), read_and_freeze(source))]
    (cursor,) = _replica_cursor
    cursor.trace.extend(map(msgpack.Decoder(Event).decode, events))
    cursor.seek_offset(offset)
    send(task(Replica(cursor, lambda text: send(Progress(text))), *arguments))
