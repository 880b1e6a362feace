"""Lays out a complete picture in one go, and adds its caption and legend, for exports."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from math import ceil
from textwrap import wrap

from msgspec import Struct

from irstep.ir import Module, Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, side_of, visible_ops
from irstep_viewer.picture.draw import draw_scene
from irstep_viewer.picture.incremental import run_to_end
from irstep_viewer.picture.layout.columns import announce, columns
from irstep_viewer.picture.layout.job import LayoutJob, PendingLayout
from irstep_viewer.picture.layout.process import start_layout
from irstep_viewer.picture.layout.repeats import form_of, placed_like
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.layout.seams import Band, as_band, stacked
from irstep_viewer.picture.legend import LegendEntry, entries, legend_shapes
from irstep_viewer.picture.metrics import HEADING, LABEL, SENTENCE, clip, width_of
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.scene import SIDES, Box, Frame, Scene, Side, bounding_box
from irstep_viewer.picture.shapes import Point, Shape, ShapeGroup, Text
from irstep_viewer.picture.theme import Theme
from irstep_viewer.picture.views import View, ViewContext, ViewKind, ViewRequest

_KEPT_FORMS = 256
_FUNCTION_GAP = 24


def render_scene(
    cursor: Cursor,
    kind: ViewKind = ViewKind.FOCUS,
    *,
    graph: Operation | None = None,
    side: Side = "both",
    overlay: Overlay | None = None,
    folding: Folding | None = None,
) -> Scene:
    """The complete picture at the cursor. Without a `graph`, a view of one function shows all of them, stacked."""
    return scene_of(views_at(cursor, kind, graph, side, overlay, folding), side)


def views_at(
    cursor: Cursor,
    kind: ViewKind,
    graph: Operation | None,
    side: Side,
    overlay: Overlay | None,
    folding: Folding | None,
) -> list[View]:
    """The views that make up the picture at the cursor: one, or one for each function."""
    start_layout()
    context = ViewContext(cursor)
    request = ViewRequest(
        cursor.offset, graph, kind, overlay, folding=folding or Folding(), side=kind.laid_out_side(side)
    )
    view = context.view(request)
    graphs = [] if graph or view.graph is None or kind is ViewKind.OVERVIEW else _graphs(cursor.module, view.marks)
    return [context.view(request._replace(graph=graph), view.marks) for graph in graphs] or [view]


def scene_of(views: Sequence[View], side: Side) -> Scene:
    bands = laid_out_bands((view, number) for view in views for number in range(view.band_count))
    return assembled(views, (islice(bands, view.band_count) for view in views), side)


def assembled(views: Sequence[View], bands: Iterable[Iterable[Band]], side: Side) -> Scene:
    """One scene of the bands of each view. If there are several views, each gets a frame with its function's name."""
    scenes = map(stacked, bands)
    scene = _framed(zip(views, scenes, strict=True)) if len(views) > 1 else next(scenes)
    scene.move(-scene.box.left, -scene.box.top)
    return scene.on_side(side)


def render_all_sides(cursor: Cursor, kind: ViewKind, graph: Operation | None = None) -> Scene:
    """The scene for Both, with the layouts of Before and After if the kind of view has its own for them."""
    scene = render_scene(cursor, kind, graph=graph)
    for side in SIDES if cursor.step else ():
        if kind.laid_out_side(side) != "both":
            other = scene.other_layouts[side] = render_scene(cursor, kind, graph=graph, side=side)
            other.move(scene.box.centre[0] - other.box.centre[0], 0)
    scene.box = bounding_box([scene.box, *(other.box for other in scene.other_layouts.values())])
    return scene


def _graphs(module: Module, marks: Marks) -> list[Operation]:
    """The functions on both sides of the step, after the root if it holds ops of its own."""
    gone = [op for op in marks.marked if not op.alive and op.regions and op.meaning.function]
    graphs = [*module.functions(), *gone]
    listed = set(graphs)
    has_own = module.root not in listed and any(
        not op.regions and listed.isdisjoint(op.ancestors()) for op in visible_ops(module.root, Folding())
    )
    return [module.root] * has_own + graphs


def laid_out_bands(wanted: Iterable[tuple[View, int]], reuse: bool = False) -> Iterator[Band]:
    """Lay out bands, each given by its view and its number. Graphviz places one band while the next is built.

    With `reuse`, bands of the same form share one layout, so the caller must not move their scenes.
    """

    def plan(built: ViewGraph | PendingLayout | Scene) -> tuple[PendingLayout | None, Callable[[], Scene]]:
        """The job for Graphviz, if there is one, and the function that gives the scene."""
        if isinstance(built, Scene):
            return None, built.copy
        form = form_of(built) if reuse and isinstance(built, ViewGraph) else None
        if isinstance(built, ViewGraph) and (earlier := by_form.get(form)):
            return None, lambda: placed_like(built, earlier())
        job = LayoutJob(built) if isinstance(built, ViewGraph) else built
        finish = cache(lambda: job.scene(columns(job.grid)))
        if form is not None:
            by_form.keep(form, finish)
        return job, finish

    by_form: Recent[Hashable, Callable[[], Scene]] = Recent(_KEPT_FORMS)
    finish_last = None
    for view, number in wanted:
        job, finish = plan(run_to_end(view.build(number)))
        last, finish_last = finish_last and finish_last(), finish
        if job is not None:
            announce(job.grid)
        if last is not None:
            yield as_band(last)
    if finish_last is not None:
        yield as_band(finish_last())


def _framed(functions: Iterable[tuple[View, Scene]]) -> Scene:
    whole, y = Scene(), float(_FUNCTION_GAP // 2)
    for view, scene in functions:
        function = view.graph
        assert function is not None
        title, status = clip(function.label, 80), view.marks.status.get(function, "changed")
        width = max(scene.width, width_of(title, LABEL) + 20)
        box = Box(-width / 2, y, width / 2, y + scene.height + 14)
        classes = ("function",) if status == "changed" else ("function", status)
        whole.add(
            Scene(frames=[Frame(-1, title, classes, side_of(status), (function.id,), box=box)], box=box.expanded(12))
        )
        scene.move(-scene.box.centre[0], y + 14 - scene.box.top)
        whole.add(scene)
        y = box.bottom + _FUNCTION_GAP
    return whole


_MARGIN = 20
_LEAST_WIDTH = 560
_LONGEST_CAPTION = 600


class CaptionedScene(Struct, frozen=True):
    """A scene with its caption and legend. Paint the background, these two, and then the scene moved by `origin`."""

    scene: Scene
    theme: Theme
    width: int
    height: int
    origin: Point
    caption: ShapeGroup
    legend: ShapeGroup

    def draw_scene(self) -> Iterator[ShapeGroup]:
        return draw_scene(self.scene, self.theme)


def captioned(
    scene: Scene, theme: Theme, title: str = "", subtitle: str = "", known: Iterable[LegendEntry] = ()
) -> CaptionedScene:
    """The scene on its page. The legend also gets the `known` entries."""
    room = max(scene.width, _LEAST_WIDTH)
    caption: list[Shape] = []
    y = float(_MARGIN)
    for text, font, colour in ((title, HEADING, theme.text), (subtitle, SENTENCE, theme.muted)):
        for line in wrap(clip(text, _LONGEST_CAPTION), int(room / (0.56 * font.size))):
            caption.append(Text(_MARGIN, y + font.size - 2, line, font, colour))
            y += font.size + 6
    origin = round(_MARGIN + (room - scene.width) / 2 - scene.box.left), round(y - scene.box.top)
    legend, height = legend_shapes(entries(scene, known=known), theme, _MARGIN, y + scene.height + 4, room)
    size = ceil(room + 2 * _MARGIN), ceil(y + scene.height + height + _MARGIN)
    return CaptionedScene(
        scene, theme, *size, origin, ShapeGroup("caption", (), caption), ShapeGroup("legend", (), legend)
    )
