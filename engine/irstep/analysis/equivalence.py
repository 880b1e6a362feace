"""When two ops compute the same, and when one can replace the other."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from irstep.analysis.calls import callees, callees_first
from irstep.analysis.dominance import Dominance
from irstep.ir import Analysis, Kind, Meaning, Module, Node, NodeIndex, Operation, Value

_FEW_USES = 32


def inputs_key(op: Operation, meaning: Meaning) -> tuple[Hashable, ...]:
    """A cheap key of the operator and inputs, which tells most ops apart. Pure callees are left to `ContentKeys`."""
    inputs: list[Hashable] = []
    for value in op.operands:
        inputs.append(value.id if value.owner else _ownerless_key(value))
    if meaning.commutative and len(inputs) == 2:
        inputs = [frozenset(inputs)]
    if op.links:
        by_content = {callee.result for callee in callees(op) if callee.meaning.pure}
        inputs += [None if link in by_content else link for link in op.links]
    return op.name, *inputs


class ContentKeys(Analysis):
    """Compares what `inputs_key` leaves out: signatures, regions, and the bodies of pure callees.

    Equal callees get one number, callees first, so each body is read once however deep the calls go. A number stays
    right through rewrites that keep what a callee computes, so such a pass may keep one instance.
    """

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._numbers: dict[Operation, int] = {}
        self._by_content: dict[Hashable, int] = {}
        self._inexact: dict[Operation, Operation | None] = {}

    def key(self, op: Operation) -> Hashable:
        """A key that is equal for two ops with equal inputs only if they compute the same."""
        if not op.links:
            return _content_key(op, {})
        for callee in callees_first(op, self._numbers):
            content = _content_key(callee, self._numbers) if callee.meaning.pure else callee
            self._numbers[callee] = self._by_content.setdefault(content, len(self._by_content))
        return _content_key(op, {}), *[self._numbers[callee] for callee in callees(op)]

    def inexact_op(self, op: Operation, in_callees: bool) -> Operation | None:
        """An op in this one, or in its callees, whose text does not show all that it computes."""
        if in_callees:
            for callee in callees_first(op, self._inexact):
                self._inexact[callee] = self._first_inexact(callee, in_callees)
        return self._first_inexact(op, in_callees)

    def _first_inexact(self, op: Operation, in_callees: bool) -> Operation | None:
        for inner in op.walk() if op.regions else (op,):
            if self.module.format.inexact(inner):
                return inner
            if in_callees and (found := next(filter(None, map(self._inexact.get, callees(inner))), None)):
                return found
        return None


def _content_key(op: Operation, callee_numbers: Mapping[Operation, int]) -> Hashable:
    signature = op.module.format.signature
    if not op.regions:
        return signature(op)
    ops = list(op.walk())
    blocks = [block for inner in ops for block in inner.blocks]
    arguments = [argument for block in blocks for argument in block.arguments]
    own: list[Node] = [*blocks, *arguments, *[result for inner in ops for result in inner.results]]
    places = {node: ~number for number, node in enumerate(own)}

    def value_key(value: Value) -> Hashable:
        owner = value.owner
        if isinstance(owner, Operation) and owner in callee_numbers:
            return "callee", callee_numbers[owner]
        return places.get(value, value.id) if owner else _ownerless_key(value)

    def op_key(inner: Operation) -> Hashable:
        blocks = [places.get(block) for block in (inner.block, *inner.successors) if block]
        return inner.name, signature(inner), *map(value_key, inner.inputs), *blocks

    layout = tuple(len(region.blocks) for inner in ops for region in inner.regions)
    return signature(op), layout, *[argument.type for argument in arguments], *map(op_key, ops[1:])


def ops_with_same_inputs(op: Operation) -> Iterator[Operation]:
    """The other live ops with the same `inputs_key`. Among very many, only those with the same signature."""
    meaning = op.meaning
    key = inputs_key(op, meaning)
    rarest = min((value for value in op.operands if value.owner), key=lambda value: len(value.use_set), default=None)
    candidates: Iterable[Operation]
    if rarest is not None and len(rarest.use_set) <= _FEW_USES:
        candidates = rarest.users
    else:
        same = _same_signature(op)
        candidates = rarest.users if rarest and len(rarest.use_set) < len(same) else same
    return (other for other in candidates if other is not op and other.alive and inputs_key(other, meaning) == key)


def may_be_isolated(op: Operation) -> bool:
    """Whether the op's regions may be unable to use the values around it."""
    meaning = op.meaning
    return meaning.function or not meaning.known


def dominates(earlier: Operation, op: Operation) -> bool:
    """Whether the earlier op has always run when the op runs, and the op can use its results."""
    assert earlier.block is not None
    while op.block is not None and op.block.region is not earlier.block.region:
        if op.parent is None or may_be_isolated(op.parent):
            return False
        op = op.parent
    if op.block is earlier.block:
        return earlier.position() < op.position()
    return (
        op.block is not None
        and op.block.region is not None
        and Dominance(op.block.region).dominates(earlier.block, op.block)
    )


def _ownerless_key(value: Value) -> Hashable:
    """The key of a value that no op defines.

    A literal is keyed by its text, and a snippet's input by its id. An ambiguous reference equals nothing.
    """
    if value.kind is Kind.LITERAL:
        return value.name, value.type
    return value.id if value.kind is Kind.EXTERNAL else object()


class _BySignature(NodeIndex):
    """The ops that have results, alive or not, by operator and signature."""

    depends_on = ("name", "type", "text", "structure", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.ops: dict[Hashable, list[Operation]] = {}

    def add(self, nodes: list[Node]) -> None:
        signature = self.module.format.signature
        for node in nodes:
            if isinstance(node, Operation) and node.results:
                self.ops.setdefault((node.name, signature(node)), []).append(node)


def _same_signature(op: Operation) -> list[Operation]:
    return _BySignature.of(op.module).ops.get((op.name, op.module.format.signature(op)), [])
