"""Gets from one picture to the next, and lays out what the view needs, in slices that keep the window alive."""

from __future__ import annotations

from collections.abc import Iterator
from time import perf_counter

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.figures import Detail
from irstep_viewer.picture.scene import Box
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.strip import Strip
from irstep_viewer.window.canvas.shot import Goal, Shot
from irstep_viewer.window.canvas.studio import Studio
from irstep_viewer.window.canvas.subject import FEW_BANDS, Request, Subject

_PATIENCE = 0.008
_SLICE = 0.006
_REST_MS = 8
_SCREENS_AHEAD = 0.75
_PAUSE = 0.12


class Director(QObject):
    """The picture on screen stays there until the next one covers the view."""

    cut = Signal()
    """`shot` is another one."""
    grew = Signal(object)
    """Bands were added in this area of the picture."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.studio: Studio | None = None
        self.request = Request()
        self.shot: Shot | None = None
        self._bounds = Box(0, 0, 640, 480)
        self._coming: Iterator[bool] | None = None
        self._ahead: Iterator[None] = iter(())
        self._cut_at = 0.0
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._work)

    @property
    def is_changing(self) -> bool:
        return self._coming is not None

    @property
    def is_behind(self) -> bool:
        return self.is_changing or (self.shot is not None and self.shot.lacking() is not None)

    def attach(self, cursor: Cursor | None) -> None:
        if self.studio is not None and (cursor is None or not self.studio.serves(cursor)):
            self.studio.close()
            self.studio = self.shot = self._coming = None
            self._ahead = iter(())
            self.request = Request(folding=self.request.folding.reset())
            self.cut.emit()
        if self.studio is None and cursor is not None:
            self.studio = Studio(cursor, self)
            self.studio.ready.connect(self.wake, Qt.ConnectionType.QueuedConnection)

    def ask(self, request: Request, goal: Goal | None = None) -> None:
        unchanged = request == self.request and (self.shot or self._coming) and goal is None
        self.request = request
        if self.studio is not None and not unchanged:
            self._coming = self._prepare(self.studio, request, goal or Goal())
            if self.shot is None:
                self.wake()  # the panels fill for a new input in this turn of the event loop, which is long enough
            else:
                self._work()

    def resize(self, bounds: Box) -> None:
        self._bounds = bounds
        if self.shot is not None:
            self.shot.resize(bounds)
            self.wake()

    def wake(self) -> None:
        """Look again at what there is to do."""
        if not self._timer.isActive():
            self._timer.start(0)

    def _work(self) -> None:
        studio = self.studio
        if studio is None or studio.cursor.offset != self.request.offset:
            return
        if self._coming is not None:
            self._go_on(self._coming)
        elif self.shot is not None:
            self._fill_in(studio, self.shot)

    def _go_on(self, coming: Iterator[bool]) -> None:
        deadline = perf_counter() + _SLICE
        for can_go_on in coming:
            if not can_go_on:
                return
            if perf_counter() > deadline:
                self._timer.start(0)
                return
        self._coming = None
        self._cut_at = perf_counter()
        self._timer.start(_REST_MS)
        self.cut.emit()

    def _fill_in(self, studio: Studio, shot: Shot) -> None:
        """One piece of: the bands in view, then the next steps, then the bands just out of view."""
        if (outline := shot.subject.outline) is not None:
            outline.follow(shot.subject.marks)
            if outline.edition != shot.edition:
                self.ask(self.request, Goal(stay=True))
                return
        number = shot.lacking()
        if number is None:
            for _ in self._ahead:
                self._timer.start(0)
                return
            if perf_counter() < self._cut_at + _PAUSE:  # while a key is held, those bands would be made for nothing
                self._timer.start(_REST_MS)
                return
            number = shot.lacking(_SCREENS_AHEAD)
        if number is not None and (band := studio.band(shot.subject, number)):
            self.grew.emit(shot.strip.add(number, band))
            self._timer.start(1)

    def _prepare(self, studio: Studio, request: Request, goal: Goal) -> Iterator[bool]:
        """Yields True where the event loop may have a turn, and False to wait for a layout."""
        if request.folding.scopes:
            graph = studio.graph_for(request, Marks(studio.cursor, request.overlay))
            yield from (True for _ in studio.scopes.read(graph))
        subject = studio.subject(request)
        yield True
        old = self.shot if self.shot and self.shot.subject.graph is subject.graph else None
        number, origins = _first_band(subject, goal, old.places() if old else {})
        if not studio.has(subject, number):
            studio.abandon()
        while (band := studio.band(subject, number, _PATIENCE)) is None:
            yield False
        shot = Shot(subject, Strip(subject.count, number, band), self._bounds)
        shot.origins, scale = origins, old.camera.scale if old else None
        shot.aim(goal, scale)
        # From afar the view holds many bands, and a jump shows them as they come.
        if origins or subject.count <= FEW_BANDS or shot.camera.detail is Detail.FULL:
            while (missing := shot.lacking()) is not None:
                if band := studio.band(subject, missing, _PATIENCE):
                    shot.strip.add(missing, band)
                yield band is not None
            shot.bounds = self._bounds
            shot.aim(goal, scale)
        is_backward = self.shot is not None and 0 < request.offset < self.shot.subject.request.offset
        self._ahead = studio.prefetch(request, shot.span(), is_backward)
        self.shot = shot


def _first_band(subject: Subject, goal: Goal, places: dict[int, Point]) -> tuple[int, dict[int, Point]]:
    """The band to start from, and the places that nodes should keep: none if the view jumps."""
    outline = subject.outline
    if outline is None:
        return 0, places
    if goal.share is not None:
        return outline.band_at(min(int(goal.share * outline.size), outline.size - 1)), {}
    nodes = (subject.marks.module.nodes[key] for key in places)
    shown = (outline.place_of(node) for node in nodes if isinstance(node, Operation))
    in_view = [outline.band_at(place) for place in shown if place is not None]
    wanted = None if goal.stay else subject.place_of(goal.node) if goal.node else subject.marked_place()
    first = next(iter(in_view), 0) if wanted is None else outline.band_at(wanted)
    return first, places if first in in_view or subject.count <= FEW_BANDS else {}
