"""Runs models on onnxruntime, for `irstep check --numbers`."""
