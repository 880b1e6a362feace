"""Gets the IR after each pattern of `canonicalize`, by running it with `max-num-rewrites` at 0, 1, 2 and so on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from irstep.formats.mlir.reports.reruns.action_log import LoggedPass, Try, cut_short, visits_of
from irstep.formats.mlir.reports.reruns.results import Iteration, State
from irstep.formats.mlir.reports.reruns.tool import Tool, ToolRequest, ToolResponse

NAME = "canonicalize"
_DEFAULT_ITERATIONS = 10
_BYTES_PER_BATCH = 8_000_000
_UNLIMITED = -1
_COPIES, _SMALLEST_BATCH, _MOST_BATCHES = 2, 6, 12
"""Where the order varies: how often a state is at least asked for in one batch, and in how many batches."""
_MOST_LOGGED_LINES = 6_000


def can_stop_after_each_pattern(name: str, options: str) -> bool:
    return name == NAME and _option(options, "cse-between-iterations") != "true"


@dataclass
class _Round:
    """The answers so far for one iteration."""

    tries: list[Try]
    expected: int
    """A guess at how many of its tries succeeded."""
    last: int
    """The highest limit that can matter."""
    states: dict[int, State] = field(default_factory=dict)
    """By their limit. The one without a limit is the end."""
    start: str = ""

    def missing(self) -> list[int]:
        """The limits to run next. If the first guess was too low, the later tries are taken to fare as the first."""
        have = max(self.states, default=0)
        likely = have * len(self.tries) // max(self.states[have].tries, 1) if have > 0 else 0
        stop = min(max(self.expected * 4 // 3, min(likely, 2 * have), have + have // 8) + 2, self.last)
        return [limit for limit in range(_UNLIMITED, stop + 1) if limit not in self.states]

    def iteration(self, simplified: str) -> Iteration:
        end, states = self.states[_UNLIMITED], [self.states[limit] for limit in range(self.last + 1)]
        if states[1:] and (states[-1].text, states[-1].tries) == (end.text, end.tries):
            states.pop()  # it may or may not have ended on a pattern, which only the reports can tell
        return Iteration(states, end.text, simplified)


class Canonicalization:
    """The states of one run of the pass, which are collected batch by batch.

    Some patterns go through ops in the order of their addresses, so two runs may part ways. Once that shows, each run
    gets the full log, and counts only if it has followed the first one.
    """

    def __init__(self, located: ToolRequest, options: str, log: LoggedPass, final: str, most_states: int) -> None:
        self._input, self._options, self._final, self._most_states = located, options, final, most_states
        most_rewrites = int(_option(options, "max-num-rewrites") or _UNLIMITED)
        most_iterations = int(_option(options, "max-iterations") or _DEFAULT_ITERATIONS)
        self._changing = log.iterations - (log.iterations != most_iterations)
        """The driver stops after a round that changed nothing, unless it reaches its limit first."""
        self._rounds = []
        for index in range(log.iterations):
            tries = [one for one in log.tries if one.iteration == index + 1]
            last = len(tries) if most_rewrites == _UNLIMITED else min(len(tries), most_rewrites)
            expected = sum(cut_short(visits_of(tries)))
            self._rounds.append(_Round(tries, expected, last if index < self._changing else _UNLIMITED))
        self.has_failed = self.order_varies = False
        self._careful_batches = 0
        spelled = _option(options, "region-simplify")
        self._no_regions = ["false"] if spelled in ("true", "false") else ["disabled", "false"][: 1 + (not spelled)]
        """The values that may switch that option off. It was a flag before MLIR 19."""

    @property
    def expected_states(self) -> int:
        return sum(max(round.expected + 2, len(round.states)) for round in self._rounds)

    @property
    def states(self) -> int:
        return sum(len(round.states) for round in self._rounds)

    @property
    def is_too_large(self) -> bool:
        """Whether the guess is past the limit, or the states are far past it. Work that is nearly done goes on."""
        return (
            sum(round.expected + 2 for round in self._rounds) > self._most_states or self.states > 2 * self._most_states
        )

    def wanted(self) -> list[tuple[int, int]]:
        """The iterations and limits to run next."""
        if self.has_failed and not self.states and self._no_regions[1:]:
            self.has_failed, self._no_regions = False, self._no_regions[1:]
        wanted = [(index, limit) for index, round in enumerate(self._rounds) for limit in round.missing()]
        if self.order_varies and wanted:
            self._careful_batches += 1
            lines = len(wanted) * self._input.text.count("\n")
            self.has_failed |= self._careful_batches > _MOST_BATCHES or lines > _MOST_LOGGED_LINES
            wanted *= max(_COPIES, _SMALLEST_BATCH // len(wanted))
        return [] if self.has_failed or self.is_too_large else wanted

    def request(self, index: int, limit: int) -> ToolRequest:
        """The request that runs the earlier iterations, then this one up to `limit` rewrites, and then only folds."""
        no_regions = self._no_regions[0]
        once: dict[str, object] = {"max-iterations": 1, "region-simplify": no_regions}
        stopped = once if limit == _UNLIMITED else {**once, "max-num-rewrites": limit}
        passes = [self._pass({"max-iterations": index})] * (index > 0) + [self._pass(stopped)]
        if limit != _UNLIMITED:
            passes.append(f"{NAME}{{max-iterations=1 region-simplify={no_regions} enable-patterns=none}}")
        return self._input._replace(passes=tuple(passes), unprinted=int(index > 0 and limit != _UNLIMITED))

    def take(self, index: int, limit: int, answer: ToolResponse) -> None:
        round, skipped = self._rounds[index], int(index > 0)
        if len(answer.after) != skipped + 1 + (limit != _UNLIMITED) or len(answer.logs) not in (0, len(answer.after)):
            self.has_failed = True
        elif answer.logs or not self.order_varies:
            count = len(answer.logs[skipped].tries if answer.logs else answer.patterns[skipped])
            earlier = [one for other in self._rounds[:index] for one in other.tries]
            if _has_followed(answer, [*earlier, *round.tries[: count if limit != _UNLIMITED else None]]):
                round.states[limit] = State(answer.after[skipped], answer.after[-1], count)
                round.start = answer.after[0] if limit == _UNLIMITED else round.start
                round.last = min(round.last, limit) if count == len(round.tries) and limit >= 0 else round.last
            elif not self.order_varies:
                self.order_varies = True
                for other in self._rounds:
                    other.states.clear()

    def iterations(self) -> list[Iteration]:
        following = [round.start for round in self._rounds[1:]] + [self._final]
        return [round.iteration(text) for round, text in zip(self._rounds[: self._changing], following, strict=False)]

    def _pass(self, settings: dict[str, object]) -> str:
        settings = {**settings, "test-convergence": "false"}
        kept = re.sub(rf"(?<!\S)(?:{'|'.join(settings)})(?:=\S*)?", "", self._options)
        return f"{NAME}{{{' '.join(f'{key}={value}' for key, value in settings.items())} {kept}}}"


def collect_states(tool: Tool, runs: Sequence[Canonicalization], progress: Callable[[str], None]) -> None:
    """Run batches until each run has all its states, has failed or is too large."""
    while wanted := [(run, *one) for run in runs for one in run.wanted()]:
        done, expected = sum(run.states for run in runs), sum(run.expected_states for run in runs)
        progress(f"Recording rewrite {done + 1:,}" + f" of at least {expected:,}" * (expected > done))
        careful = [one for one in wanted if one[0].order_varies]
        for chosen, ask in (
            ([one for one in wanted if not one[0].order_varies], tool.profile),
            (careful, tool.log_each_pass),
        ):
            batch, size = [], 0
            for run, index, limit in chosen:
                batch.append(run.request(index, limit))
                size += len(batch[-1].text)
                if size > _BYTES_PER_BATCH:
                    break
            for (run, index, limit), answer in zip(chosen, ask(batch), strict=False):
                run.take(index, limit, answer)


def _has_followed(answer: ToolResponse, tries: Sequence[Try]) -> bool:
    """Whether a run made exactly these tries."""
    if answer.logs:
        made = [(one.pattern, one.location) for log in answer.logs for one in log.tries]
        return made == [(one.pattern, one.location) for one in tries]
    patterns = [pattern for patterns in answer.patterns for pattern in patterns]
    return not answer.order_varies and patterns == [one.pattern for one in tries]


def _option(options: str, name: str) -> str:
    found = re.search(rf"(?<!\S){name}=(-?\d+|[a-z]+)", options)
    return found[1] if found else ""
