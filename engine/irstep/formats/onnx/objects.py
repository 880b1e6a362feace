"""Takes a model that is a Python object. irstep imports neither onnx nor onnx_ir for this."""

import sys
from typing import Any


def encoded_model(model: Any) -> bytes | None:
    """The file for an `onnx.ModelProto`, an `onnx_ir.Model` or the result of `torch.onnx.export`; else None."""
    if getattr(getattr(model, "DESCRIPTOR", None), "full_name", None) == "onnx.ModelProto":
        return bytes(model.SerializeToString())
    library = sys.modules.get("onnx_ir")
    model = model.model if type(model).__name__ == "ONNXProgram" else model
    if library is None or not isinstance(model, library.Model):
        return None
    return bytes(library.serde.serialize_model(model).SerializeToString())
