"""`irstep record` for PyTorch: `recorder` prepares the command, and `hooks` runs inside the user's Python."""
