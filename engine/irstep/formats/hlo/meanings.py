"""What HLO's opcodes do. One that is not listed, such as `custom-call`, may do anything."""

from irstep.analysis.calls import callees_first
from irstep.formats.hlo.syntax import COMPUTATION, ROOT
from irstep.ir import UNKNOWN, Analysis, Kind, Meaning, Module, Node, Notice, Operation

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
"""A computation other than the entry. Nothing outside the module can call it, so it may be erased once unused."""


def meaning(op: Operation) -> Meaning:
    known = _MEANINGS.get(op.name)
    if known is not None:
        return known
    if op.name == COMPUTATION:
        return _ENTRY if is_marked_entry(op) or _is_entry_by_default(op) else _CALLEE
    return _by_callees(op) if op.name in _APPLYING else UNKNOWN


def is_pure_opcode(opcode: str) -> bool:
    return _SELF_CONTAINED.get(opcode, UNKNOWN).pure


def is_marked_entry(computation: Operation) -> bool:
    return computation.text.split(maxsplit=1)[:1] == ["ENTRY"]


def _is_entry_by_default(computation: Operation) -> bool:
    return computation.next is None and not any(map(is_marked_entry, computation.module.body))


def _by_callees(op: Operation) -> Meaning:
    """The op's own meaning if all that it calls only computes; else what those instructions do."""
    effects = _CalleeEffects.of(op.module).behind(op)
    if not effects:
        return _APPLYING[op.name]
    if UNKNOWN in effects:
        return UNKNOWN
    writes = any(effect.writes for effect in effects)
    return Meaning(reads=writes, writes=writes, io=any(effect.io for effect in effects))


class _CalleeEffects(Analysis):
    """For each computation, the meanings of the instructions with effects in it and in all that it calls."""

    depends_on = ("inserted", "removed", "inputs", "name")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._effects: dict[Operation, set[Meaning]] = {}

    def update(self, notice: Notice, node: Node) -> None:
        if not isinstance(node, Operation) or (node.name in _SELF_CONTAINED and notice != "name"):
            return
        stale = [node.parent]
        while stale:
            computation = stale.pop()
            if computation in self._effects:
                del self._effects[computation]
                stale += [caller.parent for caller in computation.users]

    def behind(self, caller: Operation) -> set[Meaning]:
        for computation in callees_first(caller, self._effects):
            found: set[Meaning] = set()
            for op in computation.blocks[0]:
                if op.name in _APPLYING:
                    found |= self._cached_behind(op)
                elif op.name not in _SELF_CONTAINED:
                    found.add(_MEANINGS.get(op.name, UNKNOWN))
            self._effects[computation] = found
        return self._cached_behind(caller)

    def _cached_behind(self, caller: Operation) -> set[Meaning]:
        """The cached meanings of an op's callees. A callee that is missing or recursive is unknown."""
        called = (link.owner for link in caller.links if link.kind is not Kind.RESULT)
        return set().union(*(self._effects.get(callee, {UNKNOWN}) for callee in called))  # type: ignore[arg-type]
