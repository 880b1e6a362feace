"""Reads the two text forms of a model: ONNX's own syntax, and the printout of onnx-ir."""
