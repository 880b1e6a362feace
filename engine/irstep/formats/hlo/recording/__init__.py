"""`irstep record` for XLA: `recorder` prepares the command, and `hooks` runs inside the user's Python."""
