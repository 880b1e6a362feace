"""Breakpoints: their kinds, which steps hit them, and which ones the menus offer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from irstep.ir import Module, Operation
from irstep.ir.edits import Define
from irstep.ir.specs import OpSpec
from irstep.trace import ORIGINS, Step, Trace

if TYPE_CHECKING:
    from irstep_viewer.window.state.model import Model


@dataclass(frozen=True)
class Breakpoint:
    """A breakpoint on a pass, a rule, a node or operator that a step touches, or any failed check."""

    kind: Literal["pass", "rule", "node", "op", "check"]
    subject: str | int = ""
    """A name, or a node's id."""
    node_name: str = field(default="", compare=False)

    def __str__(self) -> str:
        if self.kind == "check":
            return "any failed check"
        return f"{self.kind} {self.node_name or self.subject}"


class BreakpointMatcher:
    """Finds which steps of a trace hit some breakpoints."""

    def __init__(self, breakpoints: Collection[Breakpoint], trace: Trace, module: Module) -> None:
        self._trace, self._module = trace, module
        self._passes, self._rules, self._nodes, self._ops = (
            {point.subject for point in breakpoints if point.kind == kind} for kind in ("pass", "rule", "node", "op")
        )
        on_check = Breakpoint("check") in breakpoints
        self._failed = {finding.step for finding in trace.findings if finding.checked and on_check}
        self._future_operators: dict[int, str] = {}
        """The operators of ops that later steps create, by id."""
        self._future_known_to = 0

    def first(self, numbers: Iterable[int]) -> int | None:
        return next(filter(self.hit, numbers), None)

    def hit(self, number: int) -> bool:
        step = self._trace.step(number)
        if step.rule in self._rules or number in self._failed:
            return True
        if self._passes:
            record = self._trace.pass_of(number)
            if record.name in self._passes and number == record.steps.start:
                return True
        if not self._nodes and not self._ops:
            return False
        touched = _touched(step)
        if not self._nodes.isdisjoint(touched):
            return True
        return bool(self._ops) and any(self._operator(id, number) in self._ops for id in touched)

    def _operator(self, id: int, number: int) -> str | None:
        if id < len(self._module.nodes):
            node = self._module.nodes[id]
            return node.name if isinstance(node, Operation) else None
        for entry in self._trace.journal[self._future_known_to : self._trace.offsets[number]]:
            for edit in entry:
                if isinstance(edit, Define):
                    specs = enumerate(edit.specs, edit.first)
                    self._future_operators.update({made: spec.name for made, spec in specs if isinstance(spec, OpSpec)})
        self._future_known_to = max(self._future_known_to, self._trace.offsets[number])
        return self._future_operators.get(id)


def _touched(step: Step) -> set[int]:
    return set().union(*step.change, *step.matched.values(), step.cycle)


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
    """The breakpoints that apply at the cursor, the most specific first. F9 toggles the first."""
    step, record = model.cursor.step, model.cursor.current_pass
    return [
        *node_breakpoints(model),
        *([Breakpoint("rule", step.rule)] if step and ORIGINS[step.origin].has_rule else []),
        *([Breakpoint("pass", record.name)] if record else []),
        Breakpoint("check"),
    ]


def breakpoint_menu_item(model: Model, point: Breakpoint) -> tuple[str, Callable[[], None]]:
    """The text and action of the menu item that toggles a breakpoint."""
    verb = "Clear the breakpoint" if point in model.breakpoints else "Break"
    return f"{verb} on {point}", partial(model.toggle_breakpoint, point)
