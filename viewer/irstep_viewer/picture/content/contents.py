"""What a fusion, call or dispatch holds: a title made of its ops, and whether it is unfolded in place."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from irstep.ir import Operation
from irstep_viewer.picture.metrics import clip

_MOST_READ = 160
_MOST_UNFOLDED = 120
_MOST_NAMES = 3
_LONGEST_TITLE = 28
_WEIGHTS = (
    (r"parameter|(mlir\.)?constant|root|output|.*(return|yield)|.*tuple.*|empty|index|dim|.*subspan|full.*|combine", 0),
    (r"(.*_)?(dot|matmul|matvec|mmt4d|conv(olution|\dd)?|gemm|attention|einsum|custom.call)(_.*)?", 4),
    (r".*(reduce|softmax|sort|scatter|gather|pool|fft).*", 3),
    (r".*(broadcast|bitcast|reshape|_shape|fill|iota|splat|load|store|depend|updatestate).*", 0.5),
    (r".*(convert|cast|copy|transpose|slice|expand|pad|concat).*", 1),
)
"""How much an operator says about the op that holds it, by the first pattern that fits. Arithmetic weighs 2."""
_ARITHMETIC = 2


def contents_title(op: Operation) -> str:
    """The most telling operators in a fusion, call or dispatch, such as `add · mul · tanh`; empty for other ops."""
    if op.module.format.labels.body(op) is None:
        return ""
    inside = list(islice(_ops_run_by(op), _MOST_READ + 1))
    return operators_title(inside, least_weight=0.1) if inside else ""


def operators_title(ops: Sequence[Operation], least_weight: float = 0) -> str:
    """The most telling of some ops' operators. Those that say less than `least_weight` are never named."""
    weights = dict(_weighed(inner) for inner in ops)
    least = max(min(max(weights.values()), _ARITHMETIC), least_weight)
    names = sorted((name for name, weight in weights.items() if weight >= least), key=lambda n: -weights[n])
    shown = names[:_MOST_NAMES]
    while shown[1:] and len(" · ".join(shown)) > _LONGEST_TITLE:
        shown.pop()
    more = " · …" if shown and (shown != names or len(ops) > _MOST_READ) else ""
    return clip(" · ".join(shown), _LONGEST_TITLE) + more


def titled_caller(op: Operation) -> Operation | None:
    """The only fusion or call that runs an op, if the op's operator is in its title."""
    users = op.function.users
    if len(users) != 1 or op.module.format.labels.body(users[0]) is not op.function:
        return None
    return users[0] if _weighed(op)[0] in contents_title(users[0]).split(" · ") else None


def unfoldable_callee(op: Operation) -> Operation | None:
    """The function that an op runs, if it is small enough to be drawn inside the op."""
    callee = op.module.format.labels.body(op)
    if callee is None or callee is op or not callee.alive or callee is op.function:
        return None
    return callee if 1 < sum(1 for _ in islice(callee.walk(), _MOST_UNFOLDED + 1)) <= _MOST_UNFOLDED else None


def callee_fold(op: Operation) -> Hashable:
    """The fold that shows an op's callee in place."""
    return "callee", op.id


def _ops_run_by(op: Operation) -> Iterator[Operation]:
    """The ops in an op's body. A fusion or call among them is replaced by its own ops."""
    body_of = op.module.format.labels.body
    bodies = [body] if (body := body_of(op)) else []
    for body in bodies:
        hidden: set[Operation] = set()
        for inner in islice(body.walk(), 1, None):
            if inner.parent in hidden:
                hidden.add(inner)
            elif (callee := body_of(inner)) is None:
                yield inner
                if inner.regions and _weighed(inner)[1] > _ARITHMETIC:  # the `add` of a reduction says nothing
                    hidden.add(inner)
            elif callee is not inner and callee not in bodies:
                bodies.append(callee)


def _weighed(op: Operation) -> tuple[str, float]:
    """An op's operator without its dialect, and its weight."""
    return _weighed_name(op.module.format.labels.bare_operator(op.name))


@lru_cache(maxsize=1024)
def _weighed_name(name: str) -> tuple[str, float]:
    weight = next((weight for pattern, weight in _WEIGHTS if re.fullmatch(pattern, name.lower())), _ARITHMETIC)
    return name.rpartition(".")[2], weight
