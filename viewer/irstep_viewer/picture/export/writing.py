"""Writes pictures to files, for the commands and the window."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from irstep.errors import IrstepError
from irstep.ir import Operation
from irstep.output import StrPath, cannot_write, protect, write_atomically, write_directory
from irstep.textutil import joined
from irstep.trace import Cursor
from irstep.trace.paths import without_folders
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.export.caption import Caption, caption_of
from irstep_viewer.picture.export.render import render_all_sides, render_scene, scene_of, views_at
from irstep_viewer.picture.export.svg import render_svg
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.scene import Scene, Side
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.picture.views import View, ViewKind

SUFFIXES = (".svg", ".png", ".dot", ".html")
_BANDS_OF_A_SMALL_PICTURE = 48
"""About 3,000 ops. Up to this size, more processes would not start in time to help."""

Renderer: TypeAlias = Callable[[Scene, Theme, str, str], str | bytes]
"""Takes a scene, a theme, a title and a subtitle."""


def export(
    cursor: Cursor,
    out: StrPath,
    *,
    whole: bool = False,
    kind: ViewKind = ViewKind.FOCUS,
    steps: Iterable[int] | None = None,
    graph: Operation | None = None,
    view: Side = "both",
    overlay: Overlay | None = None,
    folding: Folding | None = None,
    caption: Caption | None = None,
    theme: Theme = LIGHT,
    png: Renderer | None = None,
    inputs: Sequence[StrPath | None] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
    processes: int = 1,
) -> None:
    """Write a picture, whose file type comes from the suffix of `out`. The cursor ends where it began.

    `.svg`, `.dot` and `.png` (drawn by `png`) show what is at the cursor; `-` is SVG on standard output. `.html` steps
    through `steps`, by default all. With `steps`, any other `out` is a directory that gets an SVG for each.
    `whole` is short for `kind=ViewKind.WHOLE`. `progress` is called for each step, and may raise to cancel.
    None of the `inputs` is ever overwritten. With several `processes`, this one forks to draw a large SVG.
    """
    protect(out, inputs)
    kind = ViewKind.WHOLE if whole else kind
    suffix = Path(out).suffix.lower()
    trace = without_folders(cursor.trace)
    cursor = Cursor(trace, cursor.module, cursor.offset)
    if suffix not in (".html", ".htm") and steps is None:
        render = _renderer(out, suffix, png)
        if kind is ViewKind.TEXT and suffix in (".dot", ".gv"):
            raise cannot_write(out, "a pass's two texts are not a graph; write .svg, .png or .html")
        views, caption = views_at(cursor, kind, graph, view, overlay, folding), caption or caption_of(cursor, kind)
        if render is render_svg:
            return write_atomically(out, _svg(views, view, theme, caption, processes), inputs=inputs)
        return write_atomically(out, render(scene_of(views, view), theme, *caption), inputs=inputs)
    if suffix in (".svg", ".png", ".dot"):
        raise cannot_write(out, "several steps need a directory or an .html page")
    first_pass = None
    if kind is ViewKind.TEXT and suffix in (".html", ".htm"):  # the page opens on the pass, and steps through it
        kind, first_pass = ViewKind.FOCUS, cursor.current_pass
        steps = first_pass.steps if first_pass and steps is None else steps
    numbers = list(range(1, len(trace.steps) + 1) if steps is None else steps) or [0]

    def scenes() -> Iterator[tuple[Cursor, Scene]]:
        for done, number in enumerate(numbers):
            progress(done, len(numbers))
            cursor.seek(number)
            is_page = suffix in (".html", ".htm")
            yield (
                cursor,
                render_all_sides(cursor, kind, graph)
                if is_page
                else render_scene(cursor, kind, graph=graph, side=view),
            )

    start = cursor.offset
    try:
        if suffix in (".html", ".htm"):
            from irstep_viewer.picture.export.page import render_page

            return write_atomically(out, render_page(trace, scenes(), theme, first_pass), inputs=inputs)
        digits = max(3, len(str(len(trace.steps))))
        files = (
            (f"step-{at.number:0{digits}}.svg", render_svg(scene, theme, *caption_of(at))) for at, scene in scenes()
        )
        return write_directory(out, files, inputs=inputs)
    finally:
        cursor.seek_offset(start)


def svg_of(cursor: Cursor, *, whole: bool = False, view: Side = "both", theme: Theme = LIGHT) -> str:
    """What `export` would write to an `.svg` file."""
    views = views_at(cursor, ViewKind.WHOLE if whole else ViewKind.FOCUS, None, view, None, None)
    return b"".join(_svg(views, view, theme, caption_of(cursor))).decode()


def _svg(views: Sequence[View], side: Side, theme: Theme, caption: Caption, processes: int = 1) -> list[bytes]:
    if sum(view.band_count for view in views) <= _BANDS_OF_A_SMALL_PICTURE:
        return [render_svg(scene_of(views, side), theme, *caption).encode()]
    from irstep_viewer.picture.export.large_svg import render_large_svg

    return render_large_svg(views, side, theme, caption, processes)


def _renderer(out: StrPath, suffix: str, png: Renderer | None) -> Renderer:
    if suffix == ".svg" or os.fspath(out) in ("-", "/dev/stdout"):
        return render_svg
    if suffix in (".dot", ".gv"):
        from irstep_viewer.picture.export.dot import render_dot

        return render_dot
    if suffix != ".png":
        raise cannot_write(out, f"the name must end in {joined(SUFFIXES, 'or')}")
    if png is None:
        raise IrstepError("a PNG needs a renderer: pass png=irstep_viewer.window.canvas.png.render_png")
    return png
