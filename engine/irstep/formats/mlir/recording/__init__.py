"""`irstep record` for MLIR's tools, IREE and Triton."""
