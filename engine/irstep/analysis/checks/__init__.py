"""Checks of the input and of every step: the IR's structure, and the order of MindSpore's effects."""

from irstep.analysis.checks.driver import checked

__all__ = ["checked"]
