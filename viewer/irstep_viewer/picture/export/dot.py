"""Writes a scene as DOT, for those who want to lay it out or restyle it themselves."""

import graphviz

from irstep_viewer.picture.export.svg import printable
from irstep_viewer.picture.figures import stroke_of, tone_of
from irstep_viewer.picture.lettering import clip
from irstep_viewer.picture.scene import Frame, Node, Scene, shows
from irstep_viewer.picture.theme import LIGHT, Theme

_LONGEST_LINE = 300
_MOST_CHIPS = 24


def render_dot(scene: Scene, theme: Theme = LIGHT, title: str = "", subtitle: str = "") -> str:
    font = {"fontname": "Helvetica", "fontcolor": theme.text}
    top = graphviz.Digraph("irstep")
    top.attr(label=_label(title, *subtitle.splitlines()), labelloc="t", bgcolor=theme.background, **font)
    top.attr("node", shape="box", fontsize="11", **font)
    top.attr("edge", fontsize="9", **font)
    frames = scene.visible_frames()
    clusters = {frame.key: _cluster(frame, number, theme) for number, frame in enumerate(frames)}
    for node in scene.visible_nodes():
        home = next((clusters[key] for key in reversed(node.frames) if key in clusters), top)
        home.node(_name(node.key), **_node_attributes(node, scene, theme))
    for frame in reversed(frames):
        (top if frame.parent is None else clusters.get(frame.parent, top)).subgraph(clusters[frame.key])
    for edge in scene.visible_edges():
        colour, width, dash = stroke_of(edge.classes, theme)
        attributes = {"color": colour, "penwidth": f"{width:g}", "style": "dashed" if dash else None}
        attributes |= {"class": " ".join(edge.classes) or None, "label": _label(edge.label) or None}
        top.edge(_name(edge.source), _name(edge.target), **attributes)
    return str(top.source)


def _cluster(frame: Frame, number: int, theme: Theme) -> graphviz.Digraph:
    tone = theme.group if "group" in frame.classes else theme.frame
    cluster = graphviz.Digraph(f"cluster_{number}")
    cluster.attr(label=_label(frame.title), labeljust="l", fontsize="11", fontcolor=tone.text)
    cluster.attr(style="rounded,filled", color=tone.line, fillcolor=tone.fill)
    return cluster


def _node_attributes(node: Node, scene: Scene, theme: Theme) -> dict[str, str | None]:
    tone = tone_of(node.classes, theme)
    chips = [chip for chip in node.chips if chip.kind != "wired" and shows(scene.view, chip.side)][:_MOST_CHIPS]
    above = "  ".join(chip.text for chip in chips if chip.kind not in ("users", "fold"))
    below = "  ".join(chip.text for chip in chips if chip.kind in ("users", "fold"))
    title, subtitle = node.earlier if node.earlier and scene.view == "before" else (node.title, node.subtitle)
    marks = [f"[{mark}]" for mark in (node.hop, node.badge) if mark]
    return {
        "label": _label(above, " ".join([title, *marks]), subtitle, *node.changes, below),
        "tooltip": _label(node.tooltip) or None,
        "class": " ".join(node.classes) or None,
        "style": "rounded,filled,dashed" if "replaced" in node.classes else "rounded,filled",
        "color": tone.line,
        "fillcolor": tone.fill,
    }


def _name(key: int) -> str:
    return f"n{key}".replace("-", "_")


def _label(*lines: str) -> str:
    """Graphviz would read backslashes, entities and a pair of angle brackets as markup."""
    plain = (graphviz.escape(printable(clip(line, _LONGEST_LINE)).replace("&", "&amp;")) for line in lines if line)
    label: str = graphviz.nohtml("\\n".join(plain))
    return label
