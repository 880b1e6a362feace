"""The worker's side of comparing two runs. It keeps them open between requests."""

from time import perf_counter
from typing import NamedTuple

from msgspec import msgpack

from irstep.errors import InputError
from irstep.jobs import Job
from irstep.trace import Source
from irstep.two_runs import PassPair, PassVerdict, RewriteCount, RunComparison, TwoRuns
from irstep_viewer.window.worker.protocol import Send
from irstep_viewer.window.worker.tracing import Progress

_JUDGING_SECONDS = 0.15


class AlignedPasses(NamedTuple):
    """The passes of two runs, once their first difference is known."""

    series: tuple[str, str]
    all_series: list[str]
    """The series of A that have a partner."""
    pairs: list[PassPair]
    verdicts: list[PassVerdict]
    first: int
    """The number of the pair to show first."""
    sentence: str


class PairDetails(NamedTuple):
    """What the window needs in order to show one pair of passes."""

    source: Source | None
    """A's IR after the pair; None if either IR is missing."""
    events: bytes
    """The encoded events that lead from it to B's."""
    rewrites: list[RewriteCount]
    problem: str


_opened: list[TwoRuns] = []
_compared: list[RunComparison] = []


def align_runs(send: Send, a: Job, b: Job, series: str | None) -> None:
    """Send the `AlignedPasses` of one of A's series with its partner; by default, of the first that differs."""
    if not _opened:
        _opened.append(TwoRuns.open(a, b, lambda title: send(Progress(title))))
    (runs,) = _opened
    names = next((pair for pair in runs.series if pair[0] == series), None) or runs.first_differing_series()
    found = runs.comparison(names)
    _compared[:] = [found]
    first = found.first_difference or found.pairs[0 if found.inputs_differ else -1]
    sentences = [found.sentence()]
    if found.first_difference and found.results_differ is False:
        sentences.append("Their last IRs are the same again.")
    for letter, unpaired in zip("AB", runs.unpaired, strict=True):
        sentences += [f"Series only in {letter}: {', '.join(unpaired)[:120]}."] * bool(unpaired)
    all_series = [ours for ours, _ in runs.series]
    send(AlignedPasses(names, all_series, found.pairs, list(found.verdicts), first.number, " ".join(sentences)))


def judge_more(send: Send) -> None:
    """Judge pairs for a moment, so that a request for details need not wait long, and send all verdicts so far."""
    (found,), deadline = _compared, perf_counter() + _JUDGING_SECONDS
    while len(found.verdicts) < len(found.pairs) and perf_counter() < deadline:
        found.verdict(found.pairs[len(found.verdicts)])
    send(list(found.verdicts))


def describe_pair(send: Send, number: int) -> None:
    (found,) = _compared
    pair, rewrites = found.pairs[number], []
    try:
        rewrites = found.rewrites(pair)
        trace = found.side_by_side(pair).trace
    except InputError as error:
        send(PairDetails(None, b"", rewrites, str(error)))
    else:
        send(PairDetails(trace.source, msgpack.encode(trace.events), rewrites, ""))
