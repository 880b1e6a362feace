"""`irstep diff` for two runs."""

from collections.abc import Iterator

from irstep.errors import InputError
from irstep.textutil import first_few
from irstep.two_runs import PassPair, PassVerdict, RewriteCount, RunComparison, TwoRuns
from irstep_viewer.cli.report import report

_LISTED = 12


def report_runs(runs: TwoRuns, every_pass: bool, output: str | None, text: bool, as_json: bool) -> None:
    """Say where two runs first differ, and draw the two IRs there."""
    series = runs.first_differing_series()
    found = runs.comparison(series)
    first = found.first_difference
    rewrites = found.rewrites(first) if first else []
    listed = [
        pair
        for pair in found.pairs[1:]
        if every_pass and (pair.is_listed or found.verdict(pair) is PassVerdict.DIFFERS)
    ]
    only = [
        [pair.names[side] for pair in found.pairs if pair.only_in == "AB"[side] and pair.is_listed] for side in (0, 1)
    ]
    data: dict[str, object] = {
        "same": runs.same,
        "first_difference": first and {**_pair_json(first), "rewrites": list(map(_rewrite_json, rewrites))},
        "inputs_differ": found.inputs_differ,
        "results_differ": found.results_differ,
        "approximate": found.is_approximate,
        "series": series[0],
        "other_series": series[1],
        "only_in_a": {"passes": only[0], "series": runs.unpaired[0]},
        "only_in_b": {"passes": only[1], "series": runs.unpaired[1]},
    }
    if every_pass:
        data["passes"] = [{**_pair_json(pair), "verdict": found.verdict(pair).value} for pair in listed]
    lines = [f"{found.verdict(pair).value:<10}{_only(pair):<8}{pair.title}" for pair in listed] + [""] * every_pass
    for letter, planned, name, run in zip("AB", runs.plans, series, found.runs, strict=True):
        which = f" › {name}" * (len(planned.found) > 1)
        lines.append(f"{letter}: {planned.job.path}{which}, passes: {sum(one.is_listed for one in run.passes):,}")
    for letter, passes, unpaired in zip("AB", only, runs.unpaired, strict=True):
        lines += [f"Passes only in {letter}: {_some(list(map(str, passes)))}"] * bool(passes)
        lines += [f"Series only in {letter}: {_some(unpaired)}"] * bool(unpaired)
    lines += [found.sentence(), *(_details(found, first, rewrites) if first else ())]
    if output:
        _draw(runs, found, output, text)
    if output != "-":
        report(as_json, data, lines)


def _draw(runs: TwoRuns, found: RunComparison, output: str, text: bool) -> None:
    from irstep_viewer.cli.diff import draw_difference

    pair = found.first_difference or found.pairs[0 if found.inputs_differ else -1]
    cursor = found.side_by_side(pair)
    draw_difference(cursor, output, text, [file for planned in runs.plans for file in planned.job.files])


def _details(found: RunComparison, first: PassPair, rewrites: list[RewriteCount]) -> Iterator[str]:
    from irstep.compare.text.reading import read_diff
    from irstep_viewer.cli.diff import summary_lines

    yield from first.notes()
    if PassVerdict.SAME not in found.verdicts[: first.number] and found.inputs_differ is None:
        later = next((pair for pair in found.differences() if pair is not first), None)
        yield from [f"From there, they first do different things at {later.title}."] if later else []
    yield from ["Their last IRs are the same again."] * (found.results_differ is False)
    if rewrites:
        yield f"\n{'in A':>6}{'in B':>6}  rewrite"
        for one in rewrites[:_LISTED]:
            yield f"{one.count:>6,}{one.other_count:>6,}  {one.rule}{' (observed)' * one.is_observed}"
        yield from [f"{'':14}and {len(rewrites) - _LISTED:,} more, which --json lists"] * (len(rewrites) > _LISTED)
    try:
        cursor = found.side_by_side(first)
    except InputError as error:
        yield str(error)
    else:
        if summary := list(summary_lines(read_diff(cursor, 0, cursor.offset).summary().sections())):
            yield from ["", "From A's IR after it to B's:", *summary[:-1]]


def _pair_json(pair: PassPair) -> dict[str, object]:
    return dict(zip(("pass", "other_pass", "index", "other_index"), (*pair.names, *pair.indices), strict=True))


def _rewrite_json(one: RewriteCount) -> dict[str, object]:
    return {"rule": one.rule, "observed": one.is_observed, "count": one.count, "other_count": one.other_count}


def _only(pair: PassPair) -> str:
    return f"only {pair.only_in}" if pair.only_in else ""


def _some(names: list[str]) -> str:
    return first_few(list(dict.fromkeys(names)), _LISTED)
