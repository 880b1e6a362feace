"""What can be done about breakpoints where the user stands."""

from collections.abc import Callable
from functools import partial

from irstep.ir import Operation
from irstep_viewer.window.state.breakpoints import Breakpoint
from irstep_viewer.window.state.model import Model


def node_breakpoints(model: Model) -> list[Breakpoint]:
    return [
        point
        for node in model.selected[-1:]
        for point in (
            Breakpoint("node", node.id, node.label[:48]),
            *([Breakpoint("op", node.name)] if isinstance(node, Operation) else []),
        )
    ]


def breakpoints_here(model: Model) -> list[Breakpoint]:
    """The most particular first: that is the one that F9 sets."""
    step, record = model.cursor.step, model.cursor.current_pass
    return [
        *node_breakpoints(model),
        *([Breakpoint("rule", step.rule)] if step and step.kind != "observed" else []),
        *([Breakpoint("pass", record.name)] if record else []),
        Breakpoint("check"),
    ]


def toggling(model: Model, point: Breakpoint) -> tuple[str, Callable[[], None]]:
    """A menu's words and action."""
    verb = "Clear the breakpoint" if point in model.breakpoints else "Break"
    return f"{verb} on {point}", partial(model.toggle_breakpoint, point)
