"""Follows an op through the ops that take its place, across a whole trace and in both directions.

A rule's step says what it made from what. A step that irstep observed between two dumps does not, so its links are
inferred from values, nesting and operands, and say so.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from irstep.ir import Block, Operation
from irstep.ir.edits import Insert, Move, Remove, SetInput, SetList
from irstep.trace.cursor import Cursor
from irstep.trace.history import steps_touching
from irstep.trace.origins import ORIGINS

_MOST_CANDIDATES = 32
_ALIKE = 0.7


class Link(NamedTuple):
    """The ops that one step replaced, and those that replaced them."""

    step: int
    old: list[Operation]
    new: list[Operation]
    is_inferred: bool


class Descent(NamedTuple):
    """What became of an op."""

    links: list[Link]
    survivors: list[Operation]
    """The ops at the end of the trace that come from it, which may be itself."""


def ancestry(cursor: Cursor, op: Operation) -> list[Link]:
    """The links that lead to an op, the earliest first. The cursor may be anywhere."""
    lineage, links = _Lineage.of(cursor), list[Link]()
    pending: dict[int, list[Operation]] = defaultdict(list)
    seen, found = {op}, [op]
    while True:
        for other in found:
            for number in lineage.steps(other, "created")[:1]:
                pending[number].append(other)
        if not pending:
            return links[::-1]
        number = max(pending)
        step = lineage.step(number)
        new = [other for other in pending.pop(number) if other in step.sources]
        old = list(dict.fromkeys(source for other in new for source in step.sources[other]))
        if old:
            links.append(Link(number, old, new, not step.certain.issuperset(new)))
        found = [other for other in old if other not in seen]
        seen.update(found)


def descent(cursor: Cursor, op: Operation) -> Descent:
    """The links that lead on from an op and from the ops inside it. The cursor may be anywhere."""
    lineage, links = _Lineage.of(cursor), []
    members: dict[Operation, None] = {}
    queue: list[tuple[int, int]] = []

    def follow(other: Operation, after: int) -> None:
        if other not in members:
            members[other] = None
            for number in lineage.steps(other, "erased", "replaced", "changed"):
                if number > after:
                    heappush(queue, (number, other.id))

    follow(op, 0)
    while queue:
        number, old = queue[0][0], dict[Operation, None]()
        while queue and queue[0][0] == number:
            old[cursor.module.op(heappop(queue)[1])] = None
        step = lineage.step(number)
        new = list(dict.fromkeys(made for other in old for made in step.successors.get(other, ())))
        if new:
            givers = [other for other in old if other in step.successors]
            links.append(Link(number, givers, new, not step.certain.issuperset(new)))
        for other in [*new, *(step.released.get(op, ()) if op in old else ())]:
            follow(other, number)
    return Descent(links, [member for member in members if lineage.survives(member)])


class _Lineage:
    """The links of each step that has been asked for."""

    def __init__(self, cursor: Cursor) -> None:
        self.trace, self.module = cursor.trace, cursor.module
        self._steps: dict[int, _StepLinks] = {}
        self._input_edits: dict[int, dict[int, list[SetInput | SetList]]] = {}

    @classmethod
    def of(cls, cursor: Cursor) -> "_Lineage":
        cursor.define_nodes(len(cursor.trace.journal))
        known: _Lineage | None = cursor.trace.indexes.get(cls)
        if known is None or known.module is not cursor.module:
            known = cursor.trace.indexes[cls] = cls(cursor)
        return known

    def steps(self, op: Operation, *kinds: str) -> list[int]:
        return [number for number, what in steps_touching(self.trace, self.module, op) if what in kinds]

    def survives(self, op: Operation) -> bool:
        return max(self.steps(op, "erased"), default=-1) < max(self.steps(op, "created"), default=0)

    def step(self, number: int) -> "_StepLinks":
        if number not in self._steps:
            self._steps[number] = _StepLinks(self, number)
        return self._steps[number]

    def operands(self, op: Operation, number: int) -> list[int]:
        """The ids of an op's operands just after a step, wherever the module is."""
        ids = [value.id for value in op.operands]
        touching = steps_touching(self.trace, self.module, op)
        edits = [(at, edit) for at, _ in touching for edit in self._edits(at).get(op.id, ())]
        # Each edit overwrites what it changes, so undoing all and redoing some gives the same from any start.
        changes = [(edit, edit.old) for _, edit in reversed(edits)] + [(e, e.new) for at, e in edits if at <= number]
        for edit, content in changes:
            if isinstance(content, list):
                ids = list(content)
            elif isinstance(edit, SetInput) and 0 <= edit.index < len(ids):
                ids[edit.index] = content
        return ids

    def _edits(self, number: int) -> dict[int, list[SetInput | SetList]]:
        if number not in self._input_edits:
            found = self._input_edits[number] = defaultdict(list)
            for edit in self.trace.step(number).edits:
                if isinstance(edit, SetInput):
                    found[edit.op].append(edit)
                elif isinstance(edit, SetList) and edit.field == "operands":
                    found[edit.node].append(edit)
        return self._input_edits[number]


class _StepLinks:
    """Which ops each op that a step made comes from."""

    def __init__(self, lineage: _Lineage, number: int) -> None:
        self._lineage, self._number, self._module = lineage, number, lineage.module
        self._step = step = lineage.trace.step(number)
        change = step.change
        self._created, self._erased = (
            dict.fromkeys(map(self._module.op, ids)) for ids in (change.created, change.erased)
        )
        self.sources: dict[Operation, list[Operation]] = {}
        self.successors: dict[Operation, list[Operation]] = defaultdict(list)
        """The inverse of `sources`, and for an op that was merged into another, that one."""
        self.released: dict[Operation, list[Operation]] = defaultdict(list)
        """The ops that were inside each erased op, and live on."""
        self.certain: set[Operation] = set()
        """The new ops whose links are known from a rule."""
        self._parents: dict[Operation, Operation | None] = {}
        self._read_nesting()
        self._link_replacements()
        if ORIGINS[step.origin].has_rule and not step.further_rules:
            self.certain.update(made for others in self.successors.values() for made in others)
            self.certain.update(self.sources)
        outer = [op for op in self._erased if self._parents.get(op) not in self._erased]
        significant = [op for op in outer if not (op.meaning.constant or op.meaning.terminator)] or outer
        if len(significant) > 1:
            self._link_by_operands([op for op in significant if not self._has_successor(op)])
        self._spread()
        for made in self._created if len(significant) == 1 else ():
            self.sources.setdefault(made, significant)
        roots = {source for sources in self.sources.values() for source in sources}
        if len(roots) == 1 and ORIGINS[step.origin].has_rule and not step.further_rules:
            self.certain.update(self.sources)
        for made, sources in self.sources.items():
            for source in sources:
                self.successors[source].append(made)
        if step.rule == "combine" and not self._created:
            absorbers = [op for op in map(self._module.op, step.touched) if op.regions or len(step.touched) == 1]
            self.successors.update({op: absorbers[:1] for op in significant if absorbers and op not in self.successors})

    def _read_nesting(self) -> None:
        nodes = self._module.nodes
        for edit in self._step.edits:
            if isinstance(edit, Insert | Remove | Move):
                block = nodes[edit.old_block if isinstance(edit, Move) else edit.block]
                parent = block.parent if isinstance(block, Block) else None
                if not isinstance(edit, Move):
                    self._parents[self._module.op(edit.op)] = parent
                elif parent in self._erased and parent is not None:
                    self.released[parent].append(self._module.op(edit.op))

    def _link_replacements(self) -> None:
        for ids in self._step.replaced:
            old, new = (self._module.value(id).op for id in ids)
            if old is None or new is None or old is new or old in self._created:
                continue
            if new in self._created:
                self.sources[new] = list(dict.fromkeys([*self.sources.get(new, ()), old]))
            elif new.name == old.name:  # a duplicate; an op that gives way to its operand has no successor
                self.successors[old].append(new)

    def _has_successor(self, op: Operation) -> bool:
        return any(result.id in self._replaced for result in op.results)

    @cached_property
    def _replaced(self) -> dict[int, int]:
        return dict(self._step.replaced)

    def _link_by_operands(self, erased: list[Operation]) -> None:
        """Link each of these ops to the new op that shares the most operands with it, counting those of inner ops."""
        users: dict[int, dict[Operation, None]] = defaultdict(dict)
        for made in self._created:
            for value in self._lineage.operands(made, self._number):
                users[value][self._outermost(made, self._created)] = None
        used: dict[Operation, set[int]] = defaultdict(set)
        for op in self._erased:
            used[self._outermost(op, self._erased)].update(self._lineage.operands(op, self._number))
        for op in reversed(erased):  # ops are erased last first
            values = {self._replaced.get(value, value) for value in used[op]}
            free = (made for value in sorted(values) for made in islice(users.get(value, ()), _MOST_CANDIDATES))
            shared = Counter(made for made in free if made not in self.sources)
            if shared:
                best = max(shared, key=lambda made: (_likeness(op, made), shared[made]))
                self.sources[best] = [op]

    def _outermost(self, op: Operation, among: dict[Operation, None]) -> Operation:
        while (parent := self._parents.get(op)) is not None and parent in among and not parent.meaning.function:
            op = parent
        return op

    def _spread(self) -> None:
        """Give a new op without a source that of the nearest new op that holds it or uses it, or else that it uses."""
        inside: dict[Operation | None, list[Operation]] = defaultdict(list)
        makers = {made: list(self._makers(made)) for made in self._created}
        users: dict[Operation, list[Operation]] = defaultdict(list)
        for made in self._created:
            inside[self._parents.get(made)].append(made)
            for maker in makers[made]:
                users[maker].append(made)
        for goes_forward in (False, True):
            reached = list(self.sources)
            for made in reached:
                for other in (*makers[made], *inside.get(made, ()), *(users[made] if goes_forward else ())):
                    if other not in self.sources:
                        self.sources[other] = self.sources[made]
                        reached.append(other)

    def _makers(self, op: Operation) -> Iterator[Operation]:
        makers = (self._module.value(id).op for id in self._lineage.operands(op, self._number))
        return (maker for maker in makers if maker is not None and maker in self._created)


def _likeness(old: Operation, new: Operation) -> bool:
    """Whether two operators are much alike without their dialects, as `memref.store` and `llvm.store` are."""
    return SequenceMatcher(None, old.name.rpartition(".")[2], new.name.rpartition(".")[2]).ratio() >= _ALIKE
