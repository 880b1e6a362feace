"""Traces: an IR plus the reversible steps that change it."""

from irstep.trace.cursor import Cursor
from irstep.trace.events import Change, Event, Finding, PassEnd, PassStart, RuleInfo, Source, Step
from irstep.trace.trace import PassRecord, Trace

__all__ = [
    "Change",
    "Cursor",
    "Event",
    "Finding",
    "PassEnd",
    "PassRecord",
    "PassStart",
    "RuleInfo",
    "Source",
    "Step",
    "Trace",
]
