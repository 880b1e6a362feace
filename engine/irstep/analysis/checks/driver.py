"""Follows a stream of events, and adds what the checks find."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

from irstep.analysis.checks.edit_batch import Stretch
from irstep.analysis.checks.fault import Fault
from irstep.analysis.checks.structure import Structure
from irstep.formats.cinn.checks import Names
from irstep.formats.mindspore.checks.order import EffectOrder
from irstep.ir import Module
from irstep.ir.edits import Edit
from irstep.trace import Event, Finding, PassEnd, PassStart, Step

_MOST_FAULTS_OF_A_STEP = 20


def checked(module: Module, events: Iterable[Event]) -> Iterator[Event]:
    """The events, each followed by its findings, after those of the input. The module stands just after each event.

    A real compiler never had the states between its observed steps, so their findings follow the end of the pass.
    """
    watcher = _Watcher(module)
    yield from watcher.input_findings()
    for event in events:
        yield event
        yield from watcher.findings(event)


class _Watcher:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._structure = Structure(module) if module.format.has_values else None
        self._names = None if module.format.has_values else Names(module)
        self._order: EffectOrder | None = None
        self._reported: set[Hashable] = set()
        self._steps = 0
        self._observed: list[list[Edit]] = []

    def input_findings(self) -> list[Finding]:
        faults = chain.from_iterable(check.check_all() for check in (self._structure, self._names) if check)
        return [fault.finding(0) for fault in self._unreported(faults)]

    def findings(self, event: Event) -> Iterable[Finding]:
        if isinstance(event, Step):
            self._steps += 1
            if event.kind == "observed" or self._observed:
                self._observed.append(event.edits)
            elif event.kind == "error":
                return [self._error(event)]
            elif event.edits:
                return self._judge(Stretch(self._module, self._steps, [event.edits]), event)
        elif isinstance(event, PassEnd) and (self._observed or event.settle):
            steps, self._observed = self._observed, []
            return self._judge(Stretch(self._module, self._steps - len(steps) + 1, steps, event.settle), None)
        elif isinstance(event, PassStart):
            self._observed = []
        return ()

    def _error(self, step: Step) -> Finding:
        ops = step.matched.get("root") or step.matched.get("consumer", [])
        cause = step.note.strip().rpartition("\n")[2]
        line = self._module.op(ops[0]).line if ops else 0
        return Finding(self._steps, "error", f"the rule {step.rule} failed: {cause}", line, ops)

    def _judge(self, stretch: Stretch, rewrite: Step | None) -> list[Finding]:
        touched = stretch.touched
        if not touched and not touched.retexted:
            return []
        faults: list[Iterable[Fault]] = [check.check(touched) for check in (self._structure, self._names) if check]
        if self._structure and rewrite:
            faults.append(self._structure.check_rewrite(rewrite, touched))
        found = self._unreported(chain.from_iterable(faults))
        # Stepping back through wrong use lists is not possible.
        if self._module.format.name == "mindspore" and not any(fault.kind == "use list" for fault in found):
            if self._order is None:
                with stretch.before():
                    self._order = EffectOrder(self._module)
            order = self._order.check_rewrite(rewrite, touched) if rewrite else self._order.check_observed(touched)
            found += list(order)[:_MOST_FAULTS_OF_A_STEP]
        return sorted(map(stretch.pin, found), key=lambda finding: finding.step)

    def _unreported(self, faults: Iterable[Fault]) -> list[Fault]:
        """A fault is reported at the step that brings it, not again when later steps touch the same op."""
        fresh: list[Fault] = []
        for fault in faults:
            if fault.identity not in self._reported and len(fresh) < _MOST_FAULTS_OF_A_STEP:
                fresh.append(fault)
            self._reported.add(fault.identity)
        return fresh
