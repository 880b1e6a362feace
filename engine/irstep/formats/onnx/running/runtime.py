"""Runs a model on onnxruntime's CPU provider, with its optimizations switched off."""

import re
from collections.abc import Sequence
from pathlib import Path

from irstep.errors import InputError
from irstep.formats.onnx import binary, tensors
from irstep.formats.onnx.messages import model_message
from irstep.formats.onnx.naming import ModelNames
from irstep.formats.onnx.payloads import outputs_of
from irstep.formats.onnx.text.values import parse_type
from irstep.ir import Module, Operation, Value
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import Arrays, ArrayType, Runtime, parse_array_type

_SCRIPT = Path(__file__).with_name("runtime_script.py")
_KEEP_VALUES = ("Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_NOT_ARRAYS = re.compile(r"Sequence|Optional|String|ZipMap|If|Loop")


class OnnxRuntime(Runtime):
    title = "onnxruntime"

    def array_type(self, module: Module, value: Value) -> ArrayType | None:
        try:
            type = parse_type(value.type or "").tensor_type
        except ValueError:
            return None
        element = parse_array_type(tensors.element_of(type.elem_type).short)
        sizes = (dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in type.shape.dim)
        return element._replace(shape=tuple(sizes)) if element else None

    def uses_as_index(self, op: Operation, value: Value) -> bool:
        """True except for 8-bit integers.

        Most integer inputs are tokens, masks and lengths, which need small values.
        """
        return value.type is None or not value.type.startswith(("int8", "uint8"))

    def index_limit(self, module: Module, argument: Value) -> int | None:
        """The fewest rows of a table that the argument picks from, as with an encoder's token types; 2 for a mask."""
        queue = [argument]
        sizes: list[int | None] = [2] if "mask" in argument.name.lower() else []
        for value in queue:
            for user, index in value.uses:
                if user.name in _KEEP_VALUES and index == 0 and user.results and user.results[0] not in queue:
                    queue.append(user.results[0])
                elif user.name == "Gather" and index == 1 and (table := self.array_type(module, user.operands[0])):
                    sizes += [size for axis, size in enumerate(table.shape) if axis == user.attribute("axis", 0)]
        return min(filter(None, sizes), default=None)

    def can_watch(self, module: Module, value: Value) -> bool:
        is_untyped_array = value.type is None and value.op is not None and not _NOT_ARRAYS.search(value.op.name)
        return bool(ModelNames(module).of(value)) and (is_untyped_array or super().can_watch(module, value))

    def run(self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()) -> list[Arrays]:
        if cause := binary.why_incomplete(module):
            raise NotRunnableError(cause)
        if drawing := next(filter(_draws_random_numbers, module.ops()), None):
            raise NotRunnableError(f"a {drawing.name} node draws random numbers")
        body, names, path = self.entry(module).blocks[0], ModelNames(module), self.folder / "model.onnx"
        try:
            model = model_message(module)
            wanted = [*(name for name, _ in names.returned(body, outputs_of(body))), *map(names.of, watched)]
            declared = {info.name for info in model.graph.output}
            for name in dict.fromkeys(name for name in wanted if name not in declared):
                model.graph.output.add(name=name)
            for file, content in binary.model_files(module, model, path).items():
                with file.open("wb") as stream:
                    stream.writelines(content)
        except InputError as error:
            raise NotRunnableError(error.cause) from error
        inputs = [value.name for value in body.arguments]
        if len(inputs) != len(self.arguments):
            raise NotRunnableError(f"it has {len(inputs)} inputs, and the first IR has {len(self.arguments)}")
        return self.python.run(_SCRIPT, "onnxruntime", input_sets, path=path, inputs=inputs, outputs=wanted)


def _draws_random_numbers(op: Operation) -> bool:
    is_switched_off = op.name == "Dropout" and len(op.operands) > 2 and op.operands[2].constant is False
    return op.meaning.allocates and op.is_used and not op.links and not is_switched_off
