"""The icon and the examples."""
