"""Gives nodes and edges their places. Graphviz orders and spaces each row, in a process of its own."""
