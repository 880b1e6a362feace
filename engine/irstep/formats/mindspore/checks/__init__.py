"""Checks that a rewrite keeps the order of MindSpore's side effects."""
