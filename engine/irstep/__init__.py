"""irstep: a step debugger for compiler IR rewrites."""
