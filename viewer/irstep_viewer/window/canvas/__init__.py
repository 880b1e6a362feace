"""The widget that shows the picture."""

from irstep_viewer.window.canvas.widget import Canvas

__all__ = ["Canvas"]
