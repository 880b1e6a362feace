"""`irstep record` for MindSpore: `recorder` prepares the command, and `hooks` runs inside the user's Python."""
