"""The functions that `import irstep` offers."""
