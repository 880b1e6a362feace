"""What the window shows, without Qt. Panels observe the `Model`, and change things only through it."""
