"""Reads the logs that `recording/hooks` writes, and replays PyTorch's rewrites and fusions from them."""
