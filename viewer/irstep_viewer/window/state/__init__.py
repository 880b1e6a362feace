"""The window's state, without Qt. Panels observe the `Model`, and change the state only through it."""
