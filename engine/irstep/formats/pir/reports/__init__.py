"""Paddle's declarative (DRR) patterns by name, from its verbose log."""
