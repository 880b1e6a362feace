"""Runs FX graphs on PyTorch, for `irstep check --numbers`."""
