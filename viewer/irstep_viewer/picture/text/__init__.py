"""The text view: the IR before and after a pass, side by side, under a summary of the change."""
