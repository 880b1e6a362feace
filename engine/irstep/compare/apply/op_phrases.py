"""How the sentence of an observed step refers to ops and values."""

from collections import Counter
from collections.abc import Sequence

from irstep.ir import Operation, Value
from irstep.textutil import counted, joined
from irstep.trace.templates import name_nodes

_MOST_NAMED = 3


def _name_op(op: Operation) -> str:
    """`arith.addi %3`, or for a loop without results, `scf.for over %i`."""
    if op.label != op.name:
        return f"{operator_of(op)} {name_nodes([op])}"
    counter = op.module.format.labels.loop_variable(op)
    return f"{op.name} over {name_nodes([counter])}" if counter and counter.name else op.name


def name_ops(ops: Sequence[Operation]) -> str:
    """A few ops by name, or many by their operators."""
    names = list(map(_name_op, ops[: _MOST_NAMED + 1]))
    if len(set(names)) == len(ops) <= _MOST_NAMED:
        return joined(names)
    return (
        f"{len(ops):,} {operator_of(ops[0])} ops" if all(op.name == ops[0].name for op in ops) else count_operators(ops)
    )


def count_operators(ops: Sequence[Operation]) -> str:
    """`memref.store × 2, arith.addi × 5 and 3 more ops`: effects first, constants last."""
    counts, meanings = Counter(map(operator_of, ops)), {operator_of(op): op for op in ops}

    def rank(name: str) -> tuple[bool, bool, int]:
        meaning = meanings[name].meaning
        return not (meaning.writes or meaning.io), meaning.constant or meaning.terminator, -counts[name]

    shown = sorted(counts, key=rank)[: _MOST_NAMED + (len(counts) == _MOST_NAMED + 1)]
    names = [name if counts[name] == 1 else f"{name} × {counts[name]}" for name in shown]
    rest = len(ops) - sum(counts[name] for name in shown)
    return joined(names + [counted(rest, "more op")] * bool(rest))


def operator_of(op: Operation) -> str:
    """The op's operator, as pictures show it."""
    return op.module.format.labels.operator(op.name)


def name_value(value: Value) -> str:
    """`arith.addi %3`, or only the name of a value that no op makes."""
    return f"{operator_of(value.op)} {name_nodes([value])}" if value.op else name_nodes([value])


def is_or_are(subjects: Sequence[object]) -> str:
    return verb_for(subjects, "are", "is")


def verb_for(subjects: Sequence[object], plural: str, singular: str = "") -> str:
    """The form of a verb that agrees with the number of its subjects."""
    return (singular or f"{plural}s") if len(subjects) == 1 else plural
