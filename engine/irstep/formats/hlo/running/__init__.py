"""Runs HLO on jaxlib, for `irstep check --numbers`."""
