import multiprocessing
import os
import re
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest

import irstep
from irstep_viewer.picture.export import caption_of, export, render_svg
from irstep_viewer.picture.export.forks import map_in_forks
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.views import ViewKind

forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
NUMBER = re.compile(r"-?[\d.]+")


@pytest.fixture(scope="module")
def cursor():
    """Just after a step, in two functions of which one has 3,300 ops and some regions."""
    lines = [
        "func.func @main(%x: i32, %c: i1) -> i32 {",
        "%0 = arith.addi %x, %x : i32",
        "%1 = arith.addi %x, %x : i32",
    ]
    for n in range(2, 3_300):
        if n % 300:
            lines.append(f"%{n} = arith.muli %{n - 1}, %{max(n - 1 - n % 4, 0)} : i32")
        else:
            lines += [f"%{n} = scf.if %c -> i32 {{", f"scf.yield %{n - 1} : i32", "} else {", "scf.yield %x : i32", "}"]
    lines += ["return %3299 : i32", "}", "func.func @g(%x: i32) -> i32 {", "return %x : i32", "}"]
    cursor = irstep.run(irstep.parse("\n".join(lines)), "cse")
    cursor.seek(1)
    return cursor


def placed(element, dx=0.0, dy=0.0):
    """Each element that is no mere translation, with its coordinates on the page."""
    attributes = dict(element.attrib)
    if transform := attributes.get("transform"):
        x, y = map(float, NUMBER.findall(transform))
        dx, dy = dx + x, dy + y
    else:
        numbers = NUMBER.findall(" ".join(attributes.pop(name, "") for name in ("x", "y", "d")))
        where = tuple(round(float(number) + (dx, dy)[index % 2], 1) for index, number in enumerate(numbers))
        yield element.tag, (element.text or "").strip(), tuple(attributes.items()), where
    for child in element:
        yield from placed(child, dx, dy)


@pytest.mark.parametrize("side", ["both", "after"])
def test_a_large_svg_holds_the_shapes_of_the_scene_at_their_places(cursor, tmp_path, side):
    export(cursor, tmp_path / "a.svg", whole=True, view=side)
    written = (tmp_path / "a.svg").read_text(encoding="utf-8")
    plain = render_svg(
        render_scene(cursor, ViewKind.WHOLE, side=side), title=(caption := caption_of(cursor))[0], subtitle=caption[1]
    )
    assert written.count("transform=") > 48 > plain.count("transform=")
    assert Counter(placed(ElementTree.fromstring(written))) == Counter(placed(ElementTree.fromstring(plain)))
    assert written.rindex('<g class="frame ') < written.index('<g class="edge')


@forks
def test_a_large_svg_is_the_same_from_any_number_of_processes(cursor, tmp_path):
    for processes in (3, 1):
        export(cursor, tmp_path / f"{processes}.svg", whole=True, processes=processes)
    assert (tmp_path / "1.svg").read_bytes() == (tmp_path / "3.svg").read_bytes()


def once_both_have_a_task(then):
    """Work whose two processes each take a task before either goes on."""
    barrier, waited = multiprocessing.get_context("fork").Barrier(2), []

    def work(tasks):
        results = []
        for task in tasks:
            if not waited:
                waited.append(barrier.wait(60))
            results.append(then(task))
        return results

    return work


@forks
def test_results_come_in_the_order_of_their_tasks_from_several_processes():
    results = map_in_forks(once_both_have_a_task(lambda task: (task, os.getpid())), range(50), 2)
    assert [task for task, _ in results] == list(range(50))
    assert len({process for _, process in results}) == 2


@forks
def test_the_tasks_of_a_fork_that_dies_or_raises_are_done_again():
    parent = os.getpid()
    dying = once_both_have_a_task(lambda task: task if os.getpid() == parent else os._exit(1))
    assert map_in_forks(dying, [1, 2], 2) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        map_in_forks(once_both_have_a_task(lambda task: 1 / task), [1, 0], 2)


@forks
def test_a_fork_takes_no_more_tasks_once_its_parent_is_gone(monkeypatch):
    monkeypatch.setattr(os, "getppid", lambda: -1)

    def work(tasks):
        for fork in multiprocessing.active_children():  # so that the fork could take them all
            fork.join(60)
        return [os.getpid() for _ in tasks]

    assert map_in_forks(work, range(5), 2) == [os.getpid()] * 5
