"""The legend, which explains the colours and line styles of a picture."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from irstep.ir.text_constraints import SPARE_PREFIX
from irstep.textutil import counted
from irstep_viewer.picture.draw import ARROWED, polyline, stroke_of, tone_of
from irstep_viewer.picture.metrics import LABEL, width_of
from irstep_viewer.picture.overview.draw import INFERRED_DASH, heat_fill
from irstep_viewer.picture.scene import STATUS_WORDS, Scene
from irstep_viewer.picture.shapes import Path, Rect, Shape, Text
from irstep_viewer.picture.theme import Theme

ROW_HEIGHT = 20
_SAMPLE = 16
_GAP = 14


class LegendEntry(NamedTuple):
    """One sample in the legend, with its label."""

    kind: Literal["node", "edge"]
    name: str
    """The class that it explains; empty for a plain edge."""
    label: str


ENTRIES = (
    LegendEntry("node", "matched", "matched"),
    LegendEntry("node", "replaced", "− replaced"),
    LegendEntry("node", "created", "+ created"),
    LegendEntry("node", "changed", "~ changed"),
    LegendEntry("node", "moved", "moved"),
    LegendEntry("node", "blamed", "! to blame"),
    LegendEntry("node", "problem", "! problem"),
    LegendEntry("node", "group", "fused group"),
    LegendEntry("node", "by-flops", "more FLOPs (estimated)"),
    LegendEntry("node", "by-bytes", "more result bytes"),
    LegendEntry("node", "by-changes", "more changed by this pass"),
    LegendEntry("node", "costs-for", ""),  # its label has the sizes
    LegendEntry("node", "inferred", "inferred from structure"),
    LegendEntry("node", "spare-name", f"%{SPARE_PREFIX}N: the old %N, whose name is reused"),
    LegendEntry("edge", "cycle", "numbered path"),
    LegendEntry("edge", "effect", "effect order"),
    LegendEntry("edge", "order", "runs before"),
    LegendEntry("edge", "control", "control"),
    LegendEntry("edge", "callee", "callee"),
    LegendEntry("edge", "branch", "branch"),
    LegendEntry("edge", "sequence", "then"),
    LegendEntry("edge", "unresolved", "may refer to"),
    LegendEntry("edge", "", "data"),
    LegendEntry("edge", "layer", "data"),
    LegendEntry("edge", "many", "many values"),
)


def entries(*scenes: Scene, known: Iterable[LegendEntry] = ()) -> list[LegendEntry]:
    """The legend entries for the marks in the scenes. They are the same for Before, Both and After."""
    nodes = {item.classes for scene in scenes for items in (scene.nodes, scene.frames) for item in items}
    edges = {edge.classes for scene in scenes for edge in scene.edges}
    used = {("node", name) for classes in nodes for name in classes}
    used |= {("edge", name) for classes in edges for name in classes or [""]}
    labels = {entry[:2]: entry.label for entry in known}
    if ("node", "costs-for") in used:
        sizes = next((node.costs_for for scene in scenes for node in scene.nodes if node.costs_for), "")
        labels["node", "costs-for"] = f"costs for {sizes}"
    used |= labels.keys()
    if ("node", "blamed") in used:  # the two look alike
        used.discard(("node", "problem"))
    return [entry._replace(label=labels.get(entry[:2], entry.label)) for entry in ENTRIES if entry[:2] in used]


def legend_shapes(
    shown: Iterable[LegendEntry], theme: Theme, left: float, top: float, room: float
) -> tuple[list[Shape], float]:
    """The entries in rows no wider than `room`, and their height."""
    shapes: list[Shape] = []
    x, y = left, top + ROW_HEIGHT / 2
    for kind, name, label in shown:
        indent = 0 if name in ("costs-for", "spare-name") else _SAMPLE + 5
        width = indent + width_of(label, LABEL)
        if x > left and x + width > left + room:
            x, y = left, y + ROW_HEIGHT
        if name == "moved":
            shapes.append(Rect(x + _SAMPLE - 4, y - 6, 3, 12, 0, theme.changed.line))
        elif name.startswith("by-"):
            shapes.append(Rect(x, y - 5.5, _SAMPLE, 11, 3, heat_fill(1, [name], theme), theme.plain.line))
        elif name == "inferred":
            shapes.append(Rect(x, y - 5.5, _SAMPLE, 11, 3, theme.plain.fill, theme.edge, 1, INFERRED_DASH))
        elif kind == "node" and indent:
            tone, dash = tone_of([name], theme), (3.0, 2.0) if name == "replaced" else ()
            shapes.append(Rect(x, y - 5.5, _SAMPLE, 11, 3, tone.fill, tone.line, 1.3, dash))
        elif kind == "edge":
            stroke, end = stroke_of([name], theme), x + _SAMPLE
            shapes.append(Path(polyline([(x, y), (end - 3 * (name in ARROWED), y)]), *stroke))
            if name in ARROWED:
                shapes.append(Path(polyline([(end, y), (end - 6, y - 4), (end - 6, y + 4)]), None, fill=stroke.colour))
        shapes.append(Text(x + indent, y + 4, label, LABEL, theme.muted))
        x += width + _GAP
    return shapes, y + ROW_HEIGHT / 2 - top if shapes else 0


def out_of_view_note(places: Mapping[str, Counter[str]]) -> str:
    """Words for the marks beyond the edges of the canvas, such as `Out of view: 3 erased above, 12 new below`."""
    parts = []
    for place, kinds in sorted(places.items()):
        word = STATUS_WORDS.get(next(iter(kinds))) if len(kinds) == 1 else None
        parts.append(f"{kinds.total():,} {word} {place}" if word else f"{counted(kinds.total(), 'mark')} {place}")
    return f"Out of view: {', '.join(parts)}"
