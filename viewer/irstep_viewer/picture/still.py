"""Draws a whole picture at once, for exports."""

from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.scene import Scene, View


def draw(
    cursor: Cursor, *, whole: bool, graph: Operation | None = None, view: View = "both", overlay: Overlay | None = None
) -> Scene:
    """The step at the cursor with its neighbours; or, if `whole` or there is no step, a graph with the step in place.

    Without a `graph`, that is every function of the module, stacked.
    """
    return Scene(view=view)
