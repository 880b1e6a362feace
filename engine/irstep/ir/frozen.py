"""A whole module as plain data. With it a stored trace keeps its ids, however later readers build their nodes."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, msgpack

from irstep.ir.module import Module, Problem
from irstep.ir.nodes import Block, Kind, Operation, Region, Value
from irstep.ir.specs import BlockSpec, OpSpec, RegionSpec, Spec, ValueSpec, build, describe, ids, with_text

_LONG_TEXT = 4_096
"""A node with a longer text mostly holds weights, which are not stored a second time."""


class _Frozen(Struct, omit_defaults=True):
    specs: list[Spec]
    """Every node by id. The first is the root op."""
    blocks: dict[int, list[int]]
    """The ops of each block."""
    problems: list[Problem]
    spans: dict[int, tuple[int, int]] = {}
    """For the nodes whose `text` is left out: where it starts and stops in the text of the IR."""


def freeze(module: Module, text: str) -> bytes:
    """Encode the nodes of a module that was read from this text, and has not been edited."""
    blocks = {node.id: ids(node) for node in module.nodes if isinstance(node, Block)}
    return _encode(_Frozen([describe(node) for node in module.nodes], blocks, module.problems), text)


def with_texts(data: bytes, change: Callable[[str], str], old_text: str, new_text: str) -> bytes:
    """The frozen nodes of `old_text` as those of `new_text`, after the text of each has gone through `change`."""
    frozen = _decode(data, old_text)
    frozen.specs = [with_text(spec, change) for spec in frozen.specs]
    return _encode(frozen, new_text)


def _encode(frozen: _Frozen, text: str) -> bytes:
    position, room = 0, len(text)
    for id, spec in enumerate(frozen.specs):
        if isinstance(spec, ValueSpec) or len(spec.text) <= _LONG_TEXT:
            continue
        # The text that closes a region comes later than its id says, and must not lead the search past the ops.
        is_closing = isinstance(spec, RegionSpec)
        start = text.rfind(spec.text[:_LONG_TEXT]) if is_closing else text.find(spec.text[:_LONG_TEXT], position)
        if start >= 0 and len(spec.text) <= room and text.startswith(spec.text, start):
            frozen.spans[id], room, spec.text = (start, start + len(spec.text)), room - len(spec.text), ""
            position = position if is_closing else frozen.spans[id][1]
    return msgpack.encode(frozen)


def _decode(data: bytes, text: str) -> _Frozen:
    frozen = msgpack.decode(data, type=_Frozen)
    spans, frozen.spans = frozen.spans, {}
    require_that(sum(len(range(len(text))[slice(*span)]) for span in spans.values()) <= len(text), "its texts overlap")
    for id, span in spans.items():
        spec = frozen.specs[id]
        if not isinstance(spec, ValueSpec):
            spec.text = text[slice(*span)]
    return frozen


def restore(module: Module, data: bytes, text: str) -> None:
    """Replace the nodes of a freshly read module with the frozen ones, if they differ."""
    if freeze(module, text) == data:
        return
    frozen = _decode(data, text)
    nodes: Sequence[Any] = module.nodes
    module.discard_nodes(0)
    build(module, 0, frozen.specs)
    require_kinds(nodes, frozen.specs)
    module.root = root = nodes[0]
    root.alive = True
    module.body = root.regions[0].blocks[0]
    module.problems = frozen.problems
    require(nodes, [problem.op for problem in frozen.problems if problem.op is not None], Operation)
    for block, ops in frozen.blocks.items():
        require(nodes, ops, Operation)
        for op in map(module.op, ops):
            require_that(not op.alive, "an op is in two places")
            nodes[block].append(op)
    placed = [op for op in nodes if isinstance(op, Operation) and op.alive]
    for op in placed:
        require_own_children(op)
    require_that(sum(1 for _ in root.walk()) == len(placed), "an op is outside the module")
    for op in placed:
        require_parsable(op)


def require_that(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def require_own_children(op: Operation) -> None:
    """Check that the op shares no region or block, without which a walk might never end."""
    if op.regions:
        owned = all(region.owner is op and all(b.region is region for b in region.blocks) for region in op.regions)
        children = [*op.regions, *op.blocks]
        require_that(owned and len(set(children)) == len(children), "a region is in two places")


def require_parsable(op: Operation) -> None:
    """Check that the format can parse the op's text, which it otherwise assumes that its reader has checked."""
    format = op.module.format
    pieces: list[Operation | Region | Block] = [op, *op.regions, *op.blocks]
    for piece in pieces:
        format.fill(piece)
    if op is not op.module.root:
        for parse in (format.signature, format.detail, format.stable_name):
            parse(op)
    for value in (*op.inputs, *op.results):
        require_owner(value)


def require_owner(value: Value) -> None:
    """Check that the value has the owner that its kind needs."""
    owner = value.owner
    if value.kind is Kind.RESULT or (value.kind is Kind.SYMBOL and owner is not None):
        require_that(isinstance(owner, Operation) and owner.block is not None, "a result belongs to no op")
    elif value.kind is Kind.ARGUMENT:
        require_that(isinstance(owner, Block) and owner.parent is not None, "an argument belongs to no block")
    else:
        require_that(owner is None, "a constant belongs to another node")


def require(nodes: Sequence[Any], ids: Sequence[int], kind: type | tuple[type, ...]) -> None:
    for id in ids:
        if id < 0 or not isinstance(nodes[id], kind):
            raise ValueError(f"node {id} is of the wrong kind")


def require_kinds(nodes: Sequence[Any], specs: Sequence[Spec]) -> None:
    """Check that each spec names nodes of the kinds that its lists hold."""
    for spec in specs:
        if isinstance(spec, ValueSpec):
            require(nodes, spec.candidates, Value)
        elif isinstance(spec, OpSpec):
            require(nodes, spec.operands + spec.links + spec.results, Value)
            require(nodes, spec.regions, Region)
            require(nodes, spec.successors, Block)
        elif isinstance(spec, BlockSpec):
            require(nodes, spec.arguments, Value)
        elif isinstance(spec, RegionSpec):
            require(nodes, spec.blocks, Block)
