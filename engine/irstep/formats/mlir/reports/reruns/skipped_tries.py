"""Gets the IR between the patterns of any pass, by running it with MLIR's debug counter, which skips the later tries.

Folds, erasures and the pass's own code are not skipped. So a state is the pass's result with only the first tries, and
the last try of a visit has succeeded if the states on its two sides differ.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from irstep.formats.mlir.reports.reruns.action_log import LoggedPass, Try, cut_short, visits_of
from irstep.formats.mlir.reports.reruns.printed import Printout, without_locations
from irstep.formats.mlir.reports.reruns.results import State
from irstep.formats.mlir.reports.reruns.tool import Tool, ToolRequest


def first_skippable(tries: Sequence[Try]) -> int:
    """The index of the first try after the last conversion, which would fail without its patterns."""
    last = max((index for index, one in enumerate(tries) if one.is_conversion and not one.depth), default=-1)
    return next((index for index in range(last + 1, len(tries)) if not tries[index].depth), len(tries))


def needs_states(tries: Sequence[Try], before: str, after: str) -> bool:
    """Whether the two dumps may not show what each pattern did.

    They do if each pattern replaced another op of the input by new ones, and the pass made no other ops.
    """
    first = first_skippable(tries)
    if first:
        return first < len(tries)
    old, new = Printout(before).ops, Printout(after).ops
    originals = {op.location: op for op in old}
    tried = {one.location for one in tries}
    reused_locations = {op.location for op in new if not op.operator.endswith("constant")}
    changed = [
        op
        for op in new
        if op.location in reused_locations and op.shape != getattr(originals.get(op.location), "shape", "")
    ]
    if any(op.location not in tried or "" != op.operator == originals.get(op.location, op).operator for op in changed):
        return True
    visits, seen = visits_of(tries), set()
    for (one, *_), is_cut_short in zip(visits, cut_short(visits), strict=True):
        is_original = one.location in originals and originals[one.location].operator in ("", one.operator)
        is_gone = one.location not in reused_locations and not one.operator.endswith("constant")
        if (is_cut_short and (one.location in seen or not is_original)) or is_gone:
            return True
        seen.add(one.location)
    return False


def states_between_tries(
    tool: Tool, located: ToolRequest, log: LoggedPass, final: str, may_run: Callable[[int], bool]
) -> list[State] | None:
    """The IR before the first try that can be skipped, and after each visit that changed it.

    It is empty if the pass fails without its patterns or does not repeat itself, and None if it takes too many runs.
    """
    first, visits = first_skippable(log.tries), visits_of(log.tries)
    starts = {one.visit: index for index, one in reversed(list(enumerate(log.tries))) if not one.depth}
    counts = [*sorted(index for index in starts.values() if index >= first), len(log.tries)]
    places = {count: place for place, count in enumerate(counts)}
    short = (starts.get(visit[0].visit) for visit, is_cut in zip(visits, cut_short(visits), strict=True) if is_cut)
    likely = {places[start] + side for start in short if start in places for side in (0, 1)}
    is_greedy = all(one.iteration for one in log.tries[first:])  # a conversion that fails undoes all its patterns
    final = without_locations(final)  # those that are not printed depend on the place of an input in its batch
    texts: dict[int, str] = {}
    wanted = sorted({0, len(counts) - 1})
    while wanted:
        if not may_run(len(wanted)):
            return None
        limits = [log.earlier_tries + counts[place] for place in wanted]
        texts.update(zip(wanted, tool.with_tries_limited(located, limits, is_greedy), strict=True))
        # An IR that does not verify is printed in generic form, in which every op would look changed.
        if any(text[:1] != final[:1] for text in texts.values()) or without_locations(texts[len(counts) - 1]) != final:
            return []
        gaps = [(low, high) for low, high in pairwise(sorted(texts)) if texts[low] != texts[high] and high > low + 1]
        wanted = sorted(likely - texts.keys()) if gaps else []
        wanted = wanted or [(low + high) // 2 for low, high in gaps]
    changes = [high for low, high in pairwise(sorted(texts)) if texts[low] != texts[high]]
    return [State(texts[place], tries=counts[place]) for place in (0, *changes)]
