"""ONNX models: the binary file, its two text forms, and recordings of the libraries that optimize it."""

from irstep.formats.onnx.format import Onnx

FORMAT = Onnx()
