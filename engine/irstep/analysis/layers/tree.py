"""Builds the tree of layers. A layer is divided only when its inner layers are asked for."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from operator import not_

from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.grouping import ordered_groups
from irstep.analysis.layers.layer import Layer
from irstep.analysis.layers.paths import DIRECTIONS, Name, Path, Paths, paths_of
from irstep.analysis.layers.repeats import as_text, find_repeats
from irstep.analysis.layers.structure import divide_by_structure, stretches
from irstep.ir import Analysis, Format, Module, Operation
from irstep.ir.costs import parse_shapes

MOST_LAYERS = 20
"""The most inner layers that a layer has. More are grouped into ranges."""
_RANGES = 8
_SPARE_OPS = 4
_WRAPPER_SHARE = 0.8
_LEAST_LIKENESS = 0.6


class _Trees(Analysis):
    """The cached layers of each graph."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.by_graph: dict[Operation, Layer] = {}


def layers_of(graph: Operation) -> Layer:
    """The layer that is a whole graph: a function, or an op with regions. Its `layers` are the top layers."""
    trees = _Trees.of(graph.module).by_graph
    if graph not in trees:
        trees[graph] = find_layers(graph)
    return trees[graph]


def find_layers(graph: Operation) -> Layer:
    """The same as `layers_of`, without a cache."""
    flow = Dataflow(graph)
    divider = cache(lambda: _Divider(paths_of(flow)))
    return Layer(flow, graph.label, range(len(flow.ops)), "scope", lambda root: divider().top_layers(root))


class _Divider:
    """Divides the layers of one graph into inner layers."""

    def __init__(self, paths: Paths) -> None:
        self._distinct, self._path_numbers = paths.distinct, paths.of_ops

    def top_layers(self, root: Layer) -> list[Layer]:
        layers, members = self.divide(dict(enumerate(self._distinct)), root), root.members
        return layers if layers or not members else stretches(root.flow, members, len(members) * len(members))

    def divide(self, rests: Mapping[int, Path], layer: Layer) -> list[Layer]:
        """A layer's inner layers. `rests` has what is left of each numbered path below it."""
        flow, members = layer.flow, layer.members
        found = map(flow.origins.get, members, members) if flow.origins else members
        paths = list(map(self._path_numbers.__getitem__, found)) if self._path_numbers else []
        rests = _without_wrappers(rests, Counter(paths))
        if not any(rests.values()):
            return _in_ranges(divide_by_structure(flow, members))
        names = list(map({path: rest[0] if rest else None for path, rest in rests.items()}.__getitem__, paths))
        may_join = list(map(not_, paths))
        layers = []
        for name, places in ordered_groups(flow, members, names, may_join):
            own = [members[at] for at in places]
            if name is None:
                layers += stretches(flow, own, len(members))
            else:
                inner = partial(self.divide, {path: rests[path][1:] for path in {paths[at] for at in places}})
                layers.append(Layer(flow, name.text, own, name.basis, inner))
        return _in_ranges(_with_parts_numbered(_with_stacks(layers)))


def _without_wrappers(paths: Mapping[int, Path], counts: Counter[int]) -> dict[int, Path]:
    """The paths without the names of layers that only wrap nearly everything, such as the model's own name."""
    total, shortened = counts.total(), {path: paths[path] for path in counts}
    while True:
        heads: Counter[Path] = Counter()
        for path, short in shortened.items():
            heads[short[:1]] += counts[path]
        if not heads or {head[0].text for head in heads if head}.issuperset(DIRECTIONS):
            break
        head, size = heads.most_common(1)[0]
        deeper = sum(counts[path] for path, short in shortened.items() if short[:1] == head and short[1:])
        if not head or (size < total and (size < _WRAPPER_SHARE * total or 2 * deeper < size)):
            break
        shortened = {path: short[1:] if short[:1] == head else short for path, short in shortened.items()}
    return shortened


def _stem(layer: Layer) -> str:
    return layer.name if layer.basis == "structure" else Name(layer.name, layer.basis).stem


def _with_stacks(layers: Sequence[Layer]) -> list[Layer]:
    """The layers, with those that repeat back to back folded into stacks."""
    kinds: dict[tuple[str, int], list[Layer]] = {}
    parts: Counter[str] = Counter()
    tokens = []
    sizes_of = cache(_product_sizes)
    for layer in layers:
        known = kinds.setdefault(("" if layer.basis == "structure" else _stem(layer), parts[layer.name]), [])
        parts[layer.name] += _stem(layer) != layer.name  # the parts of one numbered layer are not repeats of it
        like = next((other for other in known[-MOST_LAYERS:] if _are_alike(layer, other, sizes_of)), layer)
        known += [layer] if like is layer else []
        tokens.append(like)
    repeats = find_repeats(
        as_text(tokens),
        lambda repeat: any(layer.basis != "structure" for layer in layers[repeat.start : repeat.start + repeat.period]),
        lambda repeat: repeat.start,
    )
    folded: list[Layer] = []
    done = 0
    for repeat in repeats:
        periods = [
            list(layers[start : start + repeat.period]) for start in range(repeat.start, repeat.stop, repeat.period)
        ]
        named = [layer for layer in periods[0] if layer.basis != "structure"]
        stems = list(dict.fromkeys(map(_stem, sorted(named, key=lambda layer: -layer.ops))))
        before, after = _take_unrepeated(periods, 0), _take_unrepeated(periods, -1)
        name = " · ".join(stems[:2]) + " …" * (len(stems) > 2)
        copies = [_repeat(name, period) for period in periods]
        members = [number for copy in copies for number in copy.members]
        stack = Layer(named[0].flow, name, members, named[0].basis, copies=copies)
        folded += [*layers[done : repeat.start], *before, stack, *after]
        done = repeat.stop
    return [*folded, *layers[done:]]


def _take_unrepeated(periods: Sequence[list[Layer]], end: int) -> list[Layer]:
    """Remove and return the unnamed ops at one end of a stack, if no other repeat has all their operators there."""
    outer = periods[end][end]
    others = {name for period in periods if period is not periods[end] for name in period[end].operators}
    is_repeated = outer.basis != "structure" or others.issuperset(outer.operators)
    return [] if is_repeated else [periods[end].pop(end)]


def _product_sizes(layer: Layer) -> set[tuple[int, ...]]:
    """The sizes of the arrays that go into a layer's products and convolutions, where the text fixes them."""
    types, format = layer.flow.product_types, layer.flow.graph.module.format
    used = {type for number in types.keys() & layer.members for type in types[number] if type}
    return {sizes for type in used for sizes in _array_sizes(format, type)}


@lru_cache(maxsize=1024)
def _array_sizes(format: Format, type: str) -> list[tuple[int, ...]]:
    return [shape.sizes for shape in parse_shapes(format.short_type(type)) or () if shape.sizes[1:]]


def _are_alike(first: Layer, second: Layer, sizes_of: Callable[[Layer], set[tuple[int, ...]]]) -> bool:
    """Whether two layers may be repeats.

    Named ones use much the same operators on the same sizes, and the ops between them are about as many.
    """
    # One may lack some products: the first layer of a backward pass needs no gradient for its input.
    if first.basis != "structure" and not (sizes_of(first) <= sizes_of(second) or sizes_of(second) <= sizes_of(first)):
        return False
    if first.name == second.name and first.basis != "structure":  # they may be pieces of one layer
        shared = (first.operators & second.operators).total()
        return shared >= _LEAST_LIKENESS * max(len(first.members), len(second.members)) and shared > 1
    if first.basis != "structure":
        used, other = first.operators.keys(), second.operators.keys()
        return len(used & other) >= _LEAST_LIKENESS * min(len(used), len(other))
    fewer, more = sorted((len(first.members), len(second.members)))
    return more <= 2 * fewer + _SPARE_OPS


def _repeat(name: str, layers: Sequence[Layer]) -> Layer:
    """One repeat of a stack. If it is one named layer with a few ops around it, it opens straight into that layer."""
    repeat = _holding(name, layers)
    main = max(layers, key=lambda layer: (layer.basis != "structure", layer.ops))
    has_others = any(layer.basis != "structure" for layer in layers if layer is not main)
    if repeat is main or has_others or main.copies or 2 * main.ops < repeat.ops:
        return repeat

    def divide(_: Layer) -> list[Layer]:
        return _in_ranges([inner for part in layers for inner in (part is main and main.layers) or [part]])

    return Layer(main.flow, main.name, repeat.members, main.basis, divide, parts=layers)


def _holding(name: str, layers: Sequence[Layer]) -> Layer:
    """One layer for consecutive layers."""
    if len(layers) == 1:
        return layers[0]
    members = [number for layer in layers for number in layer.members]
    group = Layer(layers[0].flow, name, members, divide=_divide_group, parts=layers)
    group.is_group = True
    return group


def _divide_group(group: Layer) -> list[Layer]:
    return _in_ranges(_with_parts_numbered(_with_stacks(group.parts)))


def _with_parts_numbered(layers: list[Layer]) -> list[Layer]:
    same: dict[str, list[Layer]] = {}
    for layer in layers:
        if layer.basis != "structure" and not layer.copies:
            same.setdefault(layer.name, []).append(layer)
    for stack in layers:  # a part of a layer may be among the repeats of a stack
        for inner in (inner for copy in stack.copies if same for inner in (copy.layers if copy.is_group else [copy])):
            if inner.name in same and inner.basis != "structure":
                same[inner.name].append(inner)
    for parts in same.values():
        ordered = sorted(parts, key=lambda part: part.members[-1])
        for layer in parts if parts[1:] else ():
            layer.split_into = layer.split_into or ordered
    return layers


def _in_ranges(layers: list[Layer]) -> list[Layer]:
    """At most `MOST_LAYERS` layers. The largest stay as they are, and those between them are grouped."""
    if len(layers) <= MOST_LAYERS:
        return layers
    total = sum(layer.ops for layer in layers)
    large = [at for at, layer in enumerate(layers) if layer.ops * (_RANGES - 2) > total]
    even = (len(layers) * number // _RANGES for number in range(_RANGES + 1))
    cuts = sorted({*even, *large, *(at + 1 for at in large)})
    return [_range(layers[start:stop]) for start, stop in pairwise(cuts)]


def _range(layers: Sequence[Layer]) -> Layer:
    group = _holding(_range_name(layers), layers)
    if layers[1:]:
        group.naming = lambda now: _range_name(now.parts)
    return group


def _range_name(layers: Sequence[Layer]) -> str:
    named = [layer for layer in layers if layer.basis != "structure"] or layers
    return " … ".join(dict.fromkeys([named[0].name, named[-1].name]))
