"""The mutation study: remove each guard of the six eliminators in turn, and see whether the checks notice.

Run it as `python tests/mutation.py [GRAPHS]` for the table.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from functools import cache
from itertools import islice

from effect_graphs import events_of, judged, random_dump
from irstep.passes import find_passes
from irstep.rewrite import Guard
from irstep.trace import Finding, Step

CAUGHT, MISSED, RAISES, HARMLESS, IDLE = "caught", "missed", "raises or loops", "no order lost", "no other rewrite"
_ENDLESS = 100
_ORDERS = ("operands-first", "results-first")


def mutants():
    """Each guard as (pass, rule, its place). A guard that several rules share counts once for each."""
    (pipeline,) = find_passes(["updatestate"])
    return [(own, rule, place) for own in pipeline.passes for rule in own.rules for place in range(len(rule.guards))]


@contextmanager
def without_guard(rule, place):
    """The guard still runs, since it may capture nodes, but it always holds."""
    guards = rule.guards
    toothless = Guard(guards[place].sentence, lambda match: bool(guards[place].test(match)) or True)
    object.__setattr__(rule, "guards", (*guards[:place], toothless, *guards[place + 1 :]))
    try:
        yield
    finally:
        object.__setattr__(rule, "guards", guards)


def _outcome(text, own, **options):
    try:
        events = list(islice(events_of(text, [own], **options)[1], _ENDLESS))
    except AttributeError:  # a later guard needs what the removed one captures
        return [], {"error"}
    steps = [(event.rule, event.matched.get("root")) for event in events if isinstance(event, Step)]
    kinds = {event.kind for event in events if isinstance(event, Finding) and event.checked}
    return steps, kinds | {"error"} if len(events) == _ENDLESS else kinds


_original_outcome = cache(_outcome)
_graph = cache(random_dump)


def verdict(own, rule, place, graphs):
    """Only graphs on which the intact pass has no finding count."""
    release, seen = rule.releases[-1] if rule.releases else "2.10", set()
    for seed in range(graphs):
        text, options = _graph(seed), {"release": release, "order": _ORDERS[seed % 2]}
        steps, kinds = _original_outcome(text, own, **options)
        if kinds:
            continue
        with without_guard(rule, place):
            mutant_steps, kinds = _outcome(text, own, **options)
            if kinds - {"error"}:
                return CAUGHT
            if kinds:
                return RAISES
            if mutant_steps != steps:
                seen.add(MISSED if judged(text, [own], **options)[1] else HARMLESS)
    return next((each for each in (MISSED, HARMLESS) if each in seen), IDLE)


if __name__ == "__main__":
    verdicts = Counter()
    for own, rule, place in mutants():
        found = verdict(own, rule, place, int(sys.argv[1]) if sys.argv[1:] else 1000)
        verdicts[found] += 1
        print(f"{found:17} {rule.name}: {rule.guards[place].sentence}", flush=True)
    print(dict(verdicts))
