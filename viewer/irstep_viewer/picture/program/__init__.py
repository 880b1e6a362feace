"""The program view: each block is a box of lines in program order, and edges are the jumps between blocks.

`index.py` cuts a function into bands, `boxes.py` nests the lines that `lines.py` words, `flow.py` places the boxes and
their edges, and `draw.py` gives their shapes.
"""
