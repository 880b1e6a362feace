"""One layer of a model: its ops, its inner layers and its costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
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
        self.found = self
        """The layer as it was found, before any steps changed it."""
        self.copies = copies
        """Each repeat, if the layer is a stack of them."""
        self.parts = copies or parts
        """The layers that it was put together from, in running order."""
        self.naming = naming
        """Finds its name again, if that follows from its ops."""
        self.repeats = len(copies) or 1
        self.split_into: Sequence[Layer] = ()
        """All parts of the layer, this one among them, if it is split because other ops run in the middle of it."""
        self.is_group = False
        """Whether irstep made it to hold consecutive layers, which may have names."""
        self.revision = 0
        """How often steps have changed it in place."""
        self.divide = divide

    @property
    def part(self) -> tuple[int, int] | None:
        """Its number and the count of parts, if the layer is split."""
        parts = [part for part in self.found.split_into if self.flow.keeps_any(part.members)]
        return (parts.index(self.found) + 1, len(parts)) if parts[1:] and self.found in parts else None

    @property
    def title(self) -> str:
        """The name with the repeats or the part, such as `Block × 8`."""
        part = " ({}/{})".format(*self.part) if self.part else ""
        return self.name + (f" × {self.repeats:,}" if self.repeats > 1 else "") + part

    @cached_property
    def layers(self) -> list[Layer]:
        """The inner layers in running order, which hold all its ops. A small layer has none."""
        return _merged(self.copies) if self.copies else self.divide(self)

    def read_all_facts(self) -> None:
        """Read all that dividing the layer and those in it needs of the IR, which may then change."""
        flow = self.flow
        _ = self.layers, flow.bodies, flow.product_types, flow.name_counts

    @cached_property
    def member_set(self) -> set[int]:
        return set(self.members)

    @cached_property
    def inputs(self) -> set[int]:
        """The ops outside the layer that it uses."""
        return set(chain.from_iterable(map(self.flow.sources.__getitem__, self.members))) - self.member_set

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
    return {
        (source, target): len(feeding)
        for target, layer in enumerate(layers)
        for source, other in enumerate(layers if layer.inputs else ())
        if other is not layer and (feeding := layer.inputs & other.member_set)
    }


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
        self.repeats, self.found = first.repeats, first.found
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
