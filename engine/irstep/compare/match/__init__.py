"""Pairs the nodes of two modules."""
