"""Shrinks an IR while it still shows a fault, and keeps it valid text of its format."""

from irstep.analysis.reduce.search import Progress, reduce

__all__ = ["Progress", "reduce"]
