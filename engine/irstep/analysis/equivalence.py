"""When two ops compute the same, and when one can stand in for the other."""

from collections.abc import Hashable, Iterable, Iterator

from irstep.analysis.dominance import Dominance
from irstep.ir import Block, Kind, Meaning, Module, Node, NodeIndex, Operation, Region, Value

_FEW_USES = 32


def inputs_key(op: Operation, meaning: Meaning) -> tuple[Hashable, ...]:
    """The operator and its inputs. It is cheap, and tells most ops apart."""
    inputs: list[Hashable] = [value.id if value.owner else _ownerless(value) for value in op.operands]
    if meaning.commutative and len(inputs) == 2:
        inputs = [frozenset(inputs)]
    return (op.name, *inputs, *op.links)


def content_key(op: Operation) -> Hashable:
    """All the rest: the signature, and what stands in the regions."""
    signature = op.module.format.signature
    if not op.regions:
        return signature(op)
    ops = list(op.walk())
    blocks = [block for inner in ops for block in inner.blocks]
    arguments = [argument for block in blocks for argument in block.arguments]
    own: list[Node] = [*blocks, *arguments, *[result for inner in ops for result in inner.results]]
    places = {node: ~number for number, node in enumerate(own)}

    def place(value: Value) -> Hashable:
        return places.get(value, value.id) if value.owner else _ownerless(value)

    def inside(inner: Operation) -> Hashable:
        blocks = [inner.block, *inner.successors]
        return inner.name, signature(inner), *map(place, inner.inputs), *[places.get(each) for each in blocks if each]

    layout = tuple(len(region.blocks) for inner in ops for region in inner.regions)
    return signature(op), layout, *[argument.type for argument in arguments], *map(inside, ops[1:])


def lookalikes(op: Operation) -> Iterator[Operation]:
    """The other live ops with the same operator and inputs. Among very many, only those with the same signature."""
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


def is_sealed(op: Operation) -> bool:
    """Whether the op's regions may be closed to the values around it."""
    meaning = op.meaning
    return meaning.function or not meaning.known


def reaches(earlier: Operation, op: Operation) -> bool:
    """Whether the earlier op has run, and its results can be named, wherever the op stands."""
    assert earlier.block is not None
    while op.block is not None and op.block.region is not earlier.block.region:
        if op.parent is None or is_sealed(op.parent):
            return False
        op = op.parent
    if op.block is earlier.block:
        return earlier.position() < op.position()
    return (
        op.block is not None
        and op.block.region is not None
        and Dominance(op.block.region).dominates(earlier.block, op.block)
    )


def dominator_tree(region: Region) -> dict[Block | None, list[Block]]:
    """The blocks that each block dominates at once; under None, the entry. Unreachable blocks are left out."""
    if len(region.blocks) < 2:
        return {None: region.blocks}
    dominance = Dominance(region)
    dominators: dict[Block, Block | None] = {}
    tree: dict[Block | None, list[Block]] = {}
    pending: list[tuple[Block, Block | None]] = [(region.blocks[0], None)]
    while pending:
        block, above = pending.pop()
        if block in dominators:
            continue
        while above is not None and not dominance.dominates(above, block):
            above = dominators[above]
        dominators[block] = above
        tree.setdefault(above, []).append(block)
        pending += [(target, block) for target in reversed(block.last.successors if block.last else ())]
    return tree


def _ownerless(value: Value) -> Hashable:
    """Literals are equal by their text. A reference that is left open equals nothing."""
    return (value.name, value.type) if value.kind is Kind.LITERAL else object()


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
