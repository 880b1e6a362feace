"""`irstep record` for Paddle: `recorder` prepares the command, and `hooks` runs inside the user's Python."""
