"""Writes new text: for new ops, changed attributes and signatures, and names that clash."""
