"""Gives each pass of a log the rewrites and failed tries that Paddle logged for it."""

import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from irstep.formats.pir.reports.log import PatternLog, PatternTry
from irstep.formats.pir.reports.replay import Replay, id_of
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, PassReports, Report, Rewrite, UnreadableReportsError

_PRINTED_ID = re.compile(r'\) = "([^"\n]+)" \[id:(\d+)\]')
_OTHER_OP = re.compile(r"drr_node\((\S+)\) != pir_node\((\S+)\)")
_OTHER_USES = re.compile(
    r"(\S+) +Match failed: consumers of drr input\[(\d+)\] \{ (\d+) \} != consumers of pir input\[\d+\] \{ (\d+) \}"
)


class ReportFinder:
    """Hands out a log's runs of each pass to the dumps, in order."""

    def __init__(self, text: str) -> None:
        self._log = PatternLog(text)
        self._runs = {name: deque(runs) for name, runs in self._log.runs.items()}
        self._offset = 0

    def take(self, name: str, before: str) -> PassReports | None:
        """The reports of the next run of a pass, given the text of its first dump."""
        runs = self._runs.get(name)
        if not runs:
            return None
        operators = {int(id): operator for operator, id in _PRINTED_ID.findall(before)}
        offsets = (self._offset, *range(min(operators) + 1)) if operators else ()
        offset = next((offset for offset in offsets if self._fits(operators, offset)), None)
        if offset is None:
            return _ReportsWithoutIds() if any(attempt.name for attempt in runs.popleft()) else None
        self._offset = offset
        for index, attempts in enumerate(runs):  # a pass manager that prints no dumps is logged too
            roots = [root for attempt in attempts for root in attempt.roots]
            if not roots or roots[0] + offset in operators:
                for _ in range(index + 1):
                    runs.popleft()
                return PatternReports(self._log, attempts, offset) if roots else None
        return None

    def _fits(self, operators: dict[int, str], offset: int) -> bool:
        made = self._log.operators
        return all(  # a kernel is printed under its own name
            0 <= id - offset < len(made) and (made[id - offset] == operator or operator.endswith("_kernel)"))
            for id, operator in operators.items()
        )


class _ReportsWithoutIds(PassReports):
    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        raise UnreadableReportsError("Paddle's log names patterns, but the dumps lack the ids that map them to ops.")


@dataclass
class PatternReports(PassReports):
    """The tries of one run of a pass. Reports refer to ops by their numbers in the log."""

    log: PatternLog
    attempts: Sequence[PatternTry]
    offset: int
    """An op's id less its number."""

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return () if (id := id_of(op)) is None else (id - self.offset,)

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterator[Report]:
        """The reports. Rewrites are replayed while their definitions fit, and the rest are mapped to the dumps."""
        replay: Replay | None = Replay(self.log, self.offset, rewriter, before, after)
        names = {attempt.pattern: attempt.name for attempt in self.attempts if attempt.name}
        told: set[tuple[str, str, int]] = set()
        for attempt in self.attempts:
            if not attempt.roots:
                continue
            root, *others = attempt.roots
            if attempt.name:
                replayed = replay and replay.apply(attempt)
                replay = replay if replayed else None
                yield replayed or Rewrite(attempt.name, root, others, created=attempt.created, erased=attempt.erased)
            elif (key := (attempt.pattern, attempt.failure, root)) not in told:  # the driver goes round again
                told.add(key)
                reason, closeness = _explain(attempt.failure)
                rule = names.get(attempt.pattern) or self._only_pattern(attempt)
                yield FailedTry(rule, reason, [replay.ops.get(root, root) if replay else root], closeness)

    def _only_pattern(self, attempt: PatternTry) -> str:
        """The name of the pattern that failed.

        Paddle does not name a pattern that fails. It is known if no other pattern of the log has those ops.
        """
        root = self.log.operators[attempt.roots[0]]
        wanted = _OTHER_OP.search(attempt.failure) or _OTHER_USES.search(attempt.failure)
        names = self.log.names_with(root, wanted[1] if wanted else root)
        return names[0] if len(names) == 1 else f"unnamed {root} pattern"


def _explain(failure: str) -> tuple[str, int]:
    """Paddle's reason in plain words, and how far the match got."""
    if found := _OTHER_OP.search(failure):
        return f"the pattern needs {found[1]} where the IR has {found[2]}", 0
    if found := _OTHER_USES.search(failure):
        return f"operand {found[2]} of {found[1]} has {found[4]} uses, and the pattern allows exactly {found[3]}", 1
    if "constraint is not satisfied" in failure:
        return "the ops fit, but a constraint of the pattern is not satisfied", 2
    return failure.replace("Match failed: ", "").rstrip("."), 0
