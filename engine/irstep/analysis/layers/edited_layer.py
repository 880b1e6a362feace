"""A layer that was found at an earlier step, with the ops that it has now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

from irstep.analysis.layers.costs import Estimate
from irstep.analysis.layers.flow_edits import EditedFlow
from irstep.analysis.layers.layer import Layer, edges_between
from irstep.analysis.layers.structure import divide_by_structure
from irstep.analysis.topological import topological_order

_FEWEST_CHECKED = 500
"""A smaller layer whose inner layers have a cycle is divided anew at each step."""
_GIVEN = {"flow", "found", "basis", "is_group", "member_set", "revision", "divide", "_divisions"}
"""What a layer has before anything is asked of it, as most repeats of a stack do."""
_FROM_EDGES = {"inputs", "layers", "_in_order", "misfits"}
_DERIVED = _FROM_EDGES | {"name", "members", "parts", "copies", "repeats", "operations", "ids"}
"""What a layer works out again after a change. It corrects its other figures by the changed ops."""


class EditedLayer(Layer):
    """The ops whose hosts are in a found layer. It keeps that layer's division as long as that draws no false cycle."""

    flow: EditedFlow

    def __init__(
        self, flow: EditedFlow, found: Layer, members: Iterable[int], divide: Callable[[Layer], list[Layer]]
    ) -> None:
        """`divide` is the way in which the layer around it was divided."""
        self.flow, self.found, self.basis, self.is_group = flow, found, found.basis, found.is_group
        self.member_set, self.revision = set(members), 0
        self.divide = divide if found.parts else found.divide
        self._divisions: list[tuple[dict[int, int], list[EditedLayer]]] = []
        """The inner layers and the parts, once they are asked for, each with the place of every host."""

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        return self.found.naming(self) if self.found.naming and self.member_set else self.found.name

    @cached_property
    def members(self) -> Sequence[int]:  # type: ignore[override]
        return self.flow.listed(self.member_set)

    @cached_property
    def parts(self) -> Sequence[Layer]:  # type: ignore[override]
        return _filled(self._all_parts)

    @cached_property
    def copies(self) -> Sequence[Layer]:  # type: ignore[override]
        return self.parts if self.found.copies else ()

    @cached_property
    def repeats(self) -> int:  # type: ignore[override]
        return len(self.copies) or 1

    @cached_property
    def layers(self) -> list[Layer]:
        if self.copies:
            return super().layers
        if not self.found.layers:
            return divide_by_structure(self.flow, self.flow.in_running_order(self.members))
        return self._in_order or self.divide(Layer(self.flow, self.name, self.flow.in_running_order(self.members)))

    @cached_property
    def _in_order(self) -> list[Layer]:
        """The inner layers that were found, in running order; none if they have a cycle now."""
        inner = _filled(self._all_layers)
        users: dict[int, list[int]] = {at: [] for at in range(len(inner))}
        for source, target in edges_between(inner):
            users[source].append(target)
        order = topological_order(users, dict(zip(users, users, strict=True)))
        return [inner[at] for at in order] if len(order) == len(inner) else []

    @cached_property
    def misfits(self) -> set[int]:
        """The ops on the backward edges of each cycle among the inner layers of a large layer, at any depth."""
        flow = self.flow
        if self.member_set.isdisjoint(flow.changed):
            return set()
        inner = self._all_parts if self.found.copies else self._all_layers
        if self.found.copies or not inner or self._in_order:
            return set().union(*(layer.misfits for layer in inner if len(layer.member_set) >= _FEWEST_CHECKED))
        later, found = set[int](), set[int]()
        for layer in reversed(inner):
            if sources := layer.inputs & later:
                found.update(sources, (n for n in layer.member_set if not sources.isdisjoint(flow.sources[n])))
            later |= layer.member_set
        return found

    @cached_property
    def inputs(self) -> set[int]:
        return set(filterfalse(self.member_set.__contains__, self._uses))

    @cached_property
    def _uses(self) -> Counter[int]:
        """How often the layer's ops use each op."""
        return Counter(chain.from_iterable(map(self.flow.sources.__getitem__, self.member_set)))

    @cached_property
    def _all_layers(self) -> list[EditedLayer]:
        return self._followed(self.found.layers)

    @cached_property
    def _all_parts(self) -> list[EditedLayer]:
        return self._followed(self.found.parts)

    def _followed(self, layers: Sequence[Layer]) -> list[EditedLayer]:
        places = {number: at for at, layer in enumerate(layers) for number in layer.members}
        shares = self._shares(self.member_set, places)
        inner = [EditedLayer(self.flow, layer, shares.get(at, ()), self.divide) for at, layer in enumerate(layers)]
        self._divisions.append((places, inner))
        return inner

    def _shares(self, numbers: Collection[int], places: dict[int, int]) -> dict[int, list[int]]:
        shares: dict[int, list[int]] = {}
        for number, at in zip(numbers, map(places.get, map(self.flow.origins.get, numbers, numbers)), strict=True):
            if at in shares:
                shares[at].append(number)
            elif at is not None:
                shares[at] = [number]
        return shares

    def count(self, numbers: Collection[int], sign: int) -> None:
        flow, known, members = self.flow, vars(self), self.member_set
        self.revision += 1
        (members.update if sign > 0 else members.difference_update)(numbers)
        if known.keys() <= _GIVEN:
            return
        for name in _DERIVED & known.keys():
            del known[name]
        if "ops" in known:
            self.ops += sign * sum(map(flow.sizes.__getitem__, numbers))
        if "operators" in known:
            _add(self.operators, map(flow.names.__getitem__, numbers), sign)
        if "_uses" in known:
            _add(self._uses, chain.from_iterable(map(flow.sources.__getitem__, numbers)), sign)
        for cost in ("flops", "bytes"):
            if (total := known.get(f"{cost}_estimate")) is not None:
                more = Estimate.of(map(getattr(flow, cost).__getitem__, numbers))
                known[f"{cost}_estimate"] = Estimate(total[0] + sign * more[0], total[1] + sign * more[1])
        for places, inner in self._divisions:
            for at, share in self._shares(numbers, places).items():
                inner[at].count(share, sign)

    def rewire(self, numbers: Collection[int], former: Mapping[int, list[int]]) -> None:
        known = vars(self)
        if known.keys() <= _GIVEN:
            return
        for name in _FROM_EDGES:
            known.pop(name, None)
        if "_uses" in known:
            _add(self._uses, chain.from_iterable(map(self.flow.sources.__getitem__, numbers)), 1)
            _add(self._uses, chain.from_iterable(map(former.__getitem__, numbers)), -1)
        for places, inner in self._divisions:
            for at, share in self._shares(numbers, places).items():
                inner[at].rewire(share, former)

    def forget_costs(self) -> None:
        for name in ("flops_estimate", "bytes_estimate", "layers"):
            vars(self).pop(name, None)
        for _, inner in self._divisions:
            for layer in inner:
                layer.forget_costs()


def _filled(layers: Sequence[EditedLayer]) -> list[Layer]:
    """The layers that still have ops. A stack with one repeat left is that repeat."""
    return [
        layer.copies[0] if layer.found.copies and layer.repeats == 1 else layer for layer in layers if layer.member_set
    ]


def _add(counts: Counter[Any], keys: Iterable[object], sign: int) -> None:
    """Count each key once more, or once less. A key whose count comes to 0 is dropped."""
    if sign > 0:
        counts.update(keys)
        return
    for key in keys:
        if left := counts.pop(key) - 1:
            counts[key] = left
