"""Turns one module into another through the journal, as a list of small steps."""
