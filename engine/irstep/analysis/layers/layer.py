"""One layer of a model: its ops, its inner layers and its costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

from irstep.analysis.layers.costs import Estimate, OpCosts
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
        divide: Callable[[], list[Layer]] = list,
        copies: Sequence[Layer] = (),
    ) -> None:
        self.flow, self.name, self.basis = flow, name, basis
        self.members = members
        """The numbers of its ops in `flow`."""
        self.copies = copies
        """Each repeat, if the layer is a stack of them."""
        self.repeats = len(copies) or 1
        self.part: tuple[int, int] | None = None
        """Its number and the count of parts, if the layer is split because other ops run in the middle of it."""
        self.is_group = False
        """Whether irstep made it to hold consecutive layers, which may have names."""
        self._divide = divide

    @property
    def title(self) -> str:
        """The name with the repeats or the part, such as `Block × 8`."""
        part = " ({}/{})".format(*self.part) if self.part else ""
        return self.name + (f" × {self.repeats:,}" if self.repeats > 1 else "") + part

    @cached_property
    def layers(self) -> list[Layer]:
        """The inner layers in running order, which hold all its ops. A small layer has none."""
        return _merged(self.copies) if self.copies else self._divide()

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
        ops = self.flow.ops
        return Counter([ops[number].name for number in self.members])

    @cached_property
    def flops_estimate(self) -> Estimate:
        flops, ops = OpCosts.of(self.flow.graph.module).flops, self.flow.ops
        return Estimate.of([flops(ops[number]) for number in self.members])

    @cached_property
    def bytes_estimate(self) -> Estimate:
        size, ops = OpCosts.of(self.flow.graph.module).result_bytes, self.flow.ops
        return Estimate.of([size(ops[number]) for number in self.members])

    @property
    def flops(self) -> int | None:
        """The FLOPs, estimated from shapes; None if those of any op are unknown."""
        return self.flops_estimate.total

    @property
    def bytes(self) -> int | None:
        """The total size of the ops' results, without parameters and constants; None if any is unknown."""
        return self.bytes_estimate.total

    def as_dict(self) -> dict[str, Any]:
        """The layer and those inside it, as `irstep info --layers --json` prints them."""
        return {
            "name": self.name,
            "repeats": self.repeats,
            "ops": self.ops,
            "flops": self.flops,
            "bytes": self.bytes,
            "basis": self.basis,
            **({"part": list(self.part)} if self.part else {}),
            "layers": [layer.as_dict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        return f"<Layer {self.title}: {self.ops} ops>"


def edges_between(layers: Sequence[Layer]) -> dict[tuple[int, int], int]:
    """For each pair of places in a list of sibling layers, how many ops of the first feed the second."""
    if not layers:
        return {}
    sources = layers[0].flow.sources
    own = [set(layer.members) for layer in layers]
    edges = {}
    for target, layer in enumerate(layers):
        used = set[int]().union(*map(sources.__getitem__, layer.members)) - own[target]
        for source, members in enumerate(own):
            if count := len(used & members):
                edges[source, target] = count
    return edges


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
        super().__init__(first.flow, first.name, first.members, first.basis, lambda: _merged(layers))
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
