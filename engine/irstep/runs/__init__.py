"""A real compiler's dumps as a trace."""

from irstep.runs.from_dumps import observe

__all__ = ["observe"]
