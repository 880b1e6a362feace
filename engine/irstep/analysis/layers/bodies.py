"""What the regions and callees of an op hold, as far as the division into layers depends on it."""

from itertools import islice

from msgspec import Struct

from irstep.analysis.calls import callees
from irstep.ir import Operation

LARGE_BODY = 60
_MOST_COMPARED = 2_000


class Body(Struct, gc=False):
    """The facts of one op's body. They are plain data, so they outlast changes to the IR."""

    is_large: bool
    has_links: bool
    label: str
    """The name of the callee, if there is just one."""
    outline: tuple[str, ...]
    """The operators of the callees, in order."""
    operators: tuple[str, ...]
    """Those of them that may name a layer."""


class BodyReader:
    """Reads the bodies of ops, and each callee only once. It is valid until the IR changes."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Body] = {}

    def of(self, op: Operation) -> Body:
        key = (op,) if op.regions else (op.name, *op.links)
        if key not in self._known:
            called = callees(op)
            walks = [list(islice(callee.walk(), _MOST_COMPARED)) for callee in called]
            naming = (inner for walk in walks for inner in walk[1:LARGE_BODY] if inner.results and inner.operands)
            self._known[key] = Body(
                has_large_body(op),
                bool(op.links),
                called[0].label if len(called) == 1 else "",
                tuple([inner.name for walk in walks for inner in walk]),
                () if not called or op.meaning.fusible else tuple([inner.name for inner in naming]),
            )
        return self._known[key]


def has_large_body(op: Operation) -> bool:
    """Whether an op's regions or callees hold enough ops to deserve a box of its own."""
    if not (op.links or (op.regions and op.meaning.fusible is None)) or op.module.format.labels.is_fusion(op.name):
        return False
    return any(next(islice(body.walk(), LARGE_BODY, None), None) for body in (op, *callees(op)))
