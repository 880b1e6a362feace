"""Common subexpression elimination, in the order of MLIR's own pass, for every format whose ops have values."""

from collections.abc import Hashable, Iterator
from typing import TypeAlias

from irstep.analysis.dominance import dominator_tree
from irstep.analysis.equivalence import ContentKeys, dominates, inputs_key, may_be_isolated, ops_with_same_inputs
from irstep.analysis.storage import Storage
from irstep.ir import Block, Meaning, Operation, Rewriter
from irstep.passes.dce import ANY_OP, effect_in, erase_unused, has_known_uses, may_write, needs_values
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.trace import Step

_Visits: TypeAlias = Iterator["Operation | _Visits"]


def _only_computes(match: Match) -> bool | Miss:
    root = match.root
    if root.meaning.function:
        return Miss("{root} is a function", [root])
    for miss in (effect_in(root), _needs_own_storage(root)):
        if miss is not None:
            return miss
    if not root.is_used:
        return Miss("nothing uses {root}", [root])
    return has_known_uses(match)


def _needs_own_storage(op: Operation) -> Miss | None:
    """Why the op cannot share its results with an equal op, if storage is the reason."""
    storage = Storage.of(op.module)
    for inner in op.walk():
        meaning = storage.meaning(inner)
        if meaning.writes:
            return Miss("{blame} updates an operand in place", [inner])
        if inner.meaning.allocates:
            return Miss("{blame} gives new memory each time", [inner])
        if meaning.allocates:
            return Miss("the result of {blame} may be overwritten or exported, so it cannot be shared", [inner])
        if operand := storage.unordered_read(inner):
            return Miss("{blame} may be overwritten, and the graph does not say when {root} reads it", [operand])
    return None


def _has_twin(match: Match) -> bool | Miss:
    root, contents = match.root, ContentKeys.of(match.root.module)
    content, reads = contents.key(root), _reads(root)
    different: list[Operation] = []
    overwritten: list[Operation] = []
    twins: list[Operation] = []
    for other in ops_with_same_inputs(root):
        if contents.key(other) != content:
            different.append(other)
        elif _needs_own_storage(other) is not None:
            overwritten.append(other)
        elif not reads and dominates(other, root):
            twins = [other]
            break
        else:
            twins.append(other)
    if not twins:
        if overwritten:
            return Miss("{blame} is equal, but its result may be overwritten or exported", overwritten[:1])
        if different:
            return Miss("{blame} has the same inputs, but other attributes, types or regions", different[:1])
        return Miss("no other op is equal to {root}", [root])
    before = [twin for twin in twins if twin.block is root.block and twin.position() < root.position()]
    match.twin = max(before, key=Operation.position, default=twins[0])
    return True


def _twin_dominates(match: Match) -> bool | Miss:
    if _uses(match.twin, match.root):
        return Miss("{twin} itself uses {root}", [match.twin])
    return dominates(match.twin, match.root) or Miss("{twin} does not come first on every path to {root}", [match.twin])


def _nothing_writes_between(match: Match) -> bool | Miss:
    root, twin = match.root, match.twin
    if not _reads(root):
        return True
    if twin.block is not root.block:
        return Miss("{root} reads memory, and {twin} is in another block", [twin])
    op, storage = twin.next, Storage.of(root.module)
    while op is not root:
        if writers := [inner for inner in op.walk() if may_write(storage.meaning(inner))]:
            return Miss("{blame} may write to memory between them", writers[:1])
        op = op.next
    return True


def _is_shown_in_full(match: Match, contents: ContentKeys | None = None) -> bool | Miss:
    root, contents = match.root, contents or ContentKeys.of(match.root.module)
    if op := contents.inexact_op(root, in_callees=list(root.links) != list(match.twin.links)):
        return Miss(f"{{root}} and {{twin}} look equal, but may not be: {root.module.format.inexact(op)}", [op])
    return True


@rule(
    ANY_OP,
    Guard("{root} only computes or reads", _only_computes),
    Guard("{twin} has the same operator, inputs and attributes", _has_twin),
    Guard("{twin} comes first on every path to {root}", _twin_dominates),
    Guard("nothing overwrites what they read in between", _nothing_writes_between),
    Guard("their constants are known to be equal", _is_shown_in_full),
)
def merge_duplicate(match: Match, rewriter: Rewriter) -> None:
    """{root} computes the same as {twin}, which takes over its uses."""
    rewriter.replace(match.root, match.twin)


def _reads(op: Operation) -> bool:
    storage = Storage.of(op.module)
    return any(storage.meaning(inner).reads for inner in op.walk())


def _uses(user: Operation, op: Operation) -> bool:
    return op in [value.owner for value in user.operands]


class _CseWalk:
    """Finds the matches of `merge_duplicate` in linear time, with a table of the ops that dominate the current one."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._table: dict[Hashable, Operation] = {}
        self._storage = Storage.of(stepper.module)
        self._contents = ContentKeys(stepper.module)
        self._content_keys: dict[Operation, Hashable] = {}
        self._writes = self._reads = self._unique = 0
        """How many of the ops so far may write, may read, or have results that cannot be shared."""
        self._entered: dict[Operation, tuple[int, int, int]] = {}

    def steps(self) -> Iterator[Step]:
        stepper, meaning_of = self._stepper, self._storage.meaning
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
                elif not op.is_used:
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
        if may_be_isolated(op):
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
        """An earlier op that is equal to this one. If there is none, the op is entered in the table."""
        key = inputs_key(op, meaning)
        if op.regions or not meaning.pure:
            writes, reads, unique = self._entered.pop(op, (self._writes, self._reads, self._unique))
            self._reads += meaning.reads
            self._unique += meaning.allocates or meaning.function or self._storage.unordered_read(op) is not None
            if (writes, unique) != (self._writes, self._unique) or meaning.terminator or meaning.parameter:
                return None
            if reads != self._reads:
                key += op.block, self._writes
        twin = self._table.setdefault(key, op)
        if twin is op:
            return None
        content = self._contents.key(op)
        if twin not in self._content_keys:
            self._content_keys[twin] = self._contents.key(twin)
        if self._content_keys[twin] != content:
            twin = self._table.setdefault((key, content), op)
        return twin if twin is not op and twin.alive else None

    def _merge(self, op: Operation, twin: Operation) -> Step | None:
        stepper, match = self._stepper, Match(op)
        match.twin = twin
        if (op.operands and _uses(twin, op)) or not has_known_uses(match) or not stepper.allows(merge_duplicate, op):
            return None
        shown = stepper.is_replay or _is_shown_in_full(match, self._contents)
        if isinstance(shown, Miss):
            return stepper.refuse(merge_duplicate, match, f"{shown.explain(match)}.")
        return stepper.apply(merge_duplicate, match)


PASSES = [
    Pass(
        "cse",
        [merge_duplicate, erase_unused],
        summary="Merges ops that compute the same, and erases those that are already unused.",
        driver=lambda stepper: _CseWalk(stepper).steps(),
        why_unsupported=needs_values,
        aliases=("common_subexpression_elimination_pass",),
    )
]
