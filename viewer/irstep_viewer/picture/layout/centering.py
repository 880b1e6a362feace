"""Keeps a tall layout near one axis. Graphviz lets a repeating pattern walk sideways, out of the view."""

from collections.abc import Sequence

from irstep_viewer.picture.layout.columns import Cell, Grid

_LOOK_AHEAD = 8
_TOLERANCE = 90
_LANE_TOLERANCE = 200
_MOST_SHIFT = 70
_CELL_GAP = 8


def center_rows(grid: Grid, xs: Sequence[float], nodes: int) -> list[int]:
    """The x of each cell, with whole rows shifted to centre the first `nodes` cells on x = 0. No frame is sheared."""
    cells = grid.cells
    extents: dict[int, tuple[float, float]] = {}
    for (row, width, _), x in zip(cells[:nodes], xs, strict=False):
        left, right = extents.get(row, (x, x))
        extents[row] = min(left, x - width / 2), max(right, x + width / 2)
    frames: dict[int, list[int]] = {}
    for cell in cells:
        if cell.frames:
            frames.setdefault(cell.frames[0], []).append(cell.row)
    rigid = {row for rows in frames.values() for row in range(min(rows) + 1, max(rows) + 1)}
    joined = rigid | {cells[lower].row for _, lower, _ in grid.links}
    laned = {cells[lower].row for upper, lower, _ in grid.links if min(upper, lower) >= nodes}
    last = len(extents) - 1
    shifts: dict[int, float] = {}
    for row in range(last + 1):
        end = next((later for later in range(row + 1, row + _LOOK_AHEAD) if later not in joined), row + _LOOK_AHEAD)
        ahead = [extents[later] for later in range(row, min(end, last + 1))]
        wanted = -(min(left for left, _ in ahead) + max(right for _, right in ahead)) / 2
        off = wanted - shifts.get(row - 1, 0)
        if row == 0 or row not in joined:
            shifts[row] = wanted
        elif row in rigid or last < 2 * _LOOK_AHEAD or abs(off) < (_LANE_TOLERANCE if row in laned else _TOLERANCE):
            shifts[row] = shifts[row - 1]
        else:
            shifts[row] = shifts[row - 1] + min(max(off, -_MOST_SHIFT), _MOST_SHIFT)
    return [round(x) + round(shifts[min(max(cell.row, 0), last)]) for cell, x in zip(cells, xs, strict=True)]


def narrowed(cells: Sequence[Cell], xs: Sequence[int], width: float) -> list[int]:
    """The x of each cell, with those that lie beyond a width around x = 0 pushed inwards as far as their row allows."""
    xs, rows = list(xs), dict[int, list[int]]()
    for number in sorted(range(len(xs)), key=xs.__getitem__):
        rows.setdefault(cells[number].row, []).append(number)
    for numbers in rows.values():
        half = max(width, sum(cells[number].width + _CELL_GAP for number in numbers)) / 2
        for way in (1, -1):
            border = -half
            for number in numbers[::way]:
                reach = (cells[number].width + _CELL_GAP) / 2
                x = max(way * xs[number], int(border + reach))
                xs[number], border = way * x, x + reach
    return xs
