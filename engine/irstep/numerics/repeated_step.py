"""Makes the edits of a recorded step on a smaller IR, for a pattern that no runtime can apply again."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from irstep.ir import Module, Operation, Rewriter, Value
from irstep.trace import Cursor


class _Op(NamedTuple):
    """An op as it was at one moment. Values are given by their ids in the trace."""

    label: str
    operator: str
    signature: Hashable
    attributes: dict[str, str]
    operands: tuple[int, ...]
    results: tuple[int, ...]
    types: tuple[str | None, ...]

    @classmethod
    def of(cls, op: Operation) -> "_Op":
        format = op.module.format
        operands, results = (tuple(value.id for value in values) for values in (op.operands, op.results))
        types = tuple(value.type for value in op.results)
        return cls(op.label, op.name, format.signature(op), dict(format.attributes(op)), operands, results, types)


class RepeatedStep:
    """A step that replaced plain ops by others. It applies to an IR that still has those ops, by name and unchanged."""

    def __init__(self, cursor: Cursor, number: int) -> None:
        """The cursor ends up just before the step."""
        step, module = cursor.trace.step(number), cursor.module
        cursor.seek(number)
        self._created = [_Op.of(op) for op in _in_order(module, step.change.created)]
        self._replaced = step.replaced
        cursor.seek(number - 1)
        matched = [id for ids in step.matched.values() for id in ids]
        self._matched = [_Op.of(op) for op in _in_order(module, [*matched, *step.change.erased])]

    def apply(self, module: Module) -> bool:
        """Whether the step could be made. If not, the module is of no further use."""
        by_label = {op.label: op for op in module.ops()}
        values: dict[int, Value] = {}
        last = None
        for wanted in self._matched:
            last = by_label.get(wanted.label)
            if last is None or not _bind(wanted, last, values):
                return False
        rewriter = Rewriter(module)
        try:
            for op in self._created:
                operands = [values[id] for id in op.operands]
                made = rewriter.create(op.operator, *operands, types=op.types, attributes=op.attributes, at=last)
                values.update(zip(op.results, made.results, strict=True))
            for old, new in self._replaced:
                rewriter.replace(values[old], values[new])
        except (KeyError, ValueError):  # it needs more than the matched ops' own operands, or a format cannot write it
            return False
        return bool(self._replaced)


def _in_order(module: Module, ids: Sequence[int]) -> list[Operation]:
    wanted = set(ids)
    return [op for op in module.ops() if op.id in wanted]


def _bind(wanted: _Op, op: Operation, values: dict[int, Value]) -> bool:
    """Note the op's values, if it is the wanted one and shares values with the other ops in the same way."""
    found = _Op.of(op)
    if (found.operator, found.signature, len(found.operands)) != (
        wanted.operator,
        wanted.signature,
        len(wanted.operands),
    ):
        return False
    pairs = zip((*wanted.operands, *wanted.results), (*op.operands, *op.results), strict=True)
    return all(values.setdefault(id, value) is value for id, value in pairs)
