"""`irstep record` for ONNX's optimizers: `recorder` prepares the command, and `hooks` runs in the user's Python."""
