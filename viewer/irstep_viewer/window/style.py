"""The window's colours, fonts and style sheet, which go with the picture's theme."""

from functools import cache
from string import Template

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from irstep_assets import STYLE_SHEET
from irstep_viewer.picture.metrics import SMALL, TITLE
from irstep_viewer.picture.theme import LIGHT, Theme

WINDOW_SIZE = QSize(1440, 900)

_CHROME = {
    "light": {
        "panel": "#f5f6f8",
        "border": "#dde1e7",
        "button": "#ffffff",
        "button_border": "#ccd2db",
        "hover": "#e8ebf0",
        "selection": "#dce6fb",
        "primary": "#2c5fd0",
        "disabled": "#a8b0bd",
    },
    "dark": {
        "panel": "#1c2028",
        "border": "#2e3440",
        "button": "#272c36",
        "button_border": "#414958",
        "hover": "#2e3542",
        "selection": "#263a63",
        "primary": "#3568dc",
        "disabled": "#5f6878",
    },
}
_ROLES = {
    "Window": "panel",
    "WindowText": "text",
    "Base": "canvas",
    "AlternateBase": "panel",
    "Text": "text",
    "Button": "button",
    "ButtonText": "text",
    "Highlight": "primary",
    "HighlightedText": "on_primary",
    "Accent": "primary",
    "Link": "accent",
    "PlaceholderText": "muted",
    "ToolTipBase": "button",
    "ToolTipText": "text",
}

_colors: dict[str, QColor] = {}


def colors() -> dict[str, QColor]:
    """The colours of the current theme, by role."""
    return _colors or _colors_of(LIGHT)


@cache
def fonts() -> dict[str, QFont]:
    def face(size: int, bold: bool = False, mono: bool = False) -> QFont:
        font = QFont()
        font.setFamilies(list((SMALL if mono else TITLE).families))
        font.setStyleHint(QFont.StyleHint.Monospace if mono else QFont.StyleHint.SansSerif)
        font.setPixelSize(size)
        font.setBold(bold)
        return font

    made = {
        "plain": face(13),
        "bold": face(13, bold=True),
        "code": face(12, mono=True),
        "small": face(11),
        "badge": face(11, bold=True),
        "heading": face(11, bold=True),
    }
    made["heading"].setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 0.5)
    return made


def apply(theme: Theme) -> None:
    application, wanted = QApplication.instance(), _colors_of(theme)
    assert isinstance(application, QApplication)
    if wanted == _colors:
        return
    if not _colors:
        application.setFont(fonts()["plain"])
    _colors.update(wanted)
    palette = QPalette(wanted["button"], wanted["panel"])
    for role, name in _ROLES.items():
        palette.setColor(QPalette.ColorRole[role], wanted[name])
    for role in ("WindowText", "Text", "ButtonText"):
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], wanted["disabled"])
    application.setPalette(palette)
    sheet = Template(STYLE_SHEET.read_text(encoding="utf-8"))
    names = {name: color.name() for name, color in wanted.items()}
    application.setStyleSheet(sheet.substitute(names, chevron=STYLE_SHEET.with_name("chevron.svg").as_posix()))


def _colors_of(theme: Theme) -> dict[str, QColor]:
    named = {
        **_CHROME[theme.name],
        "canvas": theme.background,
        "text": theme.text,
        "muted": theme.muted,
        "effect": theme.effect,
        "cost": theme.cost.line,
        "cycle": theme.cycle.line,
        "accent": theme.changed.line,
        "on_primary": "#ffffff",
    }
    tones = {"matched": theme.matched, "created": theme.created, "changed": theme.changed, "erased": theme.replaced}
    for name, tone in tones.items():
        named |= {name: tone.line, f"{name}_fill": tone.fill, f"{name}_text": tone.text}
    return {name: QColor(value) for name, value in named.items()}
