"""A dock that makes its panel when it is first seen, and refreshes it only while it is seen."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import column

if TYPE_CHECKING:
    from irstep_viewer.window.panels.base import Panel

_PAUSE_MS = 200
_STREAM_MS = 100
_VEIL_ALPHA = 190


class _Veil(QWidget):
    """Fades a panel that still shows an earlier step."""

    def paintEvent(self, event: object) -> None:
        colour = self.palette().window().color()
        colour.setAlpha(_VEIL_ALPHA)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colour)


class Dock(QDockWidget):
    def __init__(self, title: str, panel: str, session: Session, window: QMainWindow) -> None:
        """`panel` names the panel's class as `module:Class`, within this package."""
        super().__init__(title, window)
        self.setObjectName(title)
        self._name, self._session, self._window = panel, session, window
        self._panel: Panel | None = None
        self._veil: _Veil | None = None
        self._body = QWidget()
        self._body.setMinimumSize(180, 70)
        self.setWidget(self._body)
        self._no_title = QWidget(self)
        self.setTitleBarWidget(self._no_title)
        self.is_on_screen = False
        self.is_held = False
        """While this is set, the panel is neither made nor refreshed."""
        self._unshown = Topic.ALL
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        self.visibilityChanged.connect(self._on_visibility)
        session.model.observe(Topic.ALL, self._on_change)

    @property
    def panel(self) -> Panel:
        if self._panel is None:
            made: Panel = resolve_name(f"{__package__}.{self._name}")(self._session)
            self._body.setLayout(column(made))
            self._panel = made
        return self._panel

    def show_panel(self, focus: bool = False) -> None:
        self.is_held = False
        self.show()
        self.raise_()
        self._on_visibility(True)
        if self._panel is not None:
            self._panel.set_on_screen(True)
        if focus:
            self.panel.setFocus()

    def _on_visibility(self, seen: bool) -> None:
        if seen != self.is_on_screen:
            self.is_on_screen = seen
            self.refresh()
            if self._panel is not None:
                self._panel.set_on_screen(seen)

    def fit_title(self) -> None:
        """Show a title bar only if the dock has no tab."""
        has_tab = any(not other.isHidden() for other in self._window.tabifiedDockWidgets(self))
        if not self.isHidden() and has_tab != (self.titleBarWidget() is not None):
            self.setTitleBarWidget(self._no_title if has_tab else None)  # type: ignore[arg-type]
            self._no_title.setVisible(has_tab)

    def _on_change(self, changed: Topic) -> None:
        if self._panel is not None:
            if Topic.RUN in changed:
                self._panel.forget()
            if not changed & (self._panel.topics | Topic.RUN):
                return
        self._unshown |= changed
        if not self.is_on_screen or Topic.RUN in changed:  # for a new run, the window first picks the panels to show
            return
        if Topic.TRACE in changed:
            if not self._timer.isActive():
                self._timer.start(_STREAM_MS)
        elif Topic.CURSOR in changed and self._panel and self._panel.is_deferred:
            self._panel.on_deferred()
            self._show_veil()
            self._timer.start(_PAUSE_MS)
        else:
            self.refresh()

    def _show_veil(self) -> None:
        if self._veil is None:
            self._veil = _Veil(self._body)
            self._veil.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._veil.setGeometry(self._body.rect())
        self._veil.show()

    def prepare(self) -> None:
        if self.is_on_screen and self._panel is not None and not self._panel.is_deferred:
            self._panel.prepare()

    def refresh(self) -> None:
        self._timer.stop()
        if self.is_on_screen and not self.is_held and self._unshown and self._session.model.run is not None:
            changed, self._unshown = self._unshown, Topic(0)
            self.panel.refresh(changed)
            if self._veil is not None:
                self._veil.hide()
