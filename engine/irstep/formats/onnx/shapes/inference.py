"""Follows types through a model, on demand, and keeps them while steps leave them as they are."""

from functools import lru_cache

from irstep.formats.named_sizes import NAME, assumed_sizes, evaluated, parsed, sizes_in_words
from irstep.formats.onnx import schema, spelling, tensors
from irstep.formats.onnx.payloads import main_graph, message
from irstep.formats.onnx.shapes.rules import infer
from irstep.formats.onnx.shapes.sizes import MOST_ITEMS, UNKNOWN, Size, Sizes, Tensor
from irstep.formats.onnx.text.values import parse_type
from irstep.ir import Block, Kind, Module, Node, Notice, Operation, Value
from irstep.ir.constants import elements_of
from irstep.ir.inference import Inference
from irstep.limits import MAX_RANK

_FIRST_OPSET = 7
"""Earlier ones broadcast by other rules."""
_LARGEST_SIZE = 2**63
_NO_NAMES = ("", "?", "None", "-1")
"""Exporters call any unknown size so, whether or not two of them are equal."""


def inferred_type(value: Value) -> str | None:
    """The type of a result that the model does not declare; None if not even its element type follows."""
    op = value.op
    return _type_text(_ShapeInference.of(op.module).tensor(value)[:2]) if op else None


def sizes_used(module: Module) -> str:
    return _WithAssumedSizes.of(module).words


def inferences(module: Module) -> tuple[object, ...]:
    return _ShapeInference.of(module), _WithAssumedSizes.of(module)


def type_for_costs(value: Value, module: Module) -> str | None:
    """All that is declared or inferred of a value's type, with assumed values for the inputs' dynamic sizes."""
    inference: _ShapeInference = _WithAssumedSizes.of(module) if sizes_used(module) else _ShapeInference.of(module)
    return _type_text(inference.tensor(value)[:2])


@lru_cache(maxsize=4096)
def _type_text(tensor: tuple[int, Sizes | None]) -> str | None:
    element, sizes = tensor
    if not element:
        return None
    if sizes is None:
        return f"{tensors.element_of(element).name}[]"
    spelled = (spelling.name(size) if isinstance(size, str) else "?" if size is None else size for size in sizes)
    return spelling.array_type(element, spelled)


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Tensor:
    try:
        type = parse_type(text).tensor_type
    except ValueError:
        return UNKNOWN
    sizes = (dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in type.shape.dim)
    return _plausible(Tensor(type.elem_type, tuple(sizes) if type.HasField("shape") else None))


@lru_cache(maxsize=4096)
def _plausible(tensor: Tensor) -> Tensor:
    """The tensor without any size that no tensor can have."""

    def checked(size: Size) -> Size:
        is_size = (
            0 <= size < _LARGEST_SIZE if isinstance(size, int) else isinstance(size, str) and size not in _NO_NAMES
        )
        return size if is_size else None

    sizes = tensor.sizes
    return tensor._replace(sizes=None if sizes is None or len(sizes) > MAX_RANK else tuple(map(checked, sizes)))


class _ShapeInference(Inference[list[Tensor]]):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        opsets = message(module.root.text).opset_import
        self._has_rules = all(each.version >= _FIRST_OPSET for each in opsets if each.domain in schema.STANDARD_DOMAINS)

    def tensor(self, value: Value) -> Tensor:
        if value.op:
            self.fact_of(value.op)
        return self._known(value)

    def fact_of(self, wanted: Operation) -> list[Tensor]:
        results = self.facts
        pending = [(wanted, False)]
        while pending:
            op, is_ready = pending.pop()
            if is_ready:
                results[op] = self._inferred(op)
            elif op not in results:
                results[op] = []  # which ends a cycle
                pending.append((op, True))
                pending += [(source, False) for value in op.operands if (source := value.op) and source not in results]
        return results[wanted]

    def _known(self, value: Value) -> Tensor:
        if op := value.op:
            found = self.facts[op]
            return found[value.index] if value.index < len(found) else UNKNOWN
        return self._declared(value)

    def _declared(self, value: Value) -> Tensor:
        return _parsed(value.type) if value.type else UNKNOWN

    def _inferred(self, op: Operation) -> list[Tensor]:
        """What is known of each result. A declared type comes before an inferred one."""
        declared = list(map(self._declared, op.results))
        if not op.operands:
            return [_with_items(value, tensor) for value, tensor in zip(op.results, declared, strict=True)]
        if op.links or not self._has_rules:
            return declared
        operands = [None if value.kind is Kind.LITERAL else self._known(value) for value in op.operands]
        for index, tensor in enumerate(infer(op, operands)[: len(declared)]):
            declared[index] = _merged(declared[index], _plausible(tensor))
        return declared


class _WithAssumedSizes(_ShapeInference):
    """The types that follow once each dynamic size of the model's inputs has a usual value."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        inputs = [value for block in main_graph(module).blocks[:1] for value in block.arguments]
        self._inputs = {
            value: tuple(f"{value.name}[{axis}]" if size is None else size for axis, size in enumerate(sizes))
            for value in inputs
            if (sizes := _parsed(value.type or "").sizes)
        }
        """The sizes of each input, with a name for those that have none."""
        self.assumed = assumed_sizes(
            [name for size in sizes for name in _names_in(size)] for sizes in self._inputs.values()
        )
        self.words = sizes_in_words(self.assumed, {})

    def update(self, notice: Notice, node: Node) -> None:
        has_other_inputs = notice == "structure" and isinstance(node, Block)
        self.invalidate() if has_other_inputs else super().update(notice, node)

    def _declared(self, value: Value) -> Tensor:
        element, sizes, _ = tensor = super()._declared(value)
        return Tensor(element, tuple(map(self._number_for, self._inputs.get(value, sizes)))) if sizes else tensor

    def _number_for(self, size: Size) -> Size:
        if not isinstance(size, str):
            return size
        found = evaluated(size, self.assumed)
        return self.assumed.get(size, found[0] if found and not found[1:] else size)


def _names_in(size: Size) -> list[str]:
    """The name of a size, or those in a formula such as `past + 1`. A fixed size has an empty one."""
    if not isinstance(size, str):
        return [""]
    is_formula = any(sign in size for sign in "+*/(") and parsed(size)
    return NAME.findall(size) if is_formula else [size]


def _merged(declared: Tensor, inferred: Tensor) -> Tensor:
    """The declared type, with the inferred numbers for the sizes that it does not fix."""
    if declared.element not in (0, inferred.element):
        return declared
    if declared.sizes is None:
        return inferred
    if inferred.sizes is None or len(inferred.sizes) != len(declared.sizes):
        return declared
    pairs = zip(declared.sizes, inferred.sizes, strict=True)
    sizes = tuple(new if old is None or (isinstance(old, str) and isinstance(new, int)) else old for old, new in pairs)
    return inferred if sizes == inferred.sizes else Tensor(declared.element, sizes)


def _with_items(value: Value, tensor: Tensor) -> Tensor:
    is_list = tensor.sizes is not None and len(tensor.sizes) < 2
    if not (is_list and tensors.element_of(tensor.element).name in ("int64", "int32")):
        return tensor
    constant = value.constant
    items = [None] if constant is None else list(elements_of(constant))
    is_known = len(items) <= MOST_ITEMS and all(type(item) is int for item in items)
    return tensor._replace(items=tuple(items)) if is_known else tensor
