"""Renders a scene with its caption and legend to pixels. It needs no display."""

from functools import cache
from math import ceil, sqrt

from PySide6.QtCore import QBuffer, QCoreApplication
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QApplication

from irstep.errors import IrstepError
from irstep_viewer.picture.export.render import captioned
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas.painting import SMOOTH, paint

_LONGEST_SIDE = 32_000
_MOST_PIXELS = 100_000_000
_LEAST_SCALE = 0.25


def render_image(scene: Scene, theme: Theme = LIGHT, title: str = "", subtitle: str = "", scale: float = 2) -> QImage:
    """Paint a scene into an image. The scale is lowered if the image would be too large for image viewers."""
    _application()
    page = captioned(scene, theme, title, subtitle)
    scale = min(scale, _LONGEST_SIDE / max(page.width, page.height), sqrt(_MOST_PIXELS / (page.width * page.height)))
    if scale < _LEAST_SCALE:
        size = f"{page.width:,} × {page.height:,}"
        raise IrstepError(f"a picture of {size} pixels is too large for a PNG; export it as SVG, or export one step")
    image = QImage(ceil(page.width * scale), ceil(page.height * scale), QImage.Format.Format_RGB32)
    image.fill(QColor(theme.background))
    with QPainter(image) as painter:
        painter.setRenderHints(SMOOTH)
        painter.scale(scale, scale)
        paint(painter, page.caption.shapes + page.legend.shapes)
        painter.translate(*page.origin)
        for shape_group in page.draw_scene():
            paint(painter, shape_group.shapes)
    return image


def render_png(scene: Scene, theme: Theme = LIGHT, title: str = "", subtitle: str = "", scale: float = 2) -> bytes:
    buffer = QBuffer()
    render_image(scene, theme, title, subtitle, scale).save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


@cache
def _application() -> QCoreApplication:
    """The Qt application, which fonts need. Without one, an offscreen one is created."""
    return QApplication.instance() or QApplication(["irstep", "-platform", "offscreen"])
