"""New nodes as plain data, from which another copy of the module can make the same nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from irstep.ir.nodes import Block, Kind, Node, Operation, Region, Value

if TYPE_CHECKING:
    from irstep.ir.module import Module

_BUILT_AT_ONCE = 2_000


class _Spec(Struct, array_like=True, gc=False, tag_field="tag"):
    pass


class ValueSpec(_Spec, tag=0):
    """A new value as plain data."""

    name: str
    type: str | None
    kind: Kind
    candidates: list[int]


class OpSpec(_Spec, tag=1):
    """A new op as plain data."""

    name: str
    text: str
    line: int
    operands: list[int]
    links: list[int]
    results: list[int]
    regions: list[int]
    successors: list[int]


class BlockSpec(_Spec, tag=2):
    """A new block as plain data."""

    name: str
    text: str
    line: int
    arguments: list[int]


class RegionSpec(_Spec, tag=3):
    """A new region as plain data."""

    text: str
    blocks: list[int]


Spec: TypeAlias = ValueSpec | OpSpec | BlockSpec | RegionSpec


def ids(nodes: Iterable[Node]) -> list[int]:
    return [node.id for node in nodes]


def describe(node: Node) -> Spec:
    if isinstance(node, Value):
        return ValueSpec(node.name, node.type, node.kind, ids(node.candidates))
    if isinstance(node, Operation):
        lists: tuple[Sequence[Node], ...] = (node.operands, node.links, node.results, node.regions, node.successors)
        return OpSpec(node.name, node.text, node.line, *map(ids, lists))
    if isinstance(node, Block):
        return BlockSpec(node.name, node.text, node.line, ids(node.arguments))
    return RegionSpec(node.text, ids(node.blocks))


def with_text(spec: Spec, change: Callable[[str], str]) -> Spec:
    """A copy of the spec whose text, if it has one, has gone through `change`."""
    return spec if isinstance(spec, ValueSpec) else replace(spec, text=change(spec.text))


def build(module: Module, first: int, specs: Sequence[Spec]) -> None:
    """Create the nodes that the specs describe. They may refer to each other in any order."""
    if first != len(module.nodes):
        raise ValueError(f"the journal defines node {first}, but the module has {len(module.nodes)} nodes")
    _create(module, specs)
    for id, spec in enumerate(specs, first):
        _join(module.nodes, module.nodes[id], spec)


def build_gradually(module: Module, first: int, specs: Sequence[Spec]) -> Iterator[None]:
    """The same as `build`, with pauses. The module gets the nodes at the end, unless it has been given them by then."""
    nodes, made = module.nodes, list[Node]()
    parts = [(at, specs[at : at + _BUILT_AT_ONCE]) for at in range(0, len(specs), _BUILT_AT_ONCE)]
    for is_joining, (at, part) in product((False, True), parts):
        if len(nodes) != first:
            return
        nodes += made
        if is_joining:
            for id, spec in enumerate(part, first + at):
                _join(nodes, nodes[id], spec)
        else:
            _create(module, part)
        made = nodes[first:]
        del nodes[first:]
        yield
    if len(nodes) == first:
        nodes += made


def _create(module: Module, specs: Sequence[Spec]) -> None:
    for spec in specs:
        if isinstance(spec, ValueSpec):
            Value(module, spec.name, spec.type, spec.kind)
        elif isinstance(spec, OpSpec):
            Operation(module, spec.name, [], (), spec.text, spec.line)
        elif isinstance(spec, BlockSpec):
            Block(module, spec.name, spec.text, spec.line)
        else:
            Region(module, spec.text)


def _join(nodes: Sequence[Any], node: Any, spec: Spec) -> None:
    if isinstance(spec, ValueSpec):
        node.candidates = [nodes[id] for id in spec.candidates] or ()
    elif isinstance(spec, OpSpec):
        node.operands = [nodes[id] for id in spec.operands]
        node.links = [nodes[id] for id in spec.links] or ()
        node.successors = [nodes[id] for id in spec.successors] or ()
        node.results = [nodes[id] for id in spec.results]
        node.regions = [nodes[id] for id in spec.regions] or ()
        for index, result in enumerate(node.results):
            result.owner, result.index = node, index
        for region in node.regions:
            region.owner = node
    elif isinstance(spec, BlockSpec):
        for id in spec.arguments:
            node.add_argument(nodes[id])
    else:
        for id in spec.blocks:
            node.add_block(nodes[id])
