from itertools import combinations
from random import Random

import pytest

from irstep_viewer.picture.layout.columns import Cell, Grid, columns
from irstep_viewer.picture.layout.process import LayoutProcess


def tangle(rows, width, seed, frames=lambda column: ()):
    random = Random(seed)
    cells = tuple(Cell(row, 80, frames(column)) for row in range(rows) for column in range(width))
    below = ((upper, (upper // width + 1) * width) for upper in range(len(cells) - width))
    return Grid(cells, tuple((upper, first + random.randrange(width), 1) for upper, first in below for _ in range(3)))


def assert_apart(grid, xs):
    for (one, x), (other, y) in combinations(zip(grid.cells, xs, strict=True), 2):
        assert one.row != other.row or abs(x - y) >= 80


@pytest.fixture
def process():
    process = LayoutProcess()
    yield process
    process.stop()


def test_a_killed_process_restarts_unseen(process):
    graph = "digraph{a->b;a->c}"
    answer, child = process.ask(graph), process.start()
    child.kill()
    assert process.ask(graph) == answer and set(answer) == {"a", "b", "c"}
    assert process.start() is not child


def test_an_announced_graph_never_answers_for_another(process):
    process.announce("digraph{a->b}")
    assert set(process.ask("digraph{a->b}")) == {"a", "b"}
    process.announce("digraph{c->d}")
    assert set(process.ask("digraph{e->f}")) == {"e", "f"}
    process.announce("digraph{g->h}")
    process.stop()
    assert set(process.ask("digraph{g->h}")) == {"g", "h"}


def test_the_process_ends_when_its_input_closes(process):
    child = process.start()
    child.stdin.close()
    assert child.wait(30) == 0


def test_a_layout_that_overruns_is_ended_and_redone_in_pieces(process):
    process.time_limit = 0.02
    grid, first = tangle(8, 70, seed=1), process.start()
    assert_apart(grid, columns(grid, process))
    assert first.poll() is not None


def test_frames_stay_apart_without_graphviz(process):
    process.time_limit = 0.001
    grid = tangle(4, 40, seed=2, frames=lambda column: ((), (0,), (0, 1), (2,))[column % 4])
    xs = columns(grid, process)
    assert_apart(grid, xs)
    for frame in range(3):
        inside = [x for cell, x in zip(grid.cells, xs, strict=True) if frame in cell.frames]
        assert sum(min(inside) <= x <= max(inside) for x in xs) == len(inside)
