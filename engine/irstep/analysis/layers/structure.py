"""Layers for ops that nothing names: repeated stretches, and the stretches between them."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, compress, count, pairwise, zip_longest

from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.layer import Layer
from irstep.analysis.layers.repeats import Repeat, as_text, bounds_of_repeats, find_repeats
from irstep.ir.labels import Importance

MOST_OPS = 16
"""A layer with no more ops than this, apart from parameters and constants, is not divided by structure."""
_MOST_STRETCHES = 7
_LEAST_REPEATED = 8
_LEAST_SHARE = 1 / 16
_MOST_NAMED_FROM = 2_000


def divide_by_structure(flow: Dataflow, members: Sequence[int]) -> list[Layer]:
    """The inner layers of ops that have no names, given in running order."""
    if len(members) <= MOST_OPS and not any(map(flow.is_large, members)):
        return []
    found = stretches(flow, members, len(members))
    if len(found) > 1 or found[0].copies:
        return found
    if len(members) <= MOST_OPS:
        return []
    cuts = narrow_cuts(flow, members, min(-(-len(members) * 4 // (MOST_OPS * 3)), _MOST_STRETCHES))
    return [stretch(flow, members[start:stop]) for start, stop in pairwise(cuts)]


def stretches(flow: Dataflow, members: Sequence[int], total: int) -> list[Layer]:
    """The ops as stacks of repeats and the stretches between. A stack must be a fair share of `total` ops."""
    least = max(_LEAST_REPEATED, total * _LEAST_SHARE)
    text = as_text(map(flow.names.__getitem__, members)) if len(members) >= least else ""
    repeats = find_repeats(
        text,
        lambda repeat: repeat.period * repeat.times >= least and (repeat.times > 2 or repeat.period >= _LEAST_REPEATED),
        partial(_narrowest_start, flow, members),
    )
    layers, done = [], 0
    for repeat, following in zip_longest(repeats, repeats[1:]):
        bounds = bounds_of_repeats(text, repeat, done, following.start if following else len(members))
        own = members[bounds[0] : bounds[-1]]
        if repeat.period == 1 and not _are_alike(flow, own):
            continue
        layers += _around_large_ops(flow, members[done : bounds[0]])
        name = name_by_ops(flow, members[repeat.start : repeat.start + repeat.period])
        copies = [stretch(flow, members[start:stop], name) for start, stop in pairwise(bounds)]
        layers.append(Layer(flow, name, own, copies=copies, naming=_name_of))
        done = bounds[-1]
    return layers + _around_large_ops(flow, members[done:])


def stretch(flow: Dataflow, members: Sequence[int], name: str = "") -> Layer:
    return Layer(flow, name or name_by_ops(flow, members), members, divide=_divide, naming=None if name else _name_of)


def _divide(layer: Layer) -> list[Layer]:
    return divide_by_structure(layer.flow, layer.members)


def _name_of(layer: Layer) -> str:
    """A changed layer's name. It stays while the layer has the operators in it, so that its box is recognised."""
    flow, found = layer.flow, layer.found
    called = (flow.bodies[number].operators for number in flow.bodies.keys() & layer.member_set)
    present = map(flow.graph.module.format.labels.bare_operator, set(layer.operators).union(*called))
    holds = len(layer.member_set) > 1 and set(present).issuperset(found.name.split(" · "))
    return found.name if holds else name_by_ops(flow, (layer.copies or [layer])[0].members)


def single_ops(layer: Layer) -> list[Layer]:
    """A layer for each op of a layer."""
    return [stretch(layer.flow, [number]) for number in layer.flow.in_running_order(layer.members)]


def _are_alike(flow: Dataflow, members: Sequence[int]) -> bool:
    """Whether ops of one operator do the same, which calls and fusions need not."""
    return len({body.outline for body in map(flow.bodies.get, members) if body and body.has_links}) < 2


def _around_large_ops(flow: Dataflow, members: Sequence[int]) -> list[Layer]:
    large = [at for at in compress(count(), map(flow.bodies.__contains__, members)) if flow.is_large(members[at])]
    cuts = sorted({0, len(members), *large, *(at + 1 for at in large)})
    return [stretch(flow, members[start:stop]) for start, stop in pairwise(cuts)]


def name_by_ops(flow: Dataflow, members: Sequence[int]) -> str:
    """The two most important operators: matrix products first, then those that are rare in the rest of the graph."""
    members, labels = members[:_MOST_NAMED_FROM], flow.graph.module.format.labels
    bare, own = labels.bare_operator, list(map(flow.names.__getitem__, members))
    bodies = list(map(flow.bodies.get, members))
    if len(members) == 1 and (bodies[0] is None or bodies[0].is_large):
        return (bodies[0] and bodies[0].label) or bare(own[0])
    links = sum(body.has_links for body in filter(None, bodies))
    is_fused = any(map(labels.is_fusion, set(own))) or 4 * links > len(members)
    if is_fused:
        own = [inner for name, body in zip(own, bodies, strict=True) for inner in (body and body.operators) or (name,)]
    names, everywhere = Counter(own), flow.name_counts

    def rank(name: str) -> tuple[int, bool, float]:
        kind, rarity = labels.importance(name), names[name] / (1 if is_fused else everywhere[name] or 1)
        return max(Importance.ARITHMETIC - kind, 0), kind is not Importance.MATRIX_PRODUCT, -rarity

    first, *others = sorted(names, key=rank)
    return " · ".join(map(bare, [first, *(name for name in others[:1] if not rank(name)[0])]))


def _widths(flow: Dataflow, members: Sequence[int]) -> list[int]:
    """For each place among the ops, how many earlier ones are used at or after it."""
    places = {number: at for at, number in enumerate(members)}
    last_use = {places[source]: at for at, n in enumerate(members) for source in flow.sources[n] if source in places}
    changes = [0] * (len(members) + 1)
    for made, used in last_use.items():
        changes[made + 1] += 1
        changes[used + 1] -= 1
    return list(accumulate(changes))


def _narrowest_start(flow: Dataflow, members: Sequence[int], repeat: Repeat) -> int:
    """The start at which the fewest values pass from one repeat to the next."""
    start, period, _, slack = repeat
    widths = _widths(flow, members[start : start + min(3 * period, period * repeat.times + slack)])
    return start + min(range(slack + 1), key=lambda shift: widths[period + shift])


def narrow_cuts(flow: Dataflow, members: Sequence[int], wanted: int) -> list[int]:
    """The bounds of `wanted` stretches of about equal length, cut where few values pass."""
    widths, length = _widths(flow, members), len(members) // wanted
    reach = length // 4
    middles = (len(members) * number // wanted for number in range(1, wanted))
    inner = (min(range(at - reach, at + reach + 1), key=lambda cut: (widths[cut], abs(cut - at))) for at in middles)
    return [0, *inner, len(members)]
