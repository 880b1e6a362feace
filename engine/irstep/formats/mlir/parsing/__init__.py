"""The stages of `reader.py`: finding each op's text without knowing its dialect, and resolving its names."""
