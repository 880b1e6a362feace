"""Draws one row."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen, QPixmap, QTextLayout, QTextOption

from irstep_viewer.picture.recent import Recent
from irstep_viewer.window import style
from irstep_viewer.window.widgets.row import Row, Tone

_MARGIN = 12
_INDENT = 11
_ARROW = 14
_GAP = 6
_HEADING_SPACE = 10
_LONGEST_TEXT = 600
_KEPT_LAYOUTS = 500
_KEPT_PIXMAPS = 150
_WORD_END = re.compile(r"[-_/.:]+|(?<=[a-z])(?=[A-Z])")
_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextSingleLine


class RowState(NamedTuple):
    is_marked: bool
    is_hovered: bool
    is_focused: bool


class RowPainter:
    def __init__(self, wrap: bool) -> None:
        self._wrap = wrap
        self._fonts = style.fonts()
        self._metrics = {name: QFontMetrics(font) for name, font in self._fonts.items()}
        self._width = lru_cache(_KEPT_LAYOUTS)(lambda font, text: self._metrics[font].horizontalAdvance(text))
        self.row_height = self._metrics["plain"].height() + (7 if wrap else 11)
        self._layouts: dict[tuple[str, str, int], QTextLayout] = {}
        self._pixels: Recent[Hashable, QPixmap] = Recent(_KEPT_PIXMAPS)

    def text_left(self, row: Row) -> int:
        left = _MARGIN + row.depth * _INDENT + (_ARROW - 3 if row.is_open is not None else 0)
        return left + self._lead_width(row)

    def height(self, row: Row, width: int) -> int:
        if row.style == "heading":
            return self.row_height + _HEADING_SPACE
        extra_lines = self._layout(row, width).lineCount() - 1
        return self.row_height + extra_lines * self._metrics[row.style].lineSpacing()

    def pixels(self, row: Row, width: int, height: int, ratio: float, ground: int, state: RowState) -> QPixmap:
        """A painted row. It is cached by its looks, since a step mostly moves rows or brings the same ones again."""
        lead = row.badge, row.sign, row.lead_tone, row.depth, row.is_open, row.has_breakpoint
        body = row.text[: _LONGEST_TEXT + 1], row.style, row.tone, row.keeps_end, tuple(row.trailing), tuple(row.terse)
        key = lead, body, state, width, height, ratio, ground
        if (pixels := self._pixels.recall(key)) is None:
            pixels = self._pixels.keep(key, QPixmap(QSize(width, height) * ratio))
            pixels.setDevicePixelRatio(ratio)
            pixels.fill(QColor(ground))
            with QPainter(pixels) as painter:
                self._paint(painter, QRect(0, 0, width, height), row, *state)
        return pixels

    def _paint(self, painter: QPainter, area: QRect, row: Row, marked: bool, hovered: bool, focused: bool) -> None:
        colors = style.colors()
        strong = marked and not self._wrap
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if marked or hovered or focused:
            painter.setPen(QPen(colors["accent"], 1) if focused else Qt.PenStyle.NoPen)
            fill = "primary" if strong else "selection" if marked else "hover" if hovered else None
            painter.setBrush(colors[fill] if fill else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(area).adjusted(3.5, 0.5, -3.5, -0.5), 5, 5)

        def ink(tone: Tone) -> QColor:
            return colors["on_primary" if strong else tone]

        top = area.top() + (_HEADING_SPACE if row.style == "heading" else 0)
        left, right, height = self.text_left(row), area.right() - _MARGIN, self.row_height
        if row.is_open is not None:
            _draw_arrow(
                painter, QPointF(_MARGIN + row.depth * _INDENT + 2, top + height / 2), row.is_open, ink("muted")
            )
        self._draw_lead(painter, QRect(left - self._lead_width(row), top, 0, height), row, ink(row.lead_tone))
        painter.setFont(self._fonts["small"])
        is_crowded = row.terse and self._width(row.style, row.text) > self._room(row, area.width())
        for word, tone in reversed(row.terse if is_crowded else row.trailing):
            right -= self._width("small", word)
            painter.setPen(ink(tone))
            painter.drawText(QRect(right, top, area.width(), height), _LEFT, word)
            right -= _GAP
        painter.setPen(ink(row.tone))
        metrics = self._metrics[row.style]
        if self._wrap and row.style != "heading":
            self._layout(row, area.width()).draw(painter, QPointF(left, top + (height - metrics.height()) // 2))
        else:
            text = row.text.upper() if row.style == "heading" else row.text[:_LONGEST_TEXT]
            painter.setFont(self._fonts[row.style])
            if row.keeps_end:
                shown = _with_end(text, metrics, right - left)
            else:
                shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, right - left)
            painter.drawText(QRect(left, top, area.width(), height), _LEFT, shown)

    def _lead_width(self, row: Row) -> int:
        width = 13 if row.has_breakpoint else 0
        if row.badge:
            return width + self._width("badge", row.badge) + 12 + _GAP
        return width + (max(self._width("plain", row.sign), 9) + _GAP if row.sign else 0)

    def _draw_lead(self, painter: QPainter, at: QRect, row: Row, color: QColor) -> None:
        colors, left, middle = style.colors(), at.left(), at.top() + at.height() / 2
        if row.has_breakpoint:
            painter.setPen(QPen(colors["panel"], 1))
            painter.setBrush(colors["erased"])
            painter.drawEllipse(QPointF(left + 4.5, middle), 5, 5)
            left += 13
        if row.badge:
            metrics = self._metrics["badge"]
            height = metrics.height() + 3
            pill = QRectF(left, round(middle - height / 2), metrics.horizontalAdvance(row.badge) + 12, height)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colors["button_border"] if row.lead_tone == "muted" else colors[row.lead_tone])
            painter.drawRoundedRect(pill, height / 2, height / 2)
            painter.setPen(colors["text" if row.lead_tone == "muted" else "canvas"])
            painter.setFont(self._fonts["badge"])
            painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, row.badge)
        elif row.sign:
            painter.setPen(color)
            painter.setFont(self._fonts["plain"])
            painter.drawText(QRect(left, at.top(), 200, at.height()), _LEFT, row.sign)

    def _room(self, row: Row, width: int) -> int:
        trailing = sum(self._width("small", word) + _GAP for word, _ in row.trailing)
        return max(width - self.text_left(row) - _MARGIN - trailing, 40)

    def _layout(self, row: Row, width: int) -> QTextLayout:
        room = self._room(row, width)
        key = (row.text, row.style, room)
        if key not in self._layouts:
            if len(self._layouts) > _KEPT_LAYOUTS:
                self._layouts.clear()
            text = row.text if len(row.text) <= _LONGEST_TEXT else row.text[:_LONGEST_TEXT] + "…"
            layout = self._layouts[key] = QTextLayout(text.replace("\n", "\u2028"), self._fonts[row.style])
            option = QTextOption()
            option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
            layout.setTextOption(option)
            layout.setCacheEnabled(True)
            layout.beginLayout()
            while (line := layout.createLine()).isValid():
                line.setLineWidth(room)
                line.setPosition(QPointF(0, line.lineNumber() * self._metrics[row.style].lineSpacing()))
            layout.endLayout()
        return self._layouts[key]


def _with_end(text: str, metrics: QFontMetrics, room: int) -> str:
    """Shorten a name by its first words, such as `iree-flow-`, and then in its middle."""
    name = text.partition(" ")[0]
    starts = [found.end() for found in _WORD_END.finditer(name)][:-1]
    forms = [text, *(f"…{text[start:]}" for start in starts)]
    fitting = next((form for form in forms if metrics.horizontalAdvance(form) <= room), forms[-1])
    return metrics.elidedText(fitting, Qt.TextElideMode.ElideMiddle, room)


def _draw_arrow(painter: QPainter, center: QPointF, is_open: bool, color: QColor) -> None:
    corners = [(-3.5, -1.5), (0, 2), (3.5, -1.5)] if is_open else [(-1.5, -3.5), (2, 0), (-1.5, 3.5)]
    painter.setPen(QPen(color, 1.5, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
    painter.drawPolyline([center + QPointF(x, y) for x, y in corners])
