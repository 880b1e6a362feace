"""Comparing two modules by structure, and turning one into the other through the journal."""

from irstep.compare.caveats import Caveat
from irstep.compare.difference import Difference, difference, difference_events

__all__ = ["Caveat", "Difference", "difference", "difference_events"]
