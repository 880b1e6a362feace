"""Writes a scene as SVG. All styling is in attributes, which survive being pasted into any page."""

import re
from collections.abc import Iterable
from functools import lru_cache

from irstep_viewer.picture.export.caption import Caption
from irstep_viewer.picture.export.render import CaptionedScene, captioned
from irstep_viewer.picture.metrics import SMALL, is_measured, width_of
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.shapes import Font, Path, Shape, ShapeGroup, Text
from irstep_viewer.picture.theme import LIGHT, Theme

_NOT_TEXT = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
"""What XML forbids, and the marks that would reorder the text around them."""


def render_svg(scene: Scene, theme: Theme = LIGHT, title: str = "", subtitle: str = "") -> str:
    page = captioned(scene, theme, title, subtitle)
    return document(page, map(group, page.draw_scene()), Caption(title, subtitle))


def document(page: CaptionedScene, groups: Iterable[str], caption: Caption) -> str:
    opening, closing = around_scene(page, caption)
    return "\n".join([opening, *groups, closing])


def around_scene(page: CaptionedScene, caption: Caption) -> tuple[str, str]:
    """The lines of a document before and after the groups of its scene."""
    size = f'width="{page.width}" height="{page.height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {page.width} {page.height}" role="img"'
        f' aria-label="{escape(caption.title)}" font-family="{", ".join(SMALL.families)}" font-size="{SMALL.size:g}">',
        f"<desc>{escape(caption.subtitle)}</desc>",
        f'<rect {size} fill="{page.theme.background}"/>',
        group(page.caption),
        f"<g {translation(*page.origin)}>",
    ]
    return "\n".join(lines), f"</g>\n{group(page.legend)}\n</svg>\n"


def group(shape_group: ShapeGroup) -> str:
    opening = _opening_tag(shape_group.kind, shape_group.classes, shape_group.op)
    title = f"<title>{escape(shape_group.tooltip)}</title>" if shape_group.tooltip else ""
    return f"{opening}{title}{''.join(map(_shape, shape_group.shapes))}</g>"


def translation(x: float, y: float) -> str:
    return f'transform="translate({_number(x)} {_number(y)})"'


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(_NOT_TEXT, "\ufffd", text)


def escape(text: str) -> str:
    """Text for an element or a quoted attribute, of SVG or HTML."""
    return printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


@lru_cache(maxsize=1024)
def _opening_tag(kind: str, classes: tuple[str, ...], op: str) -> str:
    operator = f' data-op="{escape(op)}"' if kind == "node" else ""
    return f'<g class="{" ".join((kind, *classes))}"{operator}>'


def _shape(shape: Shape) -> str:
    if isinstance(shape, Text):
        text, font = shape.text, shape.font
        style = _font_attributes(font, shape.fill, shape.anchor, shape.struck) + ("" if font.mono else _fit(text, font))
        return f'<text x="{_number(shape.x)}" y="{_number(shape.y)}"{style}>{escape(text)}</text>'
    paint = _paint(shape.fill, shape.stroke, shape.stroke_width, shape.dash)
    if isinstance(shape, Path):
        start, *rest = [f"{_number(x)} {_number(y)}" for x, y in shape.points]
        return f'<path d="M{start}{"C" if rest else ""}{" ".join(rest)}"{paint}/>'
    size = _size(shape.width, shape.height, shape.radius)
    return f'<rect x="{_number(shape.x)}" y="{_number(shape.y)}"{size}{paint}/>'


@lru_cache(maxsize=1024)
def _size(width: float, height: float, radius: float) -> str:
    return f' width="{_number(width)}" height="{_number(height)}" rx="{_number(radius)}"'


@lru_cache(maxsize=256)
def _paint(fill: str | None, stroke: str | None, width: float, dash: tuple[float, ...]) -> str:
    attributes = f' fill="{fill or "none"}"'
    if stroke:
        attributes += f' stroke="{stroke}"' + (f' stroke-width="{width:g}"' if width != 1 else "")
        attributes += f' stroke-dasharray="{" ".join(map(_number, dash))}"' if dash else ""
    return attributes


@lru_cache(maxsize=256)
def _font_attributes(font: Font, fill: str, anchor: str, struck: bool) -> str:
    """The attributes by which a text differs from the document's font."""
    attributes = {
        "font-family": ", ".join(font.families) if font.families != SMALL.families else "",
        "font-size": f"{font.size:g}" if font.size != SMALL.size else "",
        "font-weight": "bold" if font.bold else "",
        "text-anchor": anchor if anchor != "start" else "",
        "text-decoration": "line-through" if struck else "",
        "fill": fill,
    }
    return "".join(f' {name}="{value}"' for name, value in attributes.items() if value)


@lru_cache(maxsize=2048)
def _fit(text: str, font: Font) -> str:
    """Attributes that fix a text's width, since the viewer's font may be wider than the one that was measured."""
    if len(text) < 3 or not is_measured(text):
        return ""
    return f' textLength="{_number(width_of(text, font))}" lengthAdjust="spacingAndGlyphs"'


@lru_cache(maxsize=8192)
def _number(value: float) -> str:
    return f"{value:z.1f}".removesuffix(".0")
