"""The overview: a whole model on one screen, as layers that open in place."""
