"""A real compiler's dumps as a trace."""

from irstep.runs.observing import observe

__all__ = ["observe"]
