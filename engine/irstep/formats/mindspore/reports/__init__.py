"""MindSpore's substitutions by name: its optimizer's log, redone on the dumps."""
