"""The path of layer names that each op of a graph has: from its scope, or else from its call stack."""

import re
from collections import Counter
from itertools import chain, dropwhile
from typing import NamedTuple, TypeAlias

from irstep.analysis.layers.dataflow import Dataflow, with_dependencies
from irstep.analysis.layers.layer import Basis
from irstep.ir import Analysis, Module, Node, Notice, Operation
from irstep.ir.labels import Importance
from irstep.ir.layers import BACKWARD, FORWARD, RECOMPUTED

DIRECTIONS = (FORWARD, BACKWARD)
_NUMBERING = re.compile(r"^\d+[-_.]|[-_.]?\d+(?=$|-)")
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN_STEM = "layer"
_SAMPLED_STACKS = 40
_SHARED_BY = 0.9
_MOST_SHARED = 0.45


class Name(NamedTuple):
    """The name of a layer, and what it is based on."""

    text: str
    basis: Basis

    @property
    def stem(self) -> str:
        """The name without its number, which is the same for all repeats."""
        return _NUMBERING.sub("", self.text) or _PLAIN_STEM


Path: TypeAlias = tuple[Name, ...]
Written: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]


class WrittenNames(Analysis):
    """A cache of the layer names that the text gives each op. It is kept from step to step, as reading them is slow."""

    depends_on = ("text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._names = module.format.layer_names
        self._known: dict[Node, Written] = {}

    def of_op(self, op: Operation) -> Written:
        """The op's path and, if that names no layer, its call stack."""
        return self._known.get(op) or self.in_own_text(op) or self._read(op)

    def in_own_text(self, op: Operation) -> Written | None:
        """The same as `of_op`; None for an op that takes its names from other ops, which are not cached."""
        if op not in self._known:
            if self._names.depends_on_others(op):
                return None
            self._known[op] = self._read(op)
        return self._known[op]

    def _read(self, op: Operation) -> Written:
        path = self._names.path(op)
        is_named = len(path) > 1 or (path and path[0] not in DIRECTIONS)
        return path, () if is_named else self._names.call_stack(op)

    def update(self, notice: Notice, node: Node) -> None:
        self._known.pop(node, None)


def may_name_a_layer(graph: Operation, text: str) -> bool:
    """False if no named layer of the graph can have the text in its name, in any case. It does not find the layers.

    Words are looked up one by one, since the name of a stack joins the names of its layers without their numbers.
    """
    module = graph.module
    if not module.format.layer_names.are_present(graph):
        return False
    written = set(map(WrittenNames.of(module).of_op, chain.from_iterable(graph.blocks)))
    names = {_PLAIN_STEM, *DIRECTIONS, *(name for path, stack in written for name in path + stack)}
    known = " ".join(names).casefold()
    return all(word in known for word in _WORD.findall(text.casefold()))


def paths_of(flow: Dataflow) -> list[Path]:
    """The path of each op; an empty list if no op has one."""
    module = flow.graph.module
    names = module.format.layer_names
    if not names.are_present(flow.graph):
        return []
    written = list(map(WrittenNames.of(module).of_op, flow.ops))
    distinct = set(written)
    shared = _shared_frames(flow) if any(stack for _, stack in distinct) else set()
    backward = {path[1:2] for path, _ in distinct if path[:1] == (BACKWARD,)}
    paths = {}
    for path, stack in distinct:
        is_forward = path and path[0] not in DIRECTIONS and (path[:1] in backward or backward == {()})
        scope = (FORWARD, *path) if is_forward else path
        paths[path, stack] = (
            *(Name(t, "scope") for t in scope),
            *(Name(t, "source") for t in dropwhile(shared.__contains__, stack)),
        )
    if not any(paths.values()):
        return []
    flow.written = list(written)
    listed = list(map(paths.__getitem__, written))
    _name_preparations(flow, listed)
    return _with_directions(flow, listed) if backward else listed


def _shared_frames(flow: Dataflow) -> set[str]:
    """The source functions that tell no ops apart: those that made nearly all, and those that call the model."""
    sample = flow.ops[:: len(flow.ops) // _SAMPLED_STACKS + 1]
    names = flow.graph.module.format.layer_names
    stacks = list(filter(None, map(names.call_stack, sample)))
    outermost = {stack[0] for op in sample if names.path(op)[1:] and (stack := names.call_stack(op))}
    counts = Counter(frame for stack in stacks for frame in set(stack))
    return outermost | {frame for frame, count in counts.items() if count >= _SHARED_BY * len(stacks)}


def _name_preparations(flow: Dataflow, paths: list[Path]) -> None:
    """Give an op without a name the path of its first user, if it only moves data or uses no other op."""
    first_users = {source: user for user in reversed(range(len(paths))) for source in flow.sources[user]}
    for number in reversed(range(len(paths))):
        if not paths[number] and number in first_users:
            op = flow.ops[number]
            if _only_moves_data(op) or not (flow.sources[number] or flow.is_large(number)):
                paths[number] = paths[first_users[number]]


def _only_moves_data(op: Operation) -> bool:
    format = op.module.format
    return format.labels.importance(op.name) < Importance.ARITHMETIC and not any(map(format.is_effect, op.results))


def _with_directions(flow: Dataflow, paths: list[Path]) -> list[Path]:
    """The paths, with a direction for each op that one of the two passes needs, unless its scope goes on afterwards.

    An op that both passes need may carry either's name, once the compiler has merged equal ops. It is a forward op,
    unless so much of the backward pass feeds the forward pass that the graph must hold several training steps.
    """
    forward, backward = (Name(direction, "scope") for direction in DIRECTIONS)
    heads = [path[0] if path else None for path in paths]
    feeds_forward = with_dependencies([head == forward for head in heads], flow.sources)
    feeds_backward = with_dependencies([head == backward for head in heads], flow.sources)
    shared = sum(feeds and head == backward for feeds, head in zip(feeds_forward, heads, strict=True))
    if shared > _MOST_SHARED * heads.count(backward):
        return paths
    needed = [any(feeds) for feeds in zip(feeds_forward, feeds_backward, strict=True)]
    apart = {
        head for head, is_needed in zip(heads, needed, strict=True) if head and head.basis == "scope" and not is_needed
    }
    for number, head in enumerate(heads):
        if head == backward and feeds_forward[number]:
            paths[number] = forward, *(name for name in paths[number][1:] if name.text != RECOMPUTED)
        elif needed[number] and head not in (forward, backward) and head not in apart:
            before = {paths[source][:1] for source in flow.sources[number]}
            is_forward = feeds_forward[number] or ((forward,) in before and (backward,) not in before)
            paths[number] = forward if is_forward else backward, *paths[number]
    return paths
