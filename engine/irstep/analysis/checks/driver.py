"""Follows a stream of events, and adds what the checks find."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from irstep.analysis.checks.check import Check, Fault
from irstep.analysis.checks.edit_batch import EditBatch
from irstep.analysis.checks.structure import USE_LIST, StructureCheck
from irstep.ir import Module
from irstep.ir.edits import Edit
from irstep.textutil import last_line
from irstep.trace import Event, Finding, PassEnd, PassStart, Step

_MOST_FAULTS_OF_A_CHECK = 20


def checked(module: Module, events: Iterable[Event]) -> Iterator[Event]:
    """Yield the input's findings, then each event followed by its findings. The module is just after each event.

    A real compiler need not keep its IR valid within a pass, and may never have had the states that irstep pieces
    together, so the findings of recorded and observed steps follow the end of the pass.
    """
    driver = _Driver(module)
    yield from driver.input_findings()
    for event in events:
        yield event
        yield from driver.findings(event)


class _Driver:
    """Runs all checks on one module, and turns their faults into findings."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._checks: list[Check] = [StructureCheck(module)] if module.format.has_values else []
        self._checks += [check(module) for check in module.format.checks]
        self._steps = 0
        self._observed: list[list[Edit]] = []

    def input_findings(self) -> list[Finding]:
        faults = (fault for check in self._checks for fault in list(check.check_input())[:_MOST_FAULTS_OF_A_CHECK])
        return [fault.finding(0) for fault in faults]

    def findings(self, event: Event) -> Iterable[Finding]:
        if isinstance(event, Step):
            self._steps += 1
            if event.origin in ("observed", "recorded") or self._observed:
                self._observed.append(event.edits)
            elif event.kind == "error":
                return [self._error(event)]
            elif event.edits:
                return self._check(EditBatch(self._module, self._steps, [event.edits]), event)
        elif isinstance(event, PassEnd) and (self._observed or event.settle):
            steps, self._observed = self._observed, []
            return self._check(EditBatch(self._module, self._steps - len(steps) + 1, steps, event.settle), None)
        elif isinstance(event, PassStart):
            self._observed = []
        return ()

    def _error(self, step: Step) -> Finding:
        ops = step.matched.get("root") or step.matched.get("consumer", [])
        cause = last_line(step.note)
        line = self._module.op(ops[0]).line if ops else 0
        return Finding(self._steps, "error", f"the rule {step.rule} failed: {cause}", line, ops)

    def _check(self, batch: EditBatch, rewrite: Step | None) -> list[Finding]:
        if not batch.touched and not batch.touched.text_changed:
            return []
        faults: list[Fault] = []
        for check in self._checks:
            faults += list(check.check_edits(batch, rewrite))[:_MOST_FAULTS_OF_A_CHECK]
            if any(fault.kind == USE_LIST for fault in faults):
                break  # later checks may step back, which wrong use lists do not allow
        return sorted(map(batch.find_step, faults), key=lambda finding: finding.step)
