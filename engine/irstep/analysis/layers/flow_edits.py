"""A dataflow that is edited to match its graph after a step, at the cost of the ops that the step touched."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import Literal, Protocol, TypeAlias, cast

from irstep.analysis.layers.bodies import LARGE_BODY, BodyReader
from irstep.analysis.layers.costs import OpCosts
from irstep.analysis.layers.dataflow import Dataflow, is_topological, owners_used_by, topological
from irstep.analysis.layers.hosts import Hosts
from irstep.analysis.layers.touched import Touched
from irstep.ir import Operation

_Role: TypeAlias = Literal["absent", "leaf", "op"]


class Totals(Protocol):
    """Figures over some ops of a dataflow, which are corrected as it changes."""

    def count(self, numbers: Collection[int], sign: int) -> None:
        """Add some ops; or with a sign of -1, take them out while they still have their old facts."""

    def rewire(self, numbers: Collection[int], former: Mapping[int, list[int]]) -> None:
        """Note that some ops have other sources than the former ones."""


class EditedFlow(Dataflow):
    """A copy of a dataflow that follows the graph. What it holds depends on the IR and the offset alone.

    Each op keeps its number while it is gone, and new ops get the next ones, so the numbers are in no order.
    """

    def __init__(self, found: Dataflow, hosts: Hosts) -> None:
        vars(self).update(
            {name: copy(fact) if type(fact) in (list, dict, set) else fact for name, fact in vars(found).items()}
        )
        self.leaves = {number: list(leaves) for number, leaves in found.leaves.items()}
        self.name_counts = found.name_counts  # so that a layer's name does not change with ops elsewhere
        self.found, self._hosts = found, hosts
        self._all_numbers = dict(found.numbers)
        self.changed: set[int] = set()
        """The numbers of all ops that have been read again."""
        self.unplaced: set[Operation] = set()
        """The ops with a scope that no layer has."""

    def update(self, touched: Touched, offset: int, totals: Totals) -> None:
        """Read the touched ops again, and correct the totals over all ops."""
        self._hosts.read_to(offset)
        edited = [*touched.edited, *self._read_blocks()]
        rewired = self._only_rewired(touched.rewired - touched.edited, edited)
        roles = self._roles(edited)
        numbers, changed = self.numbers, set[int]()
        went = {numbers[op] for op in roles if op in numbers}
        loose = self._take_leaves(roles)
        for op, role in roles.items():
            if role == "op":
                changed.add(self._number(op))
            else:
                numbers.pop(op, None)
        self.unused_leaves -= went
        for leaf in sorted(loose, key=lambda leaf: not leaf.operands):  # a broadcast takes its constant along
            self._place_leaf(leaf, went, changed)
        totals.count(went, -1)
        for number in went:
            self.origins.pop(number, None)
        self.unplaced -= roles.keys()
        self._read_again(changed, offset)
        totals.count(changed, 1)
        former = {number: self.sources[number] for number in rewired if number not in went}
        for number in former:
            self.sources[number] = self.sources_of(self.ops[number])
        totals.rewire(former, former)
        self.changed.update(changed, former)

    def _only_rewired(self, ops: Iterable[Operation], edited: list[Operation]) -> list[int]:
        """The numbers of the ops of which nothing but the sources has changed. The others are added to `edited`."""
        counted, found = self._counted_costs(), []
        for op in ops:
            number = self.numbers.get(op)
            if number is None or op.regions or op.links or self._has_to_do_with_leaves(op, number):
                edited.append(op)
                continue
            for column, cost in counted:
                if column[number] != cost(op):
                    edited.append(op)
                    break
            else:
                found.append(number)
        return found

    def _has_to_do_with_leaves(self, op: Operation, number: int) -> bool:
        if number in self.leaves or number in self.unused_leaves:
            return True
        return bool(self.carriers or self.unused_leaves) and any(map(self._was_leaf, owners_used_by(op)))

    def _was_leaf(self, op: object) -> bool:
        return op in self.carriers or self.numbers.get(op) in self.unused_leaves

    def _counted_costs(self) -> list[tuple[list[int | None], Callable[[Operation], int | None]]]:
        """Each list of costs that has been asked for, with the function that gives one of them."""
        costs, known = OpCosts.of(self.graph.module), vars(self)
        return [(known[n], cost) for n, cost in (("flops", costs.flops), ("bytes", costs.result_bytes)) if n in known]

    def _read_blocks(self) -> list[Operation]:
        """Note the graph's blocks, and return the ops that have come, gone or moved with one."""
        former, self.blocks = self.blocks, {block: at for at, block in enumerate(self.graph.blocks)}
        kept = [
            [block for block in one if block in other] for one, other in ((former, self.blocks), (self.blocks, former))
        ]
        moved = former.keys() ^ self.blocks.keys() if kept[0] == kept[1] else former.keys() | self.blocks.keys()
        return [op for block in moved for op in block]

    def _roles(self, pending: list[Operation]) -> dict[Operation, _Role]:
        """What each op is now, with all others whose sources or leaves may have changed."""
        roles: dict[Operation, _Role] = {}
        numbers, carriers, unused, leaves = self.numbers, self.carriers, self.unused_leaves, self.leaves
        for op in pending:
            if op in roles:
                continue
            role = roles[op] = "absent" if not self.has(op) else "leaf" if self.is_leaf(op) else "op"
            number = numbers.get(op)
            was_leaf = op in carriers or number in unused
            if (role == "leaf") != was_leaf or (role == "op" and op not in self._all_numbers):
                pending += filter(None, map(self.outermost, op.users))
            if op in carriers:
                pending.append(self.ops[carriers[op]])
            if number in leaves:
                pending += leaves[number]
            if role != "absent" and (carriers or unused):
                pending += cast("Iterable[Operation]", filter(self._was_leaf, owners_used_by(op)))
        return roles

    def _take_leaves(self, roles: dict[Operation, _Role]) -> list[Operation]:
        for op in roles.keys() & self.carriers.keys():
            self.leaves.pop(self.carriers.pop(op), None)
        return [op for op, role in roles.items() if role == "leaf"]

    def _number(self, op: Operation) -> int:
        if (number := self._all_numbers.get(op)) is None:
            number = self._all_numbers[op] = len(self.ops)
            self.ops.append(op)
            for name in ("names", "sizes", "sources", "flops", "bytes", "ids"):
                vars(self).get(name, []).append(None)
        self.numbers[op] = number
        return number

    def _place_leaf(self, leaf: Operation, went: set[int], changed: set[int]) -> None:
        """Include a leaf in the op that it was found in, or else in its first user. Without one, it gets a number."""
        users = {self.number_of(user) for result in leaf.results for user, _ in result.use_set}
        if not (candidates := [number for number in users if number is not None]):
            changed.add(number := self._number(leaf))
            self.unused_leaves.add(number)
            return
        number = self.found.carriers.get(leaf, -1)
        if number not in users:
            number = min(candidates, key=lambda number: self._rank(self.ops[number]))
        if number not in changed:
            went.add(number)
            changed.add(number)
        self.leaves.setdefault(number, []).append(leaf)
        self.carriers[leaf] = number

    def _read_again(self, changed: Collection[int], offset: int) -> None:
        ops, counted, bodies = self.ops, vars(self), BodyReader()
        for number in changed:
            op = ops[number]
            self.names[number], self.sources[number] = op.name, self.sources_of(op)
            size = self.sizes[number] = self.size_of(number)
            if op.links or size > LARGE_BODY:
                self.bodies[number] = bodies.of(op)
            else:
                self.bodies.pop(number, None)
            if (host := self._hosts.of(op, offset, number in self.unused_leaves)) is None:
                self.unplaced.add(op)
            if host != number:
                self.origins[number] = host or 0
        counted.pop("product_types", None)
        for column, cost in self._counted_costs():
            for number in changed:
                column[number] = cost(ops[number])
        for number in changed if "ids" in counted else ():
            self.ids[number] = self.ids_of(number)

    def sources_of(self, op: Operation) -> list[int]:
        """The numbers of the ops that an op uses. Any that are gone or are leaves now belong to no layer."""
        numbers = self._all_numbers
        return [numbers[owner] for owner in owners_used_by(op) if owner in numbers]

    def forget_costs(self) -> None:
        self._costs = None
        for name in ("flops", "bytes"):
            vars(self).pop(name, None)

    def listed(self, numbers: Iterable[int]) -> list[int]:
        """Some numbers, with those of new ops last and in the order of their ids."""
        listed = sorted(numbers)
        new = bisect_left(listed, len(self.found.ops))
        listed[new:] = sorted(listed[new:], key=lambda number: self.ops[number].id)
        return listed

    def in_running_order(self, members: Sequence[int]) -> Sequence[int]:
        listed = sorted(members, key=lambda number: (number in self.unused_leaves, self._rank(self.ops[number])))
        sources = self.sources_among(listed)
        return listed if is_topological(sources) else [listed[at] for at in topological(list(map(set, sources)))]

    def _rank(self, op: Operation) -> tuple[int, int]:
        """A key that sorts the ops directly in the graph as its text does."""
        assert op.block is not None
        return self.blocks[op.block], op.position()

    def has(self, op: Operation) -> bool:
        """Whether the op is alive, is directly in the graph, and is more than a marker."""
        return op.alive and op.block in self.blocks and (bool(op.results) or not self._format.is_marker(op))

    def is_leaf(self, op: Operation) -> bool:
        operands = op.operands
        if len(operands) > 1 or op.regions or op.links:
            return False
        if not operands:
            return self._kinds.of(op) in ("constant", "parameter")
        if self._kinds.of(op) != "broadcast" or not (source := operands[0].op):
            return False
        return (
            self.has(source) and not source.operands and self._kinds.of(source) == "constant" and self.is_leaf(source)
        )
