"""The docks around the canvas, one file for each."""
