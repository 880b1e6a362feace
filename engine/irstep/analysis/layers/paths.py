"""The path of layer names that each op of a graph has: from its scope, or else from its call stack."""

import re
from collections import Counter
from functools import cache
from itertools import chain, compress, dropwhile
from operator import not_, or_
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from irstep.analysis.layers.dataflow import Dataflow, with_dependencies
from irstep.analysis.layers.layer import Basis
from irstep.ir import Analysis, Module, Node, Notice, Operation
from irstep.ir.labels import Importance
from irstep.ir.layers import BACKWARD, FORWARD, RECOMPUTED

DIRECTIONS = (FORWARD, BACKWARD)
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
        return re.sub(r"^\d+[-_.]|[-_.]?\d+(?=$|-)", "", self.text) or _PLAIN_STEM


Path: TypeAlias = tuple[Name, ...]


class Written(Struct, eq=False, gc=False):
    """What the text says of an op's layers. Equal ones are the same object, which is quick to look up."""

    path: tuple[str, ...]
    stack: tuple[str, ...]
    """The call stack, if the path names no layer."""


class WrittenNames(Analysis):
    """A cache of the layer names that the text gives each op. It is kept from step to step, as reading them is slow."""

    depends_on = ("name", "text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._names = module.format.layer_names
        self._known: dict[Node, Written | None] = {}
        self._written = cache(Written)

    def of_op(self, op: Operation) -> Written:
        return (self._known[op] if op in self._known else self.in_own_text(op)) or self._read(op)

    def in_own_text(self, op: Operation) -> Written | None:
        """The same as `of_op`; None for an op that takes its names from other ops."""
        if op not in self._known:
            self._known[op] = None if self._names.depends_on_others(op) else self._read(op)
        return self._known[op]

    def _read(self, op: Operation) -> Written:
        path = self._names.path(op)
        is_named = len(path) > 1 or (path and path[0] not in DIRECTIONS)
        return self._written(path, () if is_named else self._names.call_stack(op))

    def update(self, notice: Notice, node: Node) -> None:
        self._known.pop(node, None)


class Paths:
    """The path of each op of a graph, as its number among the distinct ones. The empty path is 0."""

    def __init__(self) -> None:
        self.of_ops: list[int] = []
        """Empty if no op has a path."""
        self.distinct: list[Path] = [()]
        self._numbers: dict[Path, int] = {(): 0}

    def number(self, path: Path) -> int:
        if path not in self._numbers:
            self._numbers[path] = len(self.distinct)
            self.distinct.append(path)
        return self._numbers[path]


def may_name_a_layer(graph: Operation, text: str) -> bool:
    """False if no named layer of the graph can have the text in its name, in any case. It does not find the layers.

    Words are looked up one by one, since the name of a stack joins the names of its layers without their numbers.
    """
    module = graph.module
    if not module.format.layer_names.are_present(graph):
        return False
    written = set(map(WrittenNames.of(module).of_op, chain.from_iterable(graph.blocks)))
    names = {_PLAIN_STEM, *DIRECTIONS, *(name for each in written for name in each.path + each.stack)}
    known = " ".join(names).casefold()
    return all(word in known for word in re.findall(r"[^\W\d_]+", text.casefold()))


def paths_of(flow: Dataflow) -> Paths:
    module, paths = flow.graph.module, Paths()
    if not module.format.layer_names.are_present(flow.graph):
        return paths
    written = list(map(WrittenNames.of(module).of_op, flow.ops))
    numbers = dict.fromkeys(written, 0)
    shared = _shared_frames(flow) if any(each.stack for each in numbers) else set()
    backward = {each.path[1:2] for each in numbers if each.path[:1] == (BACKWARD,)}
    named = cache(Name)
    for each in numbers:
        path = each.path
        is_forward = path and path[0] not in DIRECTIONS and (path[:1] in backward or backward == {()})
        scope = [named(text, "scope") for text in ((FORWARD, *path) if is_forward else path)]
        numbers[each] = paths.number(
            (*scope, *[named(t, "source") for t in dropwhile(shared.__contains__, each.stack)])
        )
    if any(numbers.values()):
        flow.written, paths.of_ops = list(written), list(map(numbers.__getitem__, written))
        _name_preparations(flow, paths.of_ops)
        if backward:
            _add_directions(flow, paths)
    return paths


def _shared_frames(flow: Dataflow) -> set[str]:
    """The source functions that tell no ops apart: those that made nearly all, and those that call the model."""
    sample = flow.ops[:: len(flow.ops) // _SAMPLED_STACKS + 1]
    names = flow.graph.module.format.layer_names
    stacks = list(filter(None, map(names.call_stack, sample)))
    outermost = {stack[0] for op in sample if names.path(op)[1:] and (stack := names.call_stack(op))}
    counts = Counter(frame for stack in stacks for frame in set(stack))
    return outermost | {frame for frame, count in counts.items() if count >= _SHARED_BY * len(stacks)}


def _name_preparations(flow: Dataflow, paths: list[int]) -> None:
    """Give an op without a name the path of its first user, if it only moves data or uses no other op."""
    if all(paths):
        return
    format, sources = flow.graph.module.format, flow.sources
    first_users = {
        source: user for user in reversed(range(len(paths))) for source in sources[user] if not paths[source]
    }
    light = {name for name in set(flow.names) if format.labels.importance(name) < Importance.ARITHMETIC}
    for number in sorted(first_users, reverse=True):
        only_moves_data = flow.names[number] in light and not any(map(format.is_effect, flow.ops[number].results))
        if only_moves_data or not (sources[number] or flow.is_large(number)):
            paths[number] = paths[first_users[number]]


def _add_directions(flow: Dataflow, paths: Paths) -> None:
    """Give a direction to each op that one of the two passes needs, unless its scope goes on afterwards.

    An op that both passes need may carry either's name, once the compiler has merged equal ops. It is a forward op,
    unless so much of the backward pass feeds the forward pass that the graph must hold several training steps.
    """
    forward, backward = (paths.number((Name(direction, "scope"),)) for direction in DIRECTIONS)
    distinct, own = paths.distinct, paths.of_ops
    heads = list(map([paths.number(path[:1]) for path in list(distinct)].__getitem__, own))
    feeds_forward = with_dependencies(list(map(forward.__eq__, heads)), flow.sources)
    feeds_backward = with_dependencies(list(map(backward.__eq__, heads)), flow.sources)
    if list(compress(heads, feeds_forward)).count(backward) > _MOST_SHARED * heads.count(backward):
        return
    needed = list(map(or_, feeds_forward, feeds_backward))
    unneeded = set(compress(heads, map(not_, needed)))
    settled = {forward, backward, *(head for head in unneeded if head and distinct[head][0].basis == "scope")}
    joined = cache(lambda head, path: paths.number(distinct[head] + distinct[path]))
    for number, head in enumerate(heads):
        if head == backward and feeds_forward[number]:
            rest = (name for name in distinct[own[number]][1:] if name.text != RECOMPUTED)
            heads[number], own[number] = forward, paths.number((*distinct[forward], *rest))
        elif head not in settled and needed[number]:
            before = [heads[source] for source in flow.sources[number]]
            heads[number] = (
                forward if feeds_forward[number] or (forward in before and backward not in before) else backward
            )
            own[number] = joined(heads[number], own[number])
