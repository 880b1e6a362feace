"""Opens two runs, and pairs their series."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from irstep.errors import InputError
from irstep.jobs import Job, Plan, plan
from irstep.two_runs.comparison import RunComparison
from irstep.two_runs.run import run_of


class TwoRuns:
    """Two opened runs, called A and B. `series` holds the pairs of series' names, with A's main one first."""

    def __init__(self, a: Plan, b: Plan, progress: Callable[[str], None] = lambda _: None) -> None:
        """If A's job picks a series, only that one is compared."""
        for planned in (a, b):
            if planned.history is None and not planned.job.passes and len(planned.found) < 2:
                cause = "this is a single IR, and the other is a run; use `irstep diff` with --from or --to"
                raise InputError(planned.job.path, 1, cause)
        self.plans, self._progress = (a, b), progress
        ours, theirs = (_main_first(planned) for planned in self.plans)
        self.series = pair_series(ours, theirs)
        if a.job.series is not None:
            self.series = [next((pair for pair in self.series if pair[0] == a.series), (a.series, b.series))]
            ours, theirs = [], []
        paired = [{pair[side] for pair in self.series} for side in (0, 1)]
        self.unpaired = [name for name in ours if name not in paired[0]], [n for n in theirs if n not in paired[1]]
        """The series that only A has, and those that only B has."""
        self._comparisons: dict[tuple[str, str], RunComparison] = {}

    @classmethod
    def open(cls, a: Job, b: Job, progress: Callable[[str], None] = lambda _: None) -> "TwoRuns":
        return cls(plan(a), plan(replace(b, series=None)), progress)

    def comparison(self, series: tuple[str, str]) -> RunComparison:
        if series not in self._comparisons:
            a, b = (run_of(planned.of_series(name)) for planned, name in zip(self.plans, series, strict=True))
            self._comparisons[series] = RunComparison(a, b, self._progress)
        return self._comparisons[series]

    def first_differing_series(self) -> tuple[str, str]:
        """The first pair of series that differs, or else the main pair."""
        return next((series for series in self.series if not self.comparison(series).same), self.series[0])

    @property
    def same(self) -> bool:
        return not any(self.unpaired) and self.comparison(self.first_differing_series()).same


def pair_series(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, str]]:
    """Pair series by name, then by name without its numbers. The first of each run are paired if they are left."""
    partners: dict[str, str] = {}
    keys: list[Callable[[str], str]] = [_without_counter, lambda name: re.sub(r"[\W_]*\d+", "", name)]
    for key in keys:
        free: dict[str, list[str]] = {}
        for name in sorted(set(theirs) - set(partners.values()), key=_numbered, reverse=True):
            free.setdefault(key(name), []).append(name)
        for name in sorted(set(ours) - set(partners), key=_numbered):
            if free.get(key(name)):
                partners[name] = free[key(name)].pop()
    if ours[0] not in partners and theirs[0] not in partners.values():
        partners[ours[0]] = theirs[0]
    return [(name, partners[name]) for name in ours if name in partners]


def _without_counter(name: str) -> str:
    """A name less the number that counts compilations, which shifts if a run compiles one thing more."""
    return re.sub(r"^(\D*)\d+(?=\.)", r"\1", name)


def _numbered(name: str) -> tuple[list[int], str]:
    return [int(digits[:18]) for digits in re.findall(r"\d+", name)], name


def _main_first(planned: Plan) -> list[str]:
    """The series to compare. Passes that irstep runs itself concern only one."""
    others = [] if planned.job.passes else planned.all_series
    return list(dict.fromkeys([planned.series, *others]))
