"""Reads the log of `--debug-only=greedy-rewriter,dialect-conversion`, which builds of MLIR with assertions write."""
