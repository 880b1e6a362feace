"""Writes a scene as DOT, for those who want to lay it out or restyle it themselves."""

from bisect import bisect
from collections.abc import Sequence
from textwrap import wrap

import graphviz

from irstep_viewer.picture.draw import stroke_of, tone_of
from irstep_viewer.picture.export.svg import printable
from irstep_viewer.picture.metrics import clip
from irstep_viewer.picture.scene import Frame, Scene, SceneNode, shows
from irstep_viewer.picture.theme import LIGHT, Theme

_LONGEST_LINE = 300
_CAPTION_WIDTH = 90
_MOST_CHIPS = 24
_STACKED_FUNCTION = -1
"""The key of the frames that `render_scene` puts around functions."""


def render_dot(scene: Scene, theme: Theme = LIGHT, title: str = "", subtitle: str = "") -> str:
    font = {"fontname": "Helvetica", "fontcolor": theme.text}
    top = graphviz.Digraph("irstep")
    top.attr(label=_label(title, *wrap(subtitle, _CAPTION_WIDTH)), labelloc="t", bgcolor=theme.background, **font)
    top.attr("node", shape="box", fontsize="11", **font)
    top.attr("edge", fontsize="9", **font)
    frames = scene.visible_frames()
    stacked = [frame for frame in frames if frame.key == _STACKED_FUNCTION]
    tops = [frame.box.top for frame in stacked]
    functions = [top, *(_cluster(frame, f"f{number}", theme) for number, frame in enumerate(stacked))]

    def name(key: int, y: float) -> str:
        """A node's name in the DOT file. It includes the function, because keys are unique only within one."""
        return f"n{bisect(tops, y)}_{key}".replace("-", "m")

    def home(keys: Sequence[int | None], y: float) -> graphviz.Digraph:
        around = (clusters.get(name(key, y)) for key in reversed(keys) if key is not None)
        return next((cluster for cluster in around if cluster is not None), functions[bisect(tops, y)])

    inner = {name(frame.key, frame.box.top): frame for frame in frames if frame.key != _STACKED_FUNCTION}
    clusters = {key: _cluster(frame, key, theme) for key, frame in inner.items()}
    for node in scene.visible_nodes():
        home(node.frames, node.y).node(name(node.key, node.y), **_node_attributes(node, scene, theme))
    for key, frame in reversed(inner.items()):
        home([frame.parent], frame.box.top).subgraph(clusters[key])
    for function in functions[1:]:
        top.subgraph(function)
    for edge in scene.visible_edges():
        colour, width, dash = stroke_of(edge.classes, theme)
        attributes = {"color": colour, "penwidth": f"{width:g}", "style": "dashed" if dash else None}
        attributes |= {"class": " ".join(edge.classes) or None, "label": _label(edge.label) or None}
        y, ends = edge.points[0][1], []
        for end, clipping in ((edge.source, "ltail"), (edge.target, "lhead")):
            if "layer" in edge.classes and end < 0:  # DOT joins a cluster through one of its nodes
                top.graph_attr["compound"], attributes[clipping] = "true", f"cluster_{name(~end, y)}"
                end = next(node.key for node in scene.visible_nodes() if ~end in node.frames)
            ends.append(name(end, y))
        top.edge(*ends, **attributes)
    return str(top.source)


def _cluster(frame: Frame, name: str, theme: Theme) -> graphviz.Digraph:
    tone = theme.group if "group" in frame.classes else theme.frame
    cluster = graphviz.Digraph(f"cluster_{name}")
    cluster.attr(label=_label(frame.title), labeljust="l", fontsize="11", fontcolor=tone.text)
    cluster.attr(style="rounded,filled", color=tone.line, fillcolor=tone.fill)
    return cluster


def _node_attributes(node: SceneNode, scene: Scene, theme: Theme) -> dict[str, str | None]:
    tone = tone_of(node.classes, theme)
    chips = [chip for chip in node.chips if chip.kind != "dot" and shows(scene.side, chip.side)][:_MOST_CHIPS]
    above = "  ".join(chip.text for chip in chips if chip.kind not in ("users", "fold"))
    below = "  ".join(chip.text for chip in chips if chip.kind in ("users", "fold"))
    title, subtitle = node.earlier if node.earlier and scene.side == "before" else (node.title, node.subtitle)
    marks = [f"[{mark}]" for mark in (node.hop, node.badge) if mark]
    return {
        "label": _label(above, " ".join([title, *marks]), subtitle, *node.changes, below),
        "tooltip": _label(node.tooltip) or None,
        "class": " ".join(node.classes) or None,
        "style": "rounded,filled,dashed" if "replaced" in node.classes else "rounded,filled",
        "color": tone.line,
        "fillcolor": tone.fill,
    }


def _label(*lines: str) -> str:
    """A label from lines of plain text, escaped so that Graphviz reads no markup in it."""
    plain = (graphviz.escape(printable(clip(line, _LONGEST_LINE)).replace("&", "&amp;")) for line in lines if line)
    label: str = graphviz.nohtml("\\n".join(plain))
    return label
