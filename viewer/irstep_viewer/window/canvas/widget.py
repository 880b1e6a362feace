"""The canvas: shows the IR at a cursor, and reports what the user points at. It knows nodes by their ids."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QWidget

from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.scene import Scene, View
from irstep_viewer.picture.theme import Theme


class Canvas(QWidget):
    """Call `display` after each move of the cursor. Setters emit no signals."""

    selected = Signal(list)
    """The user chose nodes: no id, one, or two with Ctrl or Shift. They are ids of ops or of values."""
    menu_requested = Signal(object, QPoint)
    """A node's id or None, and the global position."""
    callee_opened = Signal(int)
    """The id of a function, or of an op with regions, that the user wants to see as the graph."""
    chip_followed = Signal(int, int)
    """The ids of a chip's node and of its other end. The receiver selects and reveals that, maybe in another graph."""
    painted = Signal()
    """The picture asked for by `display` is on screen and at rest."""

    def display(
        self, cursor: Cursor, graph: Operation | None = None, *, whole: bool = False, view: View = "both"
    ) -> None:
        """Show the step with its neighbours, or the whole `graph`, which is by default the step's or the entry.

        With no step and no overlay, Focus shows the graph too.
        """

    def clear(self) -> None:
        """Let go of the cursor."""

    def set_selection(self, ids: Sequence[int]) -> None: ...

    def set_hits(self, ids: Iterable[int]) -> None:
        """Mark search hits."""

    def set_overlay(self, overlay: Overlay | None) -> None: ...

    def set_theme(self, theme: Theme) -> None: ...

    def set_leaves(self, as_nodes: bool) -> None:
        """Draw parameters and constants as nodes, or as chips."""

    def set_scopes(self, shown: bool) -> None:
        """Draw the model's scopes as boxes, folded at first."""

    def toggle_fold(self, id: int) -> None:
        """Open a folded node, or fold the innermost box around a node."""

    def reveal(self, id: int) -> None:
        """Bring a node into view. Focus moves to its neighbourhood if it lacks the node."""

    def fit(self) -> None: ...

    def zoom(self, factor: float | None) -> None:
        """Zoom by a factor, or with None to 1:1."""

    def exceeds_screen(self, graph: Operation) -> bool:
        """Whether the graph is too large to read at once, so that stepping should start in Focus."""
        return False

    def scene(self) -> Scene:
        """What is shown, for copying: of a large graph, the stretch in view."""
        return Scene()

    def shutdown(self) -> None:
        """Stop all work, and end the layout process."""
