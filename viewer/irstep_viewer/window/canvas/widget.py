"""The canvas: shows the IR at a cursor, and reports what the user points at. It knows nodes by their ids."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QHelpEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QMenu, QToolTip, QWidget

from irstep.ir import Operation, Value
from irstep.trace import Cursor
from irstep_viewer.picture.band_stack import Hit
from irstep_viewer.picture.content.nesting import DEEPEST, Folding, enclosing_blocks
from irstep_viewer.picture.draw import Detail
from irstep_viewer.picture.highlights import Highlights
from irstep_viewer.picture.layout.process import PROCESS
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.overview.choices import LayerChoices, LayerFold
from irstep_viewer.picture.scene import Box, Chip, Scene, SceneNode, Side, shows
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas.camera import room_on
from irstep_viewer.window.canvas.hover import (
    ADDING,
    callee_of,
    highlights_for,
    node_tooltip,
    preview,
    tooltip,
    with_added,
)
from irstep_viewer.window.canvas.scene_widget import SceneWidget
from irstep_viewer.window.canvas.viewport import ScrollTarget

_PAGE = 0.85


class Canvas(SceneWidget):
    """The interactive picture. Call `display` after each move of the cursor. Setters emit no signals."""

    selected = Signal(list)
    """The user chose nodes: no id, one, or two with Ctrl or Shift. They are ids of ops or of values."""
    menu_requested = Signal(object, QPoint)
    """A node's id or None, and the global position."""
    callee_opened = Signal(int)
    """The id of a function, or of an op with regions, that the user wants to see as the graph."""
    chip_followed = Signal(int, int)
    """The ids of a chip's node and of its other end. The receiver selects and reveals that, maybe in another graph."""
    layer_toggled = Signal(object)
    """The `LayerFold` of a box or frame of the overview that the user wants to open or close."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Graph")
        self._selection: list[int] = []
        self._group: tuple[int, ...] = ()
        self._hits: frozenset[int] = frozenset()
        self._overlay: Overlay | None = None
        self._press_position: QPointF | None = None
        self._is_dragging = False
        self._scheduler.viewport_changed.connect(self._update_highlights)

    def display(
        self,
        cursor: Cursor,
        graph: Operation | None = None,
        *,
        kind: ViewKind = ViewKind.FOCUS,
        side: Side = "both",
        layers: LayerChoices | None = None,
    ) -> None:
        """Show a view of the IR at the cursor. `graph` is by default the step's function, or the entry."""
        scheduler = self._scheduler
        scheduler.attach(cursor)
        if side != self._side:
            self._side = side
            self._repaint()
        old = scheduler.request
        centre = old.centre if (old.offset, old.graph) == (cursor.offset, graph) else None
        self._painted_pending = True
        scheduler.show_request(
            old._replace(
                offset=cursor.offset,
                graph=graph,
                kind=kind,
                overlay=self._overlay,
                centre=centre,
                folding=replace(old.folding, room=room_on(self._screen), layers=layers or LayerChoices()),
                side=kind.laid_out_side(side),
            )
        )
        self.update()

    @property
    def folding(self) -> Folding:
        return self._scheduler.request.folding

    @property
    def graph(self) -> Operation | None:
        """The function that is shown, or the whole file; None in Focus."""
        return self._scheduler.viewport.view.graph if self._scheduler.viewport else None

    def clear(self) -> None:
        """Show nothing, and drop all references to the cursor."""
        self._selection, self._group, self._hits, self._overlay = [], (), frozenset(), None
        self._scheduler.attach(None)

    def set_selection(self, ids: Sequence[int]) -> None:
        self._group = self._group if list(ids) == self._selection else ()
        self._selection = list(ids)
        self._update_highlights()

    def set_hits(self, ids: Iterable[int]) -> None:
        """Mark search hits."""
        self._hits = frozenset(ids)
        self._update_highlights()

    def set_overlay(self, overlay: Overlay | None) -> None:
        self._overlay = overlay
        self._scheduler.show_request(self._scheduler.request._replace(overlay=overlay))

    def set_leaves(self, as_nodes: bool) -> None:
        """Draw parameters and constants as nodes, or as chips."""
        self._refold(replace(self.folding, leaves=as_nodes))

    def toggle_fold(self, id: int) -> None:
        """Open a folded node, or fold the innermost box around a node."""
        for placed in self._scheduler.viewport.stack.bands if self._scheduler.viewport else ():
            scene = placed.band.scene
            if node := next((node for node in scene.nodes if id in node.members), None):
                around = (frame.fold for frame in reversed(scene.frames) if frame.key in node.frames)
                self._toggle(next((fold for fold in (node.fold, *around) if fold is not None), None))
                return

    def reveal(self, id: int) -> None:
        """Bring a node into view. If Focus lacks the node, it is added with its neighbours."""
        scheduler = self._scheduler
        if scheduler.layouts is None or not 0 <= id < len(scheduler.layouts.module.nodes):
            return
        node = scheduler.layouts.module.nodes[id]
        node = node.owner if isinstance(node, Value) and isinstance(node.owner, Operation) else node
        viewport = scheduler.viewport
        nodes = viewport.stack.nodes() if viewport else ()
        is_folded = any("folded" in shown.classes and shown.fold and node.id in shown.members for shown, _ in nodes)
        if viewport and not (scheduler.is_changing or is_folded) and (box := viewport.stack.find(node.id)):
            viewport.reveal(box)
            self._moved()
        elif isinstance(node, Operation | Value):
            is_there = isinstance(node, Value) or node.alive
            scheduler.show_request(
                scheduler.request._replace(centre=node.id) if is_there else scheduler.request, ScrollTarget(node)
            )

    def reveal_next_mark(self) -> None:
        """Scroll to the next marked node that is out of view."""
        if (viewport := self._scheduler.viewport) and (id := viewport.next_mark_out_of_view()) is not None:
            self.reveal(id)

    def finish_layout(self) -> None:
        """Wait for the picture that was asked for last. Until then, `scene` and `graph` are those of the one before."""
        self._scheduler.finish()

    def scene(self) -> Scene:
        """A copy of the scene on screen. Of a large graph, it holds only the visible bands."""
        if (viewport := self._scheduler.viewport) is None:
            return Scene()
        scene = viewport.stack.scene(viewport.area)
        for node in scene.nodes:
            node.tooltip = node_tooltip(node, viewport.view.marks.module)
        return scene.on_side(self._side)

    def box_of(self, id: int) -> Box | None:
        """Where a node is, in the widget's coordinates; None if it is not laid out."""
        viewport = self._scheduler.viewport
        box = viewport.stack.find(id) if viewport else None
        return (
            Box(*viewport.camera.to_screen(*box[:2]), *viewport.camera.to_screen(*box[2:]))
            if viewport and box
            else None
        )

    def shutdown(self) -> None:
        """Stop all work, and end the layout process."""
        self.clear()
        PROCESS.stop()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip and self._scheduler.layouts:
            QToolTip.showText(event.globalPos(), tooltip(self._hit(event.pos()), self._scheduler.layouts.module), self)
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        layouts = self._scheduler.layouts
        if layouts and layouts.cursor.step and self._scheduler.request.kind in (ViewKind.FOCUS, ViewKind.PROGRAM):
            self._refold(replace(self.folding, room=room_on(self._screen)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._press_position, self._is_dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            hit = self._hit(event.position())
            is_link = (
                self._is_on_note(event.position())
                or hit.chip
                or (hit.frame and hit.on_header and hit.frame.fold is not None)
            )
            self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)
            return
        moved = event.position() - self._press_position
        if self._is_dragging or moved.manhattanLength() >= QApplication.startDragDistance() / 2:
            self._press_position, self._is_dragging = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.pan(moved.x(), moved.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = (
            self._press_position is not None and not self._is_dragging and event.button() == Qt.MouseButton.LeftButton
        )
        self._press_position = None
        self.unsetCursor()
        if not is_click:
            return
        node, chip, frame, on_header = self._hit(event.position())
        adding = bool(event.modifiers() & ADDING)
        if self._is_on_note(event.position()):
            self.reveal_next_mark()
        elif node and chip and chip.kind != "leaf" and not adding:
            self._follow(node, chip, event.globalPosition().toPoint())
        elif node:
            id = chip.targets[0] if chip and chip.kind == "leaf" else node.key
            self._select(with_added(self._selection, id) if adding else [id])
        elif frame and on_header and frame.fold is not None:
            self._toggle(frame.fold)
        else:
            members = frame.members if frame else ()
            self._select(list(members[:1]), members if frame and "group" in frame.classes else ())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        hit = self._hit(event.position())
        if hit.node and (hit.chip is None or hit.chip.kind == "leaf"):
            self._open(hit.node)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            self.menu_requested.emit(next(reversed(self._selection), None), event.globalPos())
            return
        node, chip, _, _ = self._hit(event.pos())
        id = chip.targets[0] if chip and chip.kind == "leaf" else node.key if node else None
        if id is not None and id not in self._selection:
            self._select([id])
        self.menu_requested.emit(id, event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, viewport = event.key(), self._scheduler.viewport
        if viewport and key in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.pan(0, self.height() * _PAGE * (1 if key == Qt.Key.Key_PageUp else -1))
        elif viewport and key in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            found = sorted(viewport.stack.nodes(), key=lambda found: (found[1].top, found[1].left))
            nodes = [(node, box) for node, box in found if shows(self._side, node.side)]
            at = next((at for at, (node, _) in enumerate(nodes) if self._selection[-1:] == [node.key]), None)
            if at is None:
                frames = viewport.stack.bands[0].band.scene.frames
                area = next((frame.box for frame in frames if "selected" in frame.classes), viewport.area)
                at = next((at for at, (_, box) in enumerate(nodes) if box.intersects(area)), 0)
            elif key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
                at = max(at + (1 if key == Qt.Key.Key_Down else -1), 0)
            else:
                self._open(nodes[at][0])
                return
            for node, box in nodes[at : at + 1]:
                self._set_camera(viewport.camera.scrolled_to(box.expanded(40), viewport.screen))
                first = self._selection[:1] if event.modifiers() & ADDING else []
                self._select(list(dict.fromkeys([*first, node.key])))
        else:
            super().keyPressEvent(event)

    def _hit(self, at: QPoint | QPointF) -> Hit:
        viewport = self._scheduler.viewport
        if viewport is None or at.y() > viewport.screen.bottom:
            return Hit()
        hit = viewport.stack.hit(*viewport.camera.to_picture(at.x(), at.y()), self._side)
        return hit if viewport.camera.detail is Detail.FULL else hit._replace(chip=None)

    def _is_on_note(self, at: QPointF) -> bool:
        return self._note_box is not None and self._note_box.contains(at.x(), at.y())

    def _select(self, ids: list[int], group: tuple[int, ...] = ()) -> None:
        self._selection, self._group = ids, group
        self._update_highlights()
        self.selected.emit(ids)

    def _follow(self, node: SceneNode, chip: Chip, at: QPoint) -> None:
        if chip.kind == "fold":
            self._open(node)
        elif chip.kind == "callee":
            self.callee_opened.emit(chip.targets[0])
        elif len(chip.targets) == 1:
            self.chip_followed.emit(node.key, chip.targets[0])
        elif (layouts := self._scheduler.layouts) is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for id in chip.targets:
                menu.addAction(
                    preview(layouts.module, id).replace("&", "&&"), partial(self.chip_followed.emit, node.key, id)
                )
            menu.popup(at)

    def _open(self, node: SceneNode) -> None:
        """Unfold a node, or open the graph that it defines or calls."""
        if (viewport := self._scheduler.viewport) is None:
            return
        op, band_index = viewport.view.marks.module.nodes[node.key], viewport.view.band_index
        if isinstance(op, Operation) and node.fold == op.id:
            depth = len(enclosing_blocks(op.block, band_index.graph if band_index else None))
            is_deep = depth >= (band_index.folding.deepest if band_index else DEEPEST)
            if op.meaning.function or is_deep or band_index is None:
                self.callee_opened.emit(op.id)
                return
        if node.fold is not None and isinstance(op, Operation) and not {"gap", "folded"}.isdisjoint(node.classes):
            self._refold(self.folding.toggle(node.fold), ScrollTarget(op))
        elif node.fold is not None:
            self._toggle(node.fold)
        elif "header" in node.classes:
            self.toggle_fold(node.key)
        elif callee := callee_of(op):
            self.callee_opened.emit(callee.id)

    def _toggle(self, fold: Hashable) -> None:
        if isinstance(fold, LayerFold):
            self.layer_toggled.emit(fold)
        elif fold is not None:
            self._refold(self.folding.toggle(fold))

    def _refold(self, folding: Folding, target: ScrollTarget | None = None) -> None:
        self._scheduler.show_request(self._scheduler.request._replace(folding=folding), target)

    def _update_highlights(self) -> None:
        viewport = self._scheduler.viewport
        highlights = (
            highlights_for(self._selection, self._group, viewport.view.marks)
            if viewport and self._selection
            else Highlights()
        )
        self._highlights = highlights._replace(hits=self._hits)
        self._minimap.hits, self._minimap.selected = self._hits, highlights.selected
        self._highlight_shapes.clear()
        self._minimap.update()
        self.update()
