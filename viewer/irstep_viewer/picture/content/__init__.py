"""Chooses a picture's nodes, labels and edges. `layout` then gives them coordinates."""
