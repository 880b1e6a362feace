"""Questions about an IR or a trace: cycles, undefined variables, checks, the smallest failing input."""
