"""Measures the matcher against real compilers. Run it with scripts/matcher-accuracy."""
