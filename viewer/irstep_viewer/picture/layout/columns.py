"""Asks Graphviz for the order and spacing within rows. It gets only numbers and sizes, and no text of the IR."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

from irstep_viewer.picture.layout.process import PROCESS, LayoutProcess
from irstep_viewer.picture.metrics import FRAME_PADDING
from irstep_viewer.picture.recent import Recent

_POINTS_PER_INCH = 72
_GAP = 10
_CACHE_SIZE = 1024
_SETTINGS = (
    f"newrank=true;splines=none;nodesep={_GAP / _POINTS_PER_INCH:.3f};nslimit=6;mclimit=.7;"
    'node[shape=box,fixedsize=true,label="",height=.1];edge[dir=none];'
)


class Cell(NamedTuple):
    """A node, or the place where a lane of edges passes a row."""

    row: int
    width: float
    frames: tuple[int, ...]


class Grid(NamedTuple):
    """The layout problem for Graphviz. A link joins cells of adjacent rows; a higher weight keeps it more vertical."""

    cells: tuple[Cell, ...]
    links: tuple[tuple[int, int, int], ...]
    order: tuple[tuple[int, int], ...] = ()
    """Pairs of cells in one row, of which the first must be further left."""


_cache: Recent[Hashable, list[float]] = Recent(_CACHE_SIZE)
"""The answer for each grid, and the latest one for its cells and links in any order."""
_lock = Lock()


def cached_columns(grid: Grid) -> list[float] | None:
    """The result of `columns` if it is trivial or cached, and otherwise None."""
    if len({cell.row for cell in grid.cells}) == len(grid.cells) and len({cell.frames for cell in grid.cells}) < 2:
        return [0.0] * len(grid.cells)
    with _lock:
        if grid in _cache or not grid.order:
            return _cache.get(grid)
        # A step leaves most bands as they were, and then only asks for the order that they already have.
        xs = _cache.get((grid.cells, grid.links))
    return xs if xs and all(xs[left] < xs[right] for left, right in grid.order) else None


def announce(grid: Grid) -> None:
    """Let Graphviz start on a grid for which `columns` will be called next."""
    if cached_columns(grid) is None:
        PROCESS.announce(_dot(grid))


def columns(grid: Grid, process: LayoutProcess = PROCESS) -> list[float]:
    """The x of each cell's centre. It may be called from any thread."""
    if (xs := cached_columns(grid)) is not None:
        return xs
    answer = process.ask(_dot(grid))
    if answer is None:
        return _in_pieces(grid, process)
    xs = [round(answer[str(number)] * _POINTS_PER_INCH, 1) for number in range(len(grid.cells))]
    with _lock:
        _cache.keep(grid, xs)
        _cache.keep((grid.cells, grid.links), xs)
    return xs


@lru_cache(maxsize=1)
def _dot(grid: Grid) -> str:
    parts = ["digraph{", _SETTINGS]
    parts += [f"{number}[width={cell.width / _POINTS_PER_INCH:.3f}];" for number, cell in enumerate(grid.cells)]
    opened: tuple[int, ...] = ()
    for frames, number in sorted((cell.frames, number) for number, cell in enumerate(grid.cells) if cell.frames):
        shared = _shared(opened, frames)
        parts.append("}" * (len(opened) - shared))
        parts += [f"subgraph cluster{frame}{{margin={FRAME_PADDING};" for frame in frames[shared:]]
        parts.append(f"{number};")
        opened = frames
    parts.append("}" * len(opened))
    rows: dict[int, list[str]] = {}
    for number, cell in enumerate(grid.cells):
        rows.setdefault(cell.row, []).append(str(number))
    parts += [f"{upper}->{lower}[weight={weight}];" for upper, lower, weight in grid.links]
    parts += [f"{left}->{right};" for left, right in grid.order]
    # A spine of points holds the parts that no link joins in their rows.
    spine = {row: f"r{number}" for number, row in enumerate(sorted(rows))}
    parts += ["node[width=.01];", "->".join(spine.values()), ";"]
    parts += [f"{{rank=same;{name};{';'.join(rows[row])}}}" for row, name in spine.items()]
    return "".join([*parts, "}"])


def _in_pieces(grid: Grid, process: LayoutProcess) -> list[float]:
    """Lay out the two halves of a grid separately, after Graphviz timed out on the whole."""
    rows = sorted({cell.row for cell in grid.cells})
    if len(rows) < 8 or any(cell.frames for cell in grid.cells):
        return _packed(grid.cells)
    xs = [0.0] * len(grid.cells)
    for is_upper in (True, False):
        half = [number for number, cell in enumerate(grid.cells) if (cell.row < rows[len(rows) // 2]) == is_upper]
        new = {number: place for place, number in enumerate(half)}
        links = tuple((new[a], new[b], weight) for a, b, weight in grid.links if a in new and b in new)
        found = columns(Grid(tuple(grid.cells[number] for number in half), links), process)
        for number, x in zip(half, found, strict=True):
            xs[number] = x - (min(found) + max(found)) / 2
    return xs


def _packed(cells: Sequence[Cell]) -> list[float]:
    """Place cells side by side without Graphviz, with a column for each frame."""
    xs = [0.0] * len(cells)
    left, ends, opened = 0.0, dict[int, float](), tuple[int, ...]()
    for frames, number in sorted((cell.frames, number) for number, cell in enumerate(cells)):
        if frames != opened:
            borders = len(opened) + len(frames) - 2 * _shared(opened, frames)
            left, ends, opened = max(ends.values(), default=left) + borders * FRAME_PADDING, {}, frames
        row, width, _ = cells[number]
        xs[number] = ends.get(row, left) + width / 2
        ends[row] = xs[number] + width / 2 + _GAP
    return xs


def _shared(one: Sequence[int], other: Sequence[int]) -> int:
    return sum(a == b for a, b in zip(one, other, strict=False))
