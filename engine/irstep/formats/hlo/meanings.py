"""What HLO's opcodes do. One that is not listed, such as `custom-call`, may do anything."""

from irstep.formats.hlo.syntax import COMPUTATION, ROOT
from irstep.ir import UNKNOWN, Analysis, Block, Kind, Meaning, Module, Node, Notice, Operation

_COMMUTATIVE = "add and maximum minimum mulhi multiply or xor"
_ELEMENTWISE = """
    abs acos acosh asin asinh atan2 atanh cbrt ceil clamp compare complex convert cosh cosine count-leading-zeros
    divide erf exponential exponential-minus-one floor imag is-finite log log-plus-one logistic negate not popcnt power
    real reduce-precision remainder round-nearest-afz round-nearest-even rsqrt select shift-left shift-right-arithmetic
    shift-right-logical sign sine sinh sqrt stochastic-convert subtract tan tanh
"""
_PURE = """
    batch-norm-grad batch-norm-inference batch-norm-training bitcast bitcast-convert cholesky concatenate convolution
    copy dot dynamic-reshape dynamic-slice dynamic-update-slice fft gather get-dimension-size get-tuple-element iota pad
    opt-barrier partition-id ragged-dot replica-id reshape reverse rng-bit-generator scaled-dot set-dimension-size
    slice topk transpose triangular-solve tuple
"""
_AS_PURE_AS_CALLEES = "call conditional fusion map reduce-window scatter select-and-scatter sort while"
_COMMUNICATING = """
    all-gather all-gather-done all-gather-start all-reduce all-reduce-done all-reduce-start all-to-all
    collective-broadcast collective-permute collective-permute-done collective-permute-start infeed outfeed
    ragged-all-to-all recv recv-done reduce-scatter send send-done
"""

_SELF_CONTAINED = {
    **dict.fromkeys(_COMMUTATIVE.split(), Meaning(pure=True, commutative=True, fusible="elementwise")),
    **dict.fromkeys(_ELEMENTWISE.split(), Meaning(pure=True, fusible="elementwise")),
    **dict.fromkeys(_PURE.split(), Meaning(pure=True)),
    "broadcast": Meaning(pure=True, fusible="broadcast"),
    "constant": Meaning(pure=True, constant=True),
    "parameter": Meaning(parameter=True),
    ROOT: Meaning(terminator=True),
}
_APPLYING = {
    **dict.fromkeys(_AS_PURE_AS_CALLEES.split(), Meaning(pure=True)),
    "reduce": Meaning(pure=True, fusible="reduce"),
}
_MEANINGS = {
    **_SELF_CONTAINED,
    **dict.fromkeys(_COMMUNICATING.split(), Meaning(io=True)),
    **dict.fromkeys(("rng", "rng-get-and-update-state"), Meaning(reads=True, writes=True)),
}
_ENTRY = Meaning(function=True)
_CALLEE = Meaning(function=True, pure=True)
"""Its name means nothing outside the module, so it may go once nothing calls it."""


def meaning(op: Operation) -> Meaning:
    known = _MEANINGS.get(op.name)
    if known is not None:
        return known
    if op.name == COMPUTATION:
        return _ENTRY if is_marked_entry(op) or _is_entry_by_default(op) else _CALLEE
    return _by_callees(op) if op.name in _APPLYING else UNKNOWN


def is_marked_entry(computation: Operation) -> bool:
    return computation.text.split(maxsplit=1)[:1] == ["ENTRY"]


def _is_entry_by_default(computation: Operation) -> bool:
    return computation.next is None and not any(map(is_marked_entry, computation.module.body))


def _by_callees(op: Operation) -> Meaning:
    """The op's own meaning if all that it calls only computes; else what those instructions do."""
    callers, seen, effects = [op], set(), set()
    for caller in callers:
        for link in caller.links:
            if link.kind in (Kind.UNRESOLVED, Kind.EXTERNAL):
                return UNKNOWN
            if link.kind is Kind.SYMBOL and link not in seen and isinstance(link.owner, Operation):
                seen.add(link)
                others = _not_self_contained(link.owner)
                callers += [inner for inner in others if inner.name in _APPLYING]
                effects |= {_MEANINGS.get(inner.name, UNKNOWN) for inner in others if inner.name not in _APPLYING}
    if not effects:
        return _APPLYING[op.name]
    if UNKNOWN in effects:
        return UNKNOWN
    writes = any(effect.writes for effect in effects)
    return Meaning(reads=writes, writes=writes, io=any(effect.io for effect in effects))


class _NotSelfContained(Analysis):
    """For each computation's block, the instructions that call another computation or have effects."""

    depends_on = ("inserted", "removed", "name")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.by_block: dict[Block | None, list[Operation]] = {}

    def update(self, notice: Notice, node: Node) -> None:
        if isinstance(node, Operation):
            self.by_block.pop(node.block, None)


def _not_self_contained(computation: Operation) -> list[Operation]:
    """Cached, since a pass may ask about a computation's caller at each op inside it."""
    lists, block = _NotSelfContained.of(computation.module).by_block, computation.blocks[0]
    if block not in lists:
        lists[block] = [op for op in block if op.name not in _SELF_CONTAINED]
    return lists[block]
