"""Checks of the input and of every step: the IR's structure, and whatever checks its format adds."""

from irstep.analysis.checks.driver import checked

__all__ = ["checked"]
