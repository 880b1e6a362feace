"""The colours of the picture, light and dark, and the signs and dashes that go with them."""

from typing import NamedTuple

from msgspec import Struct

SIGNS = {"replaced": "−", "erased": "−", "created": "+", "changed": "~"}
"""The sign for what a step did to an op. A scene's class for an erased op is `replaced`."""
DASHED = (5.0, 3.0)


def blend(colour: str, other: str, share: float) -> str:
    """A colour with a share of another mixed in."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(first + (second - first) * share) for first, second in channels).hex()


class Tone(NamedTuple):
    """A colour for lines and badges, a pale one to fill with, and one for text on that fill."""

    line: str
    fill: str
    text: str


class Theme(Struct, frozen=True):
    """One set of colours for the picture."""

    name: str
    background: str
    text: str
    muted: str
    on_badge: str
    edge: str
    effect: str
    plain: Tone
    chip: Tone
    far: Tone
    """The colours of chips that replace an edge."""
    frame: Tone
    group: Tone
    matched: Tone
    replaced: Tone
    created: Tone
    changed: Tone
    cycle: Tone
    """The colours of refusals, blamed nodes and problems."""
    selection: Tone
    hit: Tone
    cost: Tone
    """The fill is that of the costliest box in the overview."""


LIGHT = Theme(
    name="light",
    background="#ffffff",
    text="#1c2330",
    muted="#5f6b7e",
    on_badge="#ffffff",
    edge="#8a94a4",
    effect="#7a55c9",
    plain=Tone("#bcc4d0", "#ffffff", "#1c2330"),
    chip=Tone("#c9d1de", "#eceff4", "#434e60"),
    far=Tone("#b4c4e6", "#e4ecfb", "#2f4f92"),
    frame=Tone("#c6cdd8", "#f6f8fa", "#5f6b7e"),
    group=Tone("#3d9aa6", "#ebf7f8", "#176873"),
    matched=Tone("#c48600", "#fff5dc", "#7a5200"),
    replaced=Tone("#d1362f", "#fde9e7", "#a8231d"),
    created=Tone("#12874f", "#e1f5e9", "#0b6a3c"),
    changed=Tone("#2c62d6", "#e7efff", "#1f4cb0"),
    cycle=Tone("#c2257f", "#fdeaf5", "#9b1663"),
    selection=Tone("#1c2330", "#dfe3ea", "#ffffff"),
    hit=Tone("#f2711c", "#ffe3cf", "#8a3a05"),
    cost=Tone("#eda338", "#fbc878", "#1c2330"),
)

DARK = Theme(
    name="dark",
    background="#15181e",
    text="#e6e9ef",
    muted="#9aa5b6",
    on_badge="#12151a",
    edge="#737e90",
    effect="#a98bf0",
    plain=Tone("#485162", "#21262f", "#e6e9ef"),
    chip=Tone("#485162", "#343b48", "#c5cdda"),
    far=Tone("#41568a", "#2a3859", "#b4caf7"),
    frame=Tone("#3a4250", "#1a1e25", "#9aa5b6"),
    group=Tone("#3f9fab", "#15272c", "#7fd3dd"),
    matched=Tone("#e5ad32", "#372d16", "#f3cd78"),
    replaced=Tone("#f2726a", "#3b1f20", "#ffa59f"),
    created=Tone("#45c585", "#153223", "#86e2b2"),
    changed=Tone("#6d9cff", "#1b2947", "#a6c3ff"),
    cycle=Tone("#f272bb", "#3a1c2f", "#ffa6d8"),
    selection=Tone("#f2f4f8", "#3a4250", "#12151a"),
    hit=Tone("#ff9147", "#4a2a14", "#ffc59e"),
    cost=Tone("#d9962f", "#664612", "#e6e9ef"),
)

THEMES = {theme.name: theme for theme in (LIGHT, DARK)}
