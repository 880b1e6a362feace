"""Traces: an IR plus the reversible steps that change it."""

from irstep.trace.cursor import Cursor
from irstep.trace.events import (
    Change,
    CheckSummary,
    Event,
    Finding,
    PassEnd,
    PassStart,
    Refusal,
    RuleInfo,
    Source,
    Step,
)
from irstep.trace.origins import ORIGINS, Origin
from irstep.trace.trace import PassRecord, Trace

__all__ = [
    "ORIGINS",
    "Change",
    "CheckSummary",
    "Cursor",
    "Event",
    "Finding",
    "Origin",
    "PassEnd",
    "PassRecord",
    "PassStart",
    "Refusal",
    "RuleInfo",
    "Source",
    "Step",
    "Trace",
]
