"""MindSpore's substitutions by name: its optimizer's log, replayed on the dumps."""
