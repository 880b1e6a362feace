"""Common subexpression elimination, in the order of MLIR's own pass, for every format whose ops have values."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeAlias

from irstep.analysis.calls import called_ops, callees
from irstep.analysis.equivalence import content_key, dominator_tree, inputs_key, is_sealed, lookalikes, reaches
from irstep.ir import Block, Meaning, Operation, Rewriter, Value
from irstep.passes.dce import ANY_OP, SSA_FORMATS, effect_in, erase_unused, has_known_uses, may_write
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.trace import Step

_Visits: TypeAlias = Iterator["Operation | _Visits"]


def _only_computes(match: Match) -> bool | Miss:
    root = match.root
    if root.meaning.function:
        return Miss("{root} is a function", [root])
    miss = effect_in(root)
    if miss is not None:
        return miss
    if allocating := [op for op in root.walk() if op.meaning.allocates]:
        return Miss("{blame} gives new memory each time", allocating[:1])
    if not root.is_used:
        return Miss("nothing uses {root}", [root])
    return has_known_uses(match)


def _has_twin(match: Match) -> bool | Miss:
    root, content = match.root, _content(match.root)
    reads = _reads(root)
    unlike: list[Operation] = []
    twins: list[Operation] = []
    for other in _lookalikes(root):
        (twins if _content(other) == content else unlike).append(other)
        if twins and twins[-1] is other and not reads and reaches(other, root):
            twins = [other]
            break
    if not twins:
        if unlike:
            return Miss("{blame} has the same inputs, but other attributes, types or regions", unlike[:1])
        return Miss("no other op is equal to {root}", [root])
    before = [twin for twin in twins if twin.block is root.block and twin.position() < root.position()]
    match.twin = max(before, key=Operation.position, default=twins[0])
    return True


def _twin_reaches(match: Match) -> bool | Miss:
    if _uses(match.twin, match.root):
        return Miss("{twin} itself uses {root}", [match.twin])
    return reaches(match.twin, match.root) or Miss("{twin} does not come first on every way to {root}", [match.twin])


def _nothing_writes_between(match: Match) -> bool | Miss:
    root, twin = match.root, match.twin
    if not _reads(root):
        return True
    if twin.block is not root.block:
        return Miss("{root} reads memory, and {twin} is in another block", [twin])
    op = twin.next
    while op is not root:
        if writers := [inner for inner in op.walk() if may_write(inner.meaning)]:
            return Miss("{blame} may write to memory between them", writers[:1])
        op = op.next
    return True


def _is_shown_in_full(match: Match) -> bool | Miss:
    root, inexact = match.root, match.root.module.format.inexact
    called = called_ops(root) if root.links and root.links != match.twin.links else ()
    for op in (*root.walk(), *called) if root.regions or called else (root,):
        if why := inexact(op):
            return Miss(f"{{root}} and {{twin}} look equal, but may not be: {why}", [op])
    return True


@rule(
    ANY_OP,
    Guard("{root} only computes or reads", _only_computes),
    Guard("{twin} has the same operator, inputs and attributes", _has_twin),
    Guard("{twin} comes first on every way to {root}", _twin_reaches),
    Guard("nothing overwrites what they read in between", _nothing_writes_between),
    Guard("their constants are known to be equal", _is_shown_in_full),
)
def merge_duplicate(match: Match, rewriter: Rewriter) -> None:
    """{root} computes the same as {twin}, which takes over its uses."""
    rewriter.replace(match.root, match.twin)


def _inputs(op: Operation, meaning: Meaning) -> tuple[Hashable, ...]:
    """Callees that have no identity of their own count as content."""
    key = inputs_key(op, meaning)
    if not op.links:
        return key
    by_content = {callee.result for callee in callees(op) if callee.meaning.pure}
    return tuple(None if part in by_content else part for part in key)


def _content(op: Operation) -> Hashable:
    return content_key(op), _called_content(op) if op.links else None


def _called_content(op: Operation) -> Hashable:
    if not (called := called_ops(op)):
        return None
    places = {result: place for place, inner in enumerate(called) for result in inner.results}
    signature = op.module.format.signature
    inside = [(signature(inner), *[places.get(value, value) for value in inner.inputs]) for inner in called]
    return *map(places.get, op.links), *inside


def _lookalikes(op: Operation) -> Iterable[Operation]:
    if not (op.links and called_ops(op)):
        return lookalikes(op)
    key, others = _inputs(op, op.meaning), op.operands[0].users if op.operands else op.block or ()
    return (other for other in others if other is not op and _inputs(other, op.meaning) == key)


def _reads(op: Operation) -> bool:
    return any(inner.meaning.reads for inner in op.walk())


def _uses(user: Operation, op: Operation) -> bool:
    return any(value.owner is op for value in user.operands)


class _Walk:
    """Meets the guards of `merge_duplicate` with a table of the ops that reach the op being visited."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._table: dict[Hashable, Operation] = {}
        self._contents: dict[Operation, Hashable] = {}
        self._called: dict[tuple[Value, ...], int] = {}
        self._numbers: dict[Hashable, int] = {}
        self._writes = self._reads = self._unique = 0
        """How many of the ops so far may write, read, or give something of their own each time."""
        self._entered: dict[Operation, tuple[int, int, int]] = {}

    def steps(self) -> Iterator[Step]:
        stepper, meaning_of = self._stepper, self._stepper.module.format.meaning
        visits = [self._regions(stepper.top)]
        while visits:
            for op in visits[-1]:
                if not isinstance(op, Operation):
                    visits.append(op)
                    break
                if not op.alive:
                    continue
                meaning = meaning_of(op)
                if not meaning.pure and may_write(meaning):
                    self._writes += 1
                elif not (op.results and op.results[0].use_set) and not op.is_used:
                    if not (meaning.terminator or meaning.function) and (step := stepper.try_rule(erase_unused, op)):
                        yield step
                    elif not meaning.terminator:  # it stays, and what it does counts for the ops around it
                        self._reads += meaning.reads
                        self._unique += meaning.allocates
                elif (twin := self._twin_of(op, meaning)) and (step := self._merge(op, twin)):
                    yield step
            else:
                visits.pop()

    def _regions(self, op: Operation) -> _Visits:
        outer = self._table
        self._entered[op] = self._writes, self._reads, self._unique
        if is_sealed(op):
            self._table = {}
        for region in op.regions:
            tree = dominator_tree(region)
            yield from (self._block(entry, tree) for entry in tree[None])
        self._table = outer

    def _block(self, block: Block, tree: dict[Block | None, list[Block]]) -> _Visits:
        size = len(self._table)
        for op in list(block):
            if op.regions:
                yield self._regions(op)
            yield op
        yield from (self._block(dominated, tree) for dominated in tree.get(block, ()))
        while len(self._table) > size:
            self._table.popitem()

    def _twin_of(self, op: Operation, meaning: Meaning) -> Operation | None:
        """Enters the op in the table if it has none. Contents are compared only where the inputs agree."""
        key = _inputs(op, meaning)
        if op.regions or not meaning.pure:
            writes, reads, unique = self._entered.pop(op, (self._writes, self._reads, self._unique))
            self._reads += meaning.reads
            self._unique += meaning.allocates or meaning.function
            if (writes, unique) != (self._writes, self._unique) or meaning.terminator or meaning.parameter:
                return None
            if reads != self._reads:
                key += op.block, self._writes
        twin = self._table.setdefault(key, op)
        if twin is op:
            return None
        content = self._content(op)
        if twin not in self._contents:
            self._contents[twin] = self._content(twin)
        if self._contents[twin] != content:
            twin = self._table.setdefault((key, content), op)
        return twin if twin is not op and twin.alive else None

    def _content(self, op: Operation) -> Hashable:
        """What is called counts by a number, so that many calls of one large callee do not each go through it."""
        if not op.links:
            return content_key(op)
        links = tuple(op.links)
        if links not in self._called:
            self._called[links] = self._numbers.setdefault(_called_content(op), len(self._numbers))
        return content_key(op), self._called[links]

    def _merge(self, op: Operation, twin: Operation) -> Step | None:
        stepper, match = self._stepper, Match(op)
        match.twin = twin
        if (op.operands and _uses(twin, op)) or not has_known_uses(match) or not stepper.allows(merge_duplicate, op):
            return None
        shown = stepper.is_replay or _is_shown_in_full(match)
        if isinstance(shown, Miss):
            return stepper.refuse(merge_duplicate, match, f"{shown.explain(match)}.")
        return stepper.apply(merge_duplicate, match)


PASSES = [
    Pass(
        "cse",
        [merge_duplicate, erase_unused],
        summary="Merges ops that compute the same, and erases those that are already unused.",
        driver=lambda stepper: _Walk(stepper).steps(),
        formats=SSA_FORMATS,
        aliases=("common_subexpression_elimination_pass",),
    )
]
