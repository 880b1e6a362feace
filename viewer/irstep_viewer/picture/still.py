"""Draws a whole picture at once, for exports."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from irstep.ir import Module, Operation
from irstep.registry import collector_paused
from irstep.trace import Cursor
from irstep_viewer.picture.content.focus import focus, has_focus
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, side_of, unfolded
from irstep_viewer.picture.content.outline import Outline
from irstep_viewer.picture.layout.columns import columns
from irstep_viewer.picture.layout.draft import Draft
from irstep_viewer.picture.layout.process import start_layout
from irstep_viewer.picture.layout.rows import Sketch
from irstep_viewer.picture.layout.seams import as_band, stacked
from irstep_viewer.picture.lettering import LABEL, clip, width_of
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.scene import Box, Frame, Scene, View
from irstep_viewer.picture.stages import finished

_AHEAD = 8
_FUNCTION_GAP = 24


def draw(
    cursor: Cursor, *, whole: bool, graph: Operation | None = None, view: View = "both", overlay: Overlay | None = None
) -> Scene:
    """The step at the cursor with its neighbours; or, if `whole` or there is no step, a graph with the step in place.

    Without a `graph`, that is every function of the module, stacked.
    """
    start_layout()
    with collector_paused():
        marks = Marks(cursor, overlay)
        if not whole and has_focus(marks):
            scene = next(_laid_out([focus(marks, Folding())]))
        elif len(graphs := [graph] if graph else _graphs(cursor.module, marks)) == 1:
            scene = _whole(cursor, graphs[0], marks)
        else:
            scene = _framed([(graph, _whole(cursor, graph, marks)) for graph in graphs], marks)
        scene.move(-scene.box.left, -scene.box.top)
        return scene.seen(view)


def _graphs(module: Module, marks: Marks) -> list[Operation]:
    """The functions on both sides of the step, after the root if it holds ops of its own."""
    gone = [op for op in marks.lit if not op.alive and op.regions and op.meaning.function]
    graphs = [*module.functions(), *gone]
    listed = set(graphs)
    has_own = module.root not in listed and any(
        not op.regions and listed.isdisjoint(op.ancestors()) for op in unfolded(module.root, Folding())
    )
    return [module.root] * has_own + graphs


def _whole(cursor: Cursor, graph: Operation, marks: Marks) -> Scene:
    outline = Outline(cursor, graph, Folding())
    outline.follow(marks)
    sketches = (finished(outline.sketch(band, marks)) for band in range(outline.count))
    return stacked(map(as_band, _laid_out(sketches)))


def _laid_out(sketches: Iterable[Sketch]) -> Iterator[Scene]:
    """Graphviz works on one sketch while the next is made."""
    pending: deque[tuple[Draft, Future[list[float]]]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for draft in map(Draft, sketches):
            pending.append((draft, pool.submit(columns, draft.grid)))
            if len(pending) > _AHEAD:
                draft, answer = pending.popleft()
                yield draft.scene(answer.result())
        yield from (draft.scene(answer.result()) for draft, answer in pending)


def _framed(functions: Iterable[tuple[Operation, Scene]], marks: Marks) -> Scene:
    whole, y = Scene(), float(_FUNCTION_GAP // 2)
    for function, scene in functions:
        title, status = clip(function.label, 80), marks.status.get(function, "changed")
        width = max(scene.width, width_of(title, LABEL) + 20)
        box = Box(-width / 2, y, width / 2, y + scene.height + 14)
        classes = ("function",) if status == "changed" else ("function", status)
        whole.add(
            Scene(frames=[Frame(-1, title, classes, side_of(status), (function.id,), box=box)], box=box.grown(12))
        )
        scene.move(-scene.box.centre[0], y + 14 - scene.box.top)
        whole.add(scene)
        y = box.bottom + _FUNCTION_GAP
    return whole
