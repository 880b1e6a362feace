"""The sizes of each operator's results, by ONNX's specification.

A rule raises `LookupError` or `ValueError` where it lacks a fact or the node is invalid. The sizes are then unknown.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import Any, TypeAlias

from irstep.formats.onnx.payloads import attribute
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS
from irstep.formats.onnx.shapes.sizes import (
    MOST_ITEMS,
    UNKNOWN,
    Size,
    Sizes,
    Tensor,
    broadcast,
    numbers,
    position,
    quotient,
    total,
    with_size,
)
from irstep.formats.onnx.tensors import ELEMENT_NUMBERS, python_values
from irstep.formats.operator_costs import table
from irstep.ir import Operation

_BOOL, _FLOAT, _INT64 = (ELEMENT_NUMBERS[name] for name in ("bool", "float", "int64"))
_TO_THE_END = 2**63 - 1
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}


class TypedOp:
    """An op with what is known of its operands. An omitted operand is None."""

    def __init__(self, op: Operation, operands: Sequence[Tensor | None]) -> None:
        self.op, self.operands = op, operands

    def __getitem__(self, index: int) -> Tensor:
        return self.operands[index] or UNKNOWN

    def has(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def get(self, name: str, default: Any = None) -> Any:
        """The value of an attribute."""
        held = attribute(self.op, name)
        if held is not None and held.ref_attr_name:
            raise LookupError(name)
        return default if held is None else getattr(held, ATTRIBUTE_KINDS[held.type][1])

    def integers(self, name: str, index: int) -> list[int] | None:
        """A list that older opsets have as an attribute, and newer ones as an operand; None if it is left out."""
        listed = self[index].listed if self.has(index) else self.get(name)
        return None if listed is None else numbers(listed)


Rule: TypeAlias = Callable[[TypedOp], Sizes | list[Sizes]]
"""Gives the sizes of the first result, or a list with those of several."""


def _elementwise(node: TypedOp) -> Sizes:
    shapes = {each.shape for each in node.operands if each is not None} - {()}
    return shapes.pop() if len(shapes) == 1 else broadcast(*shapes)


def _matmul(node: TypedOp) -> Sizes:
    left, right = node[0].shape, node[1].shape
    batch = broadcast(left[:-2], right[:-2]) if right[:-2] else left[:-2]
    return (*batch, *left[-2:-1], *(right[-1:] if len(right) > 1 else ()))


def _gemm(node: TypedOp) -> Sizes:
    (rows, columns), (right_rows, right_columns) = node[0].shape, node[1].shape
    return columns if node.get("transA", 0) else rows, right_rows if node.get("transB", 0) else right_columns


def _windows(node: TypedOp, kernel: Sequence[Size], is_transposed: bool = False) -> Sizes:
    """The spatial sizes after a convolution or pooling."""
    spatial = node[0].shape[2:]
    rank, padding = len(spatial), node.get("auto_pad", b"NOTSET")
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    pads, extra = node.get("pads", [0] * 2 * rank), node.get("output_padding", [0] * rank)

    def size_at(axis: int, width: int) -> Size:
        size, stride, span = spatial[axis], strides[axis], dilations[axis] * (width - 1) + 1
        growth = span - 1 if padding in (b"SAME_UPPER", b"SAME_LOWER") else pads[axis] + pads[rank + axis]
        if not isinstance(size, int):
            return size if stride == 1 and growth == span - 1 and not extra[axis] else None
        if is_transposed:
            return int(stride * (size - 1) + extra[axis] + span - growth) if padding == b"NOTSET" else None
        steps, rest = divmod(size + growth - span, stride)
        return None if rest and node.get("ceil_mode", 0) else int(steps + 1)  # releases differ on the last window

    return tuple(size_at(axis, width) for axis, width in enumerate(numbers(kernel)))


def _conv_transpose(node: TypedOp) -> Sizes:
    kernel = node[1].shape
    spatial = node.get("output_shape") or _windows(node, kernel[2:], is_transposed=True)
    return node[0].shape[0], quotient([kernel[1], node.get("group", 1)]), *spatial[2 - len(kernel) :]


def _reduce(node: TypedOp) -> Sizes:
    sizes = node[0].shape
    axes = [node.get("axis", 0)] if node.op.name.startswith("Arg") else node.integers("axes", 1)
    if not axes and node.get("noop_with_empty_axes", 0):
        return sizes
    reduced = {position(axis, len(sizes)) for axis in axes or range(len(sizes))}
    keeps = node.get("keepdims", 1)
    return tuple(1 if at in reduced else size for at, size in enumerate(sizes) if keeps or at not in reduced)


def _reshape(node: TypedOp) -> Sizes:
    old, copies_zeros = node[0].sizes, not node.get("allowzero", 0)
    sizes = [
        (old[at] if old else None) if size == 0 and copies_zeros else size for at, size in enumerate(node[1].listed)
    ]
    rest = None if old is None or -1 not in sizes else quotient(old, [size for size in sizes if size != -1])
    return tuple(rest if size == -1 else size for size in sizes)


def _flatten(node: TypedOp) -> Sizes:
    sizes, axis = node[0].shape, node.get("axis", 1)
    return quotient(sizes[:axis]), quotient(sizes[axis:])


def _squeeze(node: TypedOp) -> Sizes:
    sizes, axes = node[0].shape, node.integers("axes", 1)
    if not axes:
        return tuple(size for size in numbers(sizes) if size != 1)
    dropped = {position(axis, len(sizes)) for axis in axes}
    return tuple(size for at, size in enumerate(sizes) if at not in dropped)


def _unsqueeze(node: TypedOp) -> Sizes:
    sizes, axes = list(node[0].shape), node.integers("axes", 1) or []
    for at in sorted([position(axis, len(sizes) + len(axes)) for axis in axes]):
        sizes.insert(at, 1)
    return tuple(sizes)


def _concat(node: TypedOp) -> Sizes:
    axis, shapes = node.get("axis", 1), [node[index].shape for index in range(len(node.operands))]
    columns = zip(*shapes, strict=True)
    best = tuple(min(column, key=lambda size: (size is None, isinstance(size, str))) for column in columns)
    return with_size(best, axis, total([shape[axis] for shape in shapes]))


def _split(node: TypedOp) -> list[Sizes]:
    sizes, axis, count = node[0].shape, node.get("axis", 0), len(node.op.results)
    parts = node[1].listed if node.has(1) else node.get("split") or [quotient([sizes[axis]], [count])] * count
    return [with_size(sizes, axis, part) for part in parts]


def _slices(node: TypedOp) -> dict[int, tuple[Size, Size, Size]]:
    """The start, end and step for each axis."""
    starts, ends = (node[at].listed if node.has(at) else node.get(name) for at, name in ((1, "starts"), (2, "ends")))
    steps = node[4].listed if node.has(4) else [1] * len(starts)
    axes = (position(axis, len(node[0].shape)) for axis in node.integers("axes", 3) or range(len(starts)))
    return dict(zip(axes, zip(starts, ends, steps, strict=True), strict=True))


def _sliced(size: Size, bounds: tuple[Size, Size, Size]) -> Size:
    if bounds in ((0, _TO_THE_END, 1), (0, size, 1)):
        return size
    if not isinstance(size, int) or not all(isinstance(each, int) for each in bounds):
        return None
    return len(_indexes(size, bounds))


def _indexes(size: int, bounds: Sequence[Size]) -> range:
    start, end, step = numbers(bounds)
    return range(size)[max(start, -size) : end : step]  # unlike Python, ONNX keeps the first element going backwards


def _slice(node: TypedOp) -> Sizes:
    slices = _slices(node)
    return tuple(_sliced(size, slices[at]) if at in slices else size for at, size in enumerate(node[0].shape))


def _gather(node: TypedOp) -> Sizes:
    sizes = node[0].shape
    at = position(node.get("axis", 0), len(sizes))
    return *sizes[:at], *node[1].shape, *sizes[at + 1 :]


def _gather_nd(node: TypedOp) -> Sizes:
    indices = node[1].shape
    return *indices[:-1], *node[0].shape[node.get("batch_dims", 0) + numbers(indices[-1:])[0] :]


def _pad(node: TypedOp) -> Sizes:
    sizes = list(node[0].shape)
    axes, pads = node.integers("axes", 3) or range(len(sizes)), node.get("pads") or node[1].items
    for at, axis in enumerate(axes):
        sizes[axis] = total([sizes[axis], pads[at], pads[len(axes) + at]]) if pads else None
    return tuple(sizes)


def _range(node: TypedOp) -> Sizes:
    bounds = [(node[index].items or (None,))[0] for index in range(3)]
    if bounds[0] == 0 and bounds[2] == 1 and not isinstance(bounds[1], int):
        return (bounds[1],)
    return (len(range(*numbers(bounds))) if all(isinstance(each, int) for each in bounds) else None,)


def _resize(node: TypedOp) -> Sizes:
    is_plain = node.has(3) and not node.get("axes") and node.get("keep_aspect_ratio_policy", b"stretch") == b"stretch"
    return node[3].listed if is_plain else (None,) * len(node[0].shape)


def _dimensions(node: TypedOp) -> Sizes:
    return node[0].shape[node.get("start", 0) : node.get("end")]


_SIZES: dict[str, Rule] = table(
    {
        "BatchNormalization CastLike Clip CumSum DequantizeLinear Dropout DynamicQuantizeLinear GroupNormalization "
        "Hardmax InstanceNormalization LRN LayerNormalization LogSoftmax LpNormalization MeanVarianceNormalization "
        "PRelu QuantizeLinear RMSNormalization RandomNormalLike RandomUniformLike RotaryEmbedding ScatterElements "
        "ScatterND Softmax Trilu com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu "
        "com.microsoft.QuickGelu com.microsoft.SkipLayerNormalization": lambda node: node[0].shape,
        "MatMul MatMulInteger": _matmul,
        "Gemm com.microsoft.FusedGemm": _gemm,
        "Conv ConvInteger com.microsoft.FusedConv": lambda node: (
            node[0].shape[0],
            node[1].shape[0],
            *_windows(node, node[1].shape[2:]),
        ),
        "ConvTranspose": _conv_transpose,
        "AveragePool LpPool MaxPool": lambda node: (*node[0].shape[:2], *_windows(node, node.get("kernel_shape"))),
        "GlobalAveragePool GlobalLpPool GlobalMaxPool": lambda node: node[0].shape[:2] + (1,) * len(node[0].shape[2:]),
        "Transpose": lambda node: tuple(node[0].shape[at] for at in node.get("perm", range(len(node[0].shape))[::-1])),
        "Expand": lambda node: broadcast(node[0].shape, node[1].listed),
        "Tile": lambda node: tuple(map(quotient, zip(node[0].shape, node[1].listed, strict=True))),
        "ConstantOfShape": lambda node: node[0].listed,
        "GatherElements": lambda node: node[1].shape,
        "NonZero": lambda node: (len(node[0].shape) or None, None),
        "Shape": lambda node: (None if node[0].sizes is None else len(_dimensions(node)),),
        "Size": lambda node: (),
        **{"Concat": _concat, "Flatten": _flatten, "Gather": _gather, "GatherND": _gather_nd, "Pad": _pad},
        **{"Range": _range, "Reshape": _reshape, "Resize": _resize, "Slice": _slice, "Split": _split},
        **{"Squeeze": _squeeze, "Unsqueeze": _unsqueeze},
    }
)
_SIZES_BY_MEANING: dict[str | None, Rule] = {"elementwise": _elementwise, "reduce": _reduce}
_ELEMENTS: dict[str, Callable[[TypedOp], int]] = table(
    {
        "And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Xor": lambda node: _BOOL,
        "ArgMax ArgMin NonZero Shape Size": lambda node: _INT64,
        "ConvInteger MatMulInteger": lambda node: ELEMENT_NUMBERS["int32"],
        "DynamicQuantizeLinear": lambda node: ELEMENT_NUMBERS["uint8"],
        "Cast": lambda node: node.get("to", 0),
        "CastLike RMSNormalization Where": lambda node: node[1].element,
        "DequantizeLinear": lambda node: node.get("output_dtype") or node[1].element,
        "QuantizeLinear": lambda node: (
            node[2].element if node.has(2) else node.get("output_dtype") or ELEMENT_NUMBERS["uint8"]
        ),
        "ConstantOfShape": lambda node: getattr(node.get("value"), "data_type", _FLOAT),
        "RandomNormalLike RandomUniformLike": lambda node: node.get("dtype") or node[0].element,
    }
)
"""The element type of the other operators' results is that of their first operand."""


def _arithmetic(node: TypedOp) -> Sizes:
    def combined(left: Size, right: Size) -> Size:
        if node.op.name == "Div":
            return quotient([left], [right])
        if isinstance(left, int) and isinstance(right, int):
            result: int = _ARITHMETIC[node.op.name](left, right)
            return result if abs(result) <= _TO_THE_END else None
        return quotient([left, right]) if node.op.name == "Mul" else None

    return tuple(starmap(combined, _columns(node)))


def _columns(node: TypedOp) -> Iterator[Sizes]:
    """The items that an elementwise op combines for each of its own."""
    lists = [node[at].items or () for at in range(len(node.operands))]
    length = max(map(len, lists))
    return zip(*(items * length if len(items) == 1 else items for items in lists), strict=True)


def _equal(left: Size, right: Size) -> Size:
    if isinstance(left, int) and isinstance(right, int):
        return int(left == right)
    return None


def _filled(node: TypedOp) -> Sizes:
    (length,) = numbers(node[0].listed)
    return tuple(python_values(node.get("value")) or ()) * min(length, MOST_ITEMS + 1)


_ITEMS: dict[str, Callable[[TypedOp], Sizes | None]] = table(
    {
        "Cast Identity Reshape Squeeze Unsqueeze": lambda node: node[0].items,
        "Add Div Mul Sub": _arithmetic,
        # The TorchScript exporter writes `expand` with these three, to replace each -1 in the shape.
        "ConstantOfShape": _filled,
        "Equal": lambda node: tuple(starmap(_equal, _columns(node))),
        "Where": lambda node: tuple(None if test is None else yes if test else no for test, yes, no in _columns(node)),
        "Concat": lambda node: tuple(item for at in range(len(node.operands)) for item in node[at].listed),
        "Gather": lambda node: tuple(node[0].listed[at] for at in numbers(node[1].items or (None,))),
        "Shape": _dimensions,
        "Slice": lambda node: tuple(node[0].listed[at] for at in _indexes(len(node[0].listed), _slices(node)[0])),
    }
)
_NOT_KNOWN = (LookupError, ValueError, TypeError, ArithmeticError)


def infer(op: Operation, operands: Sequence[Tensor | None]) -> list[Tensor]:
    """What follows from the operands for the op's first results."""
    rule = _SIZES.get(op.name) or _SIZES_BY_MEANING.get(op.meaning.fusible)
    if rule is None:
        return []
    node, element = TypedOp(op, operands), 0
    try:
        element = int(_ELEMENTS[op.name](node)) if op.name in _ELEMENTS else node[0].element
        sizes = rule(node)
    except _NOT_KNOWN:
        return [Tensor(element)]
    if isinstance(sizes, list):
        return [Tensor(element, each) for each in sizes]
    has_items = (element == _INT64 or op.name == "Equal") and len(sizes) < 2
    return [Tensor(element, sizes, _items(node, sizes) if has_items else None)]


def _items(node: TypedOp, sizes: Sizes) -> Sizes | None:
    try:
        items = _ITEMS[node.op.name](node)
    except _NOT_KNOWN:
        return None
    return items if items is not None and len(items) == (sizes or (1,))[0] and len(items) <= MOST_ITEMS else None
