"""Where the steps of a trace come from: irstep's passes, a compiler's run, or a stored trace."""

from collections.abc import Iterator

from irstep.ir import Module
from irstep.ir.dumps import Series
from irstep.runs.sources import CompilerRun, OwnPasses, StepSource, StoredTrace, source_of
from irstep.trace import Event

__all__ = ["CompilerRun", "OwnPasses", "StepSource", "StoredTrace", "observe", "source_of"]


def observe(series: Series, module: Module) -> Iterator[Event]:
    """The events of a compiler's run, for a module read from its first dump."""
    return CompilerRun(series).events(module)
