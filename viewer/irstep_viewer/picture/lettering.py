"""The fonts of the picture, and the room that text takes, from its characters alone."""

from functools import lru_cache
from unicodedata import east_asian_width

from irstep.textutil import shortened
from irstep_viewer.picture.shapes import Font

TITLE = Font(13, bold=True)
SMALL = Font(10, mono=True)
DIALECT = Font(11)
BADGE = Font(10, bold=True)
LABEL = Font(11)
HEADING = Font(16, bold=True)
SENTENCE = Font(13)

_MONO_EMS = 0.605
_REGULAR_TO_BOLD = 0.93
_EMS = {
    character: ems
    for characters, ems in (
        (" ijlI.,'|/·", 0.28),
        ("ft:;!()[]-›", 0.34),
        ("r*{}▾", 0.39),
        ("acekszvxyJ0123456789_#$", 0.56),
        ("bdghnopquFLTZ+−~=<>×?^", 0.61),
        ("ABCDEHKNPRSUVXY&", 0.72),
        ("wGOQ", 0.78),
        ("mM%", 0.89),
        ("W@…→", 1),
    )
    for character in characters
}


@lru_cache(maxsize=8192)
def width_of(text: str, font: Font) -> float:
    if not font.mono:
        return font.size * sum(_EMS.get(character, 1) for character in text) * (1 if font.bold else _REGULAR_TO_BOLD)
    wide = 0 if text.isascii() else sum(east_asian_width(character) in "WF" for character in text)
    return font.size * _MONO_EMS * (len(text) + wide)


def is_measured(text: str) -> bool:
    """Whether `width_of` knows each character, and does not merely leave ample room for it."""
    return _EMS.keys() >= set(text)


def clip(text: str, most: int) -> str:
    """One printable line of at most `most` characters."""
    text = text[: 4 * most]
    if not text.isprintable():
        text = "".join(character if character.isprintable() else "\ufffd" for character in " ".join(text.split()))
    return shortened(text, most)


def clip_middle(text: str, most: int) -> str:
    """For names, which tend to differ at their ends."""
    if len(text) > most:
        text = text[: most // 3] + "…" + text[most // 3 + 1 - most :]
    return clip(text, most)


def clip_to(text: str, font: Font, room: float) -> str:
    most = len(text)
    while most > 1 and width_of(clip(text, most), font) > room:
        most -= 1
    return clip(text, max(most, 1))
