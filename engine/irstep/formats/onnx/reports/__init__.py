"""Reads the passes that `recording/hooks` writes, and replays onnxscript's rewrites from them."""
