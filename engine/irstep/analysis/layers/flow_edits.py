"""Edits a dataflow to match its graph after a step, at the cost of the ops that the step touched."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from irstep.analysis.layers.costs import OpCosts
from irstep.analysis.layers.dataflow import Dataflow, owners_used_by
from irstep.analysis.layers.paths import WrittenNames
from irstep.analysis.layers.structure import has_large_body
from irstep.ir import Operation

_NEIGHBOURS = 8


class OpFacts(NamedTuple):
    """What one op adds to the figures of its layers. A cost that the dataflow has not counted yet is 0."""

    name: str
    size: int
    sources: list[int]
    flops: int | None
    bytes: int | None


class OpChange(NamedTuple):
    """How a step changed one op of a dataflow. `old` is None for a new op, and `new` for an erased one."""

    number: int
    host: int
    """The op whose layers a new op joins. An op that returns joins its own."""
    old: OpFacts | None
    new: OpFacts | None
    uses: dict[int, int]
    """How many more times it uses each op now, where that has changed."""


class UnknownLayerError(Exception):
    """A new op has a scope that no op near it has, so its layer is not known."""


class FlowEdit:
    """One edit of a dataflow. Erased ops keep their numbers for when they return, and new ops get the next ones."""

    def __init__(self, flow: Dataflow) -> None:
        self._flow = flow
        self._names = WrittenNames.of(flow.graph.module)
        self._old: dict[int, OpFacts | None] = {}
        self._hosts: dict[int, int] = {}
        self._loose: dict[Operation, int | None] = {}
        """The leaves that need an op to include them, each with the one that did."""

    def apply(self, touched: Iterable[Operation]) -> list[OpChange]:
        """Reread ops that are, or were, directly in the graph. After `UnknownLayerError` the dataflow is unusable."""
        flow = self._flow
        entering = self._take_out(touched)
        for op in entering:
            self._number(op)
        for number in [number for number in self._old if flow.is_live(number)]:
            self._release_leaves(number)
        self._find_hosts(entering)
        for leaf in sorted(self._loose, key=lambda leaf: not leaf.operands):  # a broadcast takes its constant along
            self._place_leaf(leaf)
        return [self._change(number, old) for number, old in self._old.items()]

    def _change(self, number: int, old: OpFacts | None) -> OpChange:
        new = self._read(number) if self._flow.is_live(number) else None
        went, came = (Counter(facts.sources if facts else ()) for facts in (old, new))
        uses = {source: came[source] - went[source] for source, _ in went.items() ^ came.items()}
        return OpChange(number, self._hosts.get(number, number), old, new, uses)

    def _take_out(self, touched: Iterable[Operation]) -> list[Operation]:
        """Remove the ops that have left or become something else, and return those that need a number."""
        flow, entering = self._flow, []
        pending = list(touched)
        seen = set(pending)
        for op in pending:
            is_there = flow.has(op)
            is_leaf = is_there and flow.is_leaf(op)
            number, carrier = flow.numbers.get(op), flow.carriers.get(op)
            was_leaf = carrier is not None or number in flow.unused_leaves
            if number is not None and is_there and not (is_leaf or was_leaf) and self._has_scope_of(op, number):
                self._touch(number)
                continue
            if number is not None:
                self._remove(number)
            elif carrier is not None:
                self._release(op)
            if is_leaf:
                self._loosen(op, carrier if number is None else number)
            else:
                self._loose.pop(op, None)
                entering += [op] * is_there
            if not (is_leaf and was_leaf):
                users = [user for user in dict.fromkeys(map(flow.outermost, op.users)) if user and user not in seen]
                seen.update(users)
                pending += users
        return sorted(entering, key=flow.rank)

    def _has_scope_of(self, op: Operation, number: int) -> bool:
        return not self._flow.written or self._flow.written[number] == self._names.of_op(op)

    def _touch(self, number: int) -> None:
        if number not in self._old:
            self._old[number] = self._facts(number)

    def _facts(self, number: int) -> OpFacts:
        flow, counted = self._flow, vars(self._flow)
        flops, size = (counted[name][number] if name in counted else 0 for name in ("flops", "bytes"))
        return OpFacts(flow.names[number], flow.sizes[number], flow.sources[number], flops, size)

    def _remove(self, number: int) -> None:
        flow = self._flow
        self._touch(number)
        for leaf in list(flow.leaves.get(number, ())):
            self._release(leaf)
            self._loosen(leaf, number)
        flow.former[flow.ops[number]] = flow.numbers.pop(flow.ops[number])
        flow.unused_leaves.discard(number)

    def _release(self, leaf: Operation) -> None:
        number = self._flow.carriers.pop(leaf)
        self._touch(number)
        self._flow.leaves[number].remove(leaf)

    def _loosen(self, leaf: Operation, carrier: int | None) -> None:
        if self._flow.has(leaf) and self._flow.is_leaf(leaf):
            self._loose.setdefault(leaf, carrier)
            self._unnumber_used_leaves(owners_used_by(leaf))

    def _unnumber_used_leaves(self, used: Iterable[object]) -> None:
        """Remove the numbers of leaves that had no user, and now have one."""
        flow = self._flow
        for number in sorted(flow.unused_leaves.intersection(map(flow.numbers.get, used))):
            if number in flow.unused_leaves:
                self._remove(number)
                self._loosen(flow.ops[number], number)

    def _release_leaves(self, number: int) -> None:
        """Let go of the leaves that an op no longer uses."""
        flow = self._flow
        leaves = flow.leaves.get(number, ())
        used = dict.fromkeys(owners_used_by(flow.ops[number]) if leaves or flow.unused_leaves else ())
        self._unnumber_used_leaves(used)
        broadcast = {value.owner for leaf in leaves if leaf in used for value in leaf.operands}
        for leaf in [leaf for leaf in leaves if leaf not in used and leaf not in broadcast]:
            self._release(leaf)
            self._loosen(leaf, number)

    def _number(self, op: Operation) -> int:
        flow = self._flow
        number = flow.former.pop(op, None)
        if number is not None and self._has_scope_of(op, number):
            self._hosts[number] = number
        else:
            number = flow.append(op)
            flow.written += [self._names.of_op(op)] if flow.written else []
        flow.numbers[op] = number
        self._old.setdefault(number, None)
        return number

    def _find_hosts(self, entering: list[Operation]) -> None:
        """Give each new op the layers of a near op with the same scope. Other new ops count once they have a host."""
        flow = self._flow
        waiting = [op for op in entering if flow.numbers[op] not in self._hosts]
        while waiting:
            for op in waiting:
                near = (number for number in self._near(op) if self._has_layers(number))
                fitting = (n for n in near if self._has_scope_of(op, n) and not has_large_body(flow.ops[n]))
                if (host := next(fitting, None)) is not None:
                    self._join(flow.numbers[op], host)
            left = [op for op in reversed(waiting) if flow.numbers[op] not in self._hosts]
            if len(left) == len(waiting):
                raise UnknownLayerError
            waiting = left

    def _has_layers(self, number: int) -> bool:
        return number in self._hosts or self._old.get(number, True) is not None

    def _join(self, number: int, host: int) -> None:
        self._hosts[number] = self._hosts.get(host, host)
        self._flow.origins[number] = self._flow.origins.get(host, host)

    def _near(self, op: Operation) -> Iterator[int]:
        """The ops whose layers a new op might join, the best first. Without scopes, layers are runs of the text."""
        flow = self._flow
        beside = (flow.numbers.get(other) for way in ("previous", "next") for other in _beside(op, way))
        users = [number for number in map(flow.number_of, op.users) if number is not None]
        gone = (n for user in users if (old := self._old.get(user)) for n in old.sources if not flow.is_live(n))
        sources = map(flow.numbers.get, owners_used_by(op))
        erased = (number for number in self._old if not flow.is_live(number))
        near = chain(gone, users, sources, beside, erased) if flow.written else chain(beside, users, sources, erased)
        return (number for number in near if number is not None)

    def _place_leaf(self, leaf: Operation) -> None:
        """Include a leaf in its first user. One without a user gets a number, and stays in its layers."""
        flow = self._flow
        users = {number for user in leaf.users if (number := flow.number_of(user)) is not None}
        if users:
            number = min(users, key=lambda number: flow.rank(flow.ops[number]))
            self._touch(number)
            flow.leaves.setdefault(number, []).append(leaf)
            flow.carriers[leaf] = number
            return
        flow.unused_leaves.add(number := self._number(leaf))
        if number not in self._hosts:
            near = chain([self._loose[leaf]], self._near(leaf))
            if (host := next((n for n in near if n is not None and self._has_layers(n)), None)) is None:
                raise UnknownLayerError
            self._join(number, host)

    def _read(self, number: int) -> OpFacts:
        flow, counted = self._flow, vars(self._flow)
        op = flow.ops[number]
        flow.names[number], flow.sizes[number] = op.name, flow.size_of(number)
        flow.sources[number] = [] if number in flow.unused_leaves else flow.sources_of(op)
        if "flops" in counted:
            flow.flops[number] = OpCosts.of(op.module).flops(op)
        if "bytes" in counted:
            flow.bytes[number] = OpCosts.of(op.module).result_bytes(op)
        if "ids" in counted:
            flow.ids[number] = flow.ids_of(number)
        return self._facts(number)


def _beside(op: Operation, way: str) -> Iterator[Operation]:
    for _ in range(_NEIGHBOURS):
        if (op := getattr(op, way)) is None:
            return
        yield op
