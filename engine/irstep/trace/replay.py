"""Replays the steps of a finished trace on a module."""

from collections.abc import Iterator

from irstep.ir import Module, edits
from irstep.trace.events import Event, PassEnd, Step
from irstep.trace.trace import Trace


def replay(module: Module, trace: Trace) -> Iterator[Event]:
    """Move a module from the trace's source along its events. Edits that come from a file are verified first."""
    if trace.source.stored_in:
        from irstep.trace.verify import verified

        yield from verified(module, trace.events, trace.source.stored_in)
        return
    for event in trace.events:
        if isinstance(event, Step):
            edits.apply(module, event.edits)
        elif isinstance(event, PassEnd):
            edits.apply(module, event.settle)
        yield event
