"""Loads a model into onnxruntime. It runs in the user's Python, and imports nothing of irstep."""

from typing import Any

import numpy
import onnxruntime


def load(path: str, inputs: "list[str]", outputs: "list[str]") -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its message starts with a status code and irstep's temporary file
        raise ValueError(str(error).rpartition(f"{path} failed:")[2]) from error
    distinct = list(dict.fromkeys(outputs))

    def run(arrays: "list[Any]") -> "list[Any]":
        found = session.run(distinct, {name: arrays[index] for index, name in enumerate(inputs)})
        if not all(isinstance(array, numpy.ndarray) and array.dtype != object for array in found):
            raise ValueError("a result is a sequence, a map or text, which irstep does not compare")
        return [found[distinct.index(name)] for name in outputs]

    return run
