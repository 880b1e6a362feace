"""Runs MLIR for `irstep check --numbers`: StableHLO on jaxlib, and the upstream dialects on mlir-runner."""
