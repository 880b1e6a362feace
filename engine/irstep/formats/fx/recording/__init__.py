"""Records what PyTorch does to FX graphs. `hooks` writes a log for each graph, and `series` reads it."""
