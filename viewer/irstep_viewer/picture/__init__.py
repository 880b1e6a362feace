"""Builds the picture of an IR: its content, layout and shapes. This package does not use Qt."""
