"""What the dynamic sizes of a PIR program come to for one sample, that is, for a batch of 1."""

from collections.abc import Sequence
from math import prod

from irstep.formats.operator_costs import TabledCosts
from irstep.ir import Module, Node, Notice, Operation, Value
from irstep.ir.costs import Shape, parse_shapes
from irstep.ir.inference import Inference

_INPUTS = "data", "feed"
_RESHAPES = {"reshape": 0, "flatten": 0, "reshape_grad": -1, "flatten_grad": -1}
"""The operators that keep the number of elements, with the operand that has as many as the result."""
_ALONG_ONE_AXIS = frozenset({"concat", "split", "split_with_num"})
_MAY_RESIZE = frozenset({"expand", "full", "gather", "slice"})


def bare_operator(op: Operation) -> str:
    return op.name.rpartition(".")[2].rstrip("_")


def arrays_of(op: Operation, value: Value) -> str:
    """The short types of the arrays in an operand or result, with `?` for each dynamic size."""
    short = op.module.format.short_type(value.type) if value.type else "?"
    return "" if short == "none" else short[4:-1] if short.startswith("vec[") else short


def is_batch_input(op: Operation) -> bool:
    """Whether an op is an input of the program whose first size, and no other, is dynamic."""
    is_input = bare_operator(op) in _INPUTS and op.results
    return bool(is_input and (text := arrays_of(op, op.results[0])).count("?") == 1 and "[?" in text)


class BatchSizes(Inference[int | None]):
    """The dynamic size of each op's results for one sample: 1 in an input, 8 once `[?,8,32]` becomes `[?,32]`."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.has_batch = any(is_batch_input(op) for op in module.ops() if not op.operands)

    def update(self, notice: Notice, node: Node) -> None:
        op = node.op if isinstance(node, Value) else node
        is_input = isinstance(op, Operation) and bare_operator(op) in _INPUTS
        may_change_batch = is_input and notice in ("inserted", "removed", "type")
        self.invalidate() if may_change_batch else super().update(notice, node)

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        """The arrays in an operand or result for one sample; None if a size does not follow from the batch."""
        text = arrays_of(op, value)
        if not (self.has_batch and value.op) or any(array.count("?") > 1 for array in text.split("]")):
            return None
        return parse_shapes(text.replace("?", str(size))) if (size := self.fact_of(value.op)) else None

    def fact_of(self, op: Operation) -> int | None:
        sizes, pending, entered = self.facts, [op], set[Operation]()
        while pending:
            top = pending[-1]
            if top in sizes:
                pending.pop()
            elif top not in entered:
                entered.add(top)
                pending += [value.op for value in _dynamic_inputs(top) if value.op and value.op not in entered]
            else:
                sizes[pending.pop()] = self._infer(top)
        return sizes[op]

    def _infer(self, op: Operation) -> int | None:
        if is_batch_input(op):
            return 1
        operator = bare_operator(op)
        given = {self.facts.get(value.op) if value.op else None for value in _dynamic_inputs(op)}
        if operator in _RESHAPES:
            source = op.operands[_RESHAPES[operator]]
            size = self.facts.get(source.op) if source.op else None
            total, known = (size or 0) * _static_elements(op, source), _static_elements(op, op.results[0])
            return total // known if total and known and not total % known else None
        if operator in _ALONG_ONE_AXIS and _static_elements(op, op.operands[0]) == _static_elements(op, op.results[0]):
            return None  # the axis is the dynamic one
        costs = op.module.format.costs
        is_known = operator not in _MAY_RESIZE and isinstance(costs, TabledCosts) and costs.formula(op) is not None
        return given.pop() if is_known and len(given) == 1 else None


def _dynamic_inputs(op: Operation) -> list[Value]:
    """The operands with a dynamic size; for a group, the values that it yields."""
    source = (op.blocks[0].last if op.blocks else None) or op
    return [value for value in source.operands if "?" in arrays_of(source, value)]


def _static_elements(op: Operation, value: Value) -> int:
    """The product of the static sizes of a value's first array; 0 unless just one size is dynamic."""
    first = arrays_of(op, value).partition("]")[0] + "]"
    shapes = parse_shapes(first.replace("?", "1")) if first.count("?") == 1 else None
    return prod(shapes[0].sizes) if shapes else 0
