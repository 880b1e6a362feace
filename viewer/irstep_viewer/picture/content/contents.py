"""What a fusion, call or dispatch holds: a title made of its ops, and whether it is unfolded in place."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from irstep.ir import Operation
from irstep.ir.labels import Importance
from irstep_viewer.picture.metrics import clip

_MOST_READ = 160
_MOST_UNFOLDED = 120
_MOST_NAMES = 3
_LONGEST_TITLE = 28


def contents_title(op: Operation) -> str:
    """The most important operators in a fusion, call or dispatch, such as `add · mul · tanh`; empty for other ops."""
    if op.module.format.labels.body(op) is None:
        return ""
    inside = list(islice(_ops_run_by(op), _MOST_READ + 1))
    return operators_title(inside, Importance.RESHAPING) if inside else ""


def operators_title(ops: Sequence[Operation], floor: Importance = Importance.NONE) -> str:
    """The most important of some ops' operators. Those below `floor` are never named."""
    ranks = dict(_ranked(inner) for inner in ops)
    least = max(min(max(ranks.values()), Importance.ARITHMETIC), floor)
    names = sorted((name for name, rank in ranks.items() if rank >= least), key=lambda n: -ranks[n])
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
    return users[0] if _ranked(op)[0] in contents_title(users[0]).split(" · ") else None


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
                if inner.regions and _ranked(inner)[1] > Importance.ARITHMETIC:  # the `add` of a reduction says nothing
                    hidden.add(inner)
            elif callee is not inner and callee not in bodies:
                bodies.append(callee)


def _ranked(op: Operation) -> tuple[str, Importance]:
    """An op's operator without its dialect, and its importance."""
    labels = op.module.format.labels
    return labels.bare_operator(op.name).rpartition(".")[2], labels.importance(op.name)
