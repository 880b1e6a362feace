"""The IR's own text at two places of a trace, aligned line by line."""
