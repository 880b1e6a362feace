"""Takes a model that is a Python object. irstep imports neither onnx nor onnx_ir for this."""

import sys
from contextlib import suppress
from typing import Any

_MOST_LOADED_BYTES = 2**30


def encoded_model(model: Any) -> bytes | None:
    """The file for an `onnx.ModelProto`, an `onnx_ir.Model` or the result of `torch.onnx.export`; else None."""
    if getattr(getattr(model, "DESCRIPTOR", None), "full_name", None) == "onnx.ModelProto":
        return bytes(model.SerializeToString())
    library = sys.modules.get("onnx_ir")
    model = model.model if type(model).__name__ == "ONNXProgram" else model
    if library is None or not isinstance(model, library.Model):
        return None
    tensors = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    if 0 < sum(each.nbytes for each in tensors if isinstance(each, library.ExternalTensor)) <= _MOST_LOADED_BYTES:
        with suppress(OSError, ValueError):  # the model then opens with a warning that its data is missing
            model = library.external_data.load_to_model(model.clone())
    return bytes(library.serde.serialize_model(model).SerializeToString())
