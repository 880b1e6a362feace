"""One layer of a model: its ops, its inner layers and its costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any, Literal, TypeAlias

from irstep.analysis.layers.costs import Estimate
from irstep.analysis.layers.dataflow import Dataflow
from irstep.ir import Operation

Basis: TypeAlias = Literal["scope", "source", "structure"]
"""What puts ops in one layer: the scope in their text, the source function that made them, or irstep's inference."""


class Layer:
    """A part of a graph. Its figures cover all repeats and inner layers, and it is valid until the IR changes."""

    def __init__(
        self,
        flow: Dataflow,
        name: str,
        members: Sequence[int],
        basis: Basis = "structure",
        divide: Callable[[Layer], list[Layer]] = lambda layer: [],
        copies: Sequence[Layer] = (),
        parts: Sequence[Layer] = (),
        naming: Callable[[Layer], str] | None = None,
    ) -> None:
        self.flow, self.name, self.basis = flow, name, basis
        self.members = members
        """The numbers of its ops in `flow`."""
        self.found_size, self.is_sorted = len(members), True
        self.copies = copies
        """Each repeat, if the layer is a stack of them."""
        self.parts = copies or parts
        """The layers that it was put together from, in running order."""
        self.naming = naming
        """Finds its name again, if that follows from its ops."""
        self.repeats = len(copies) or 1
        self.part: tuple[int, int] | None = None
        """Its number and the count of parts, if the layer is split because other ops run in the middle of it."""
        self.is_group = False
        """Whether irstep made it to hold consecutive layers, which may have names."""
        self.division: list[Layer] | None = None
        """The inner layers once they are found, with those that have lost all their ops since."""
        self.revision = 0
        """How often steps have changed it in place."""
        self.fed_by: dict[Layer, int] = {}
        """How many ops of other layers feed it, as far as that was asked."""
        self._divide = divide

    @property
    def title(self) -> str:
        """The name with the repeats or the part, such as `Block × 8`."""
        part = " ({}/{})".format(*self.part) if self.part else ""
        return self.name + (f" × {self.repeats:,}" if self.repeats > 1 else "") + part

    @property
    def layers(self) -> list[Layer]:
        """The inner layers in running order, which hold all its ops. A small layer has none."""
        if self.division is None:
            if not (self.is_sorted or self.parts):
                self.members, self.is_sorted = self.flow.in_running_order(self.members), True
            self.division = _merged(self.copies) if self.copies else self._divide(self)
        return [layer for layer in self.division if layer.members]

    def forget_division(self) -> None:
        self.division = None
        vars(self).pop("places", None)

    @cached_property
    def places(self) -> dict[int, int]:
        """For each op, the index of its layer in `division`."""
        return _places(self.division or ())

    @cached_property
    def places_in_parts(self) -> dict[int, int]:
        return _places(self.parts)

    @cached_property
    def member_set(self) -> set[int]:
        return set(self.members)

    @cached_property
    def inputs(self) -> Counter[int]:
        """How often the layer uses each op outside it."""
        used = chain.from_iterable(map(self.flow.sources.__getitem__, self.members))
        return Counter(filterfalse(self.member_set.__contains__, used))

    @cached_property
    def ids(self) -> tuple[int, ...]:
        """The ids of its ops, with those in regions that are not part of a single operator."""
        return tuple(chain.from_iterable(map(self.flow.ids.__getitem__, self.members)))

    @cached_property
    def ops(self) -> int:
        """The number of ops, with those in their regions."""
        return sum(map(self.flow.sizes.__getitem__, self.members))

    @cached_property
    def operations(self) -> list[Operation]:
        """The ops, without those in their regions. Parameters and constants come last."""
        ops, leaves = self.flow.ops, self.flow.leaves
        return [ops[n] for n in self.members] + [leaf for n in self.members if n in leaves for leaf in leaves[n]]

    @cached_property
    def operators(self) -> Counter[str]:
        """How often each operator occurs, apart from parameters and constants."""
        return Counter(map(self.flow.names.__getitem__, self.members))

    @cached_property
    def flops_estimate(self) -> Estimate:
        return Estimate.of(map(self.flow.flops.__getitem__, self.members))

    @cached_property
    def bytes_estimate(self) -> Estimate:
        return Estimate.of(map(self.flow.bytes.__getitem__, self.members))

    @property
    def flops(self) -> int | None:
        """The FLOPs, estimated from shapes; None if those of any op are unknown."""
        return self.flops_estimate.total

    @property
    def bytes(self) -> int | None:
        """The total size of the ops' results, without parameters and constants; None if any is unknown."""
        return self.bytes_estimate.total

    @property
    def sizes_used(self) -> str:
        """What the costs take dynamic sizes to be, such as `a batch of 1`; empty if they rest on no such choice."""
        module = self.flow.graph.module
        return module.format.costs.sizes_used(module)

    def as_dict(self) -> dict[str, Any]:
        """The layer and those inside it, as `irstep info --layers --json` prints them."""
        return {
            "name": self.name,
            "repeats": self.repeats,
            "ops": self.ops,
            "flops": self.flops,
            "bytes": self.bytes,
            **({"costs_for": self.sizes_used} if self.sizes_used else {}),
            "basis": self.basis,
            **({"part": list(self.part)} if self.part else {}),
            "layers": [layer.as_dict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        return f"<Layer {self.title}: {self.ops} ops>"


def edges_between(layers: Sequence[Layer]) -> dict[tuple[int, int], int]:
    """For each pair of places in a list of sibling layers, how many ops of the first feed the second."""
    edges = {}
    for target, layer in enumerate(layers):
        for source, other in enumerate(layers if layer.inputs else ()):
            if other not in layer.fed_by:
                layer.fed_by[other] = len(layer.inputs.keys() & other.member_set)
            if layer.fed_by[other]:
                edges[source, target] = layer.fed_by[other]
    return edges


def _places(layers: Sequence[Layer]) -> dict[int, int]:
    return {number: at for at, layer in enumerate(layers) for number in layer.members}


def _merged(copies: Sequence[Layer]) -> list[Layer]:
    """The inner layers of several repeats, each joined with the layers of that name in the other repeats."""
    if not any(copy.layers for copy in copies):
        return []
    same: dict[tuple[str, int, int], list[Layer]] = {}
    for copy in copies:
        seen: Counter[str] = Counter()
        for layer in copy.layers or [copy]:
            seen[layer.name] += 1
            same.setdefault((layer.name, layer.repeats, seen[layer.name]), []).append(layer)
    return [_Joined(layers) for layers in same.values()]


class _Joined(Layer):
    """The same inner layer in every repeat of a stack."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        first = layers[0]
        super().__init__(first.flow, first.name, first.members, first.basis, lambda _: _merged(layers))
        self.repeats, self.part = first.repeats, first.part
        self.ops = sum(layer.ops for layer in layers)
        self._joined = layers

    @cached_property
    def operations(self) -> list[Operation]:
        return [op for layer in self._joined for op in layer.operations]

    @cached_property
    def operators(self) -> Counter[str]:
        return sum((layer.operators for layer in self._joined), Counter())

    @cached_property
    def flops_estimate(self) -> Estimate:
        return Estimate(*map(sum, zip(*(layer.flops_estimate for layer in self._joined), strict=True)))

    @cached_property
    def bytes_estimate(self) -> Estimate:
        return Estimate(*map(sum, zip(*(layer.bytes_estimate for layer in self._joined), strict=True)))
