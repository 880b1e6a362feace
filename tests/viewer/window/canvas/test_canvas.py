from importlib.resources import files
from itertools import combinations
from time import perf_counter

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel, QToolTip

from irstep.errors import IrstepError
from irstep.jobs import Job, plan
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.metrics import chip_box
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.theme import DARK, LIGHT
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas import Canvas
from irstep_viewer.window.canvas.png import render_png
from pictures import assert_tidy, chain, function, node_named, op_named, traced

LEFT = Qt.MouseButton.LeftButton
BRANCHING = """func.func @f(%a: f32, %c: i1) -> f32 {
  %0 = arith.negf %a : f32
  %1 = scf.if %c -> f32 {
    %2 = arith.addf %0, %0 : f32
    scf.yield %2 : f32
  } else {
    scf.yield %a : f32
  }
  %3 = func.call @g(%1) : (f32) -> f32
  return %3 : f32
}
func.func private @g(%a: f32) -> f32 {
  return %a : f32
}
"""


@pytest.fixture
def canvas(qtbot):
    canvas = Canvas()
    qtbot.addWidget(canvas)
    canvas.resize(800, 700)
    canvas.show()
    yield canvas
    canvas.clear()


@pytest.fixture
def settled(qtbot, canvas):
    return lambda: qtbot.waitSignal(canvas.painted, timeout=30_000)


@pytest.fixture
def show(canvas, settled):
    def show(cursor, **options):
        with settled():
            canvas.display(cursor, **options)
        return cursor

    return show


def corner_of(canvas, id):
    box = canvas.box_of(id)
    return QPoint(round(box.left + 12), round(box.bottom - 8))


def chip_of(canvas, label, kind):
    node = node_named(canvas.scene(), label)
    x, y = chip_box(node, next(chip for chip in node.chips if chip.kind == kind)).centre
    box = canvas.box_of(node.key)
    scale = box.width / node.width
    return QPoint(round(box.left + (x - node.x) * scale), round(box.top + (y - node.y) * scale))


def in_view(canvas, id):
    box = canvas.box_of(id)
    return box is not None and canvas.rect().contains(QPoint(*map(round, box.centre)))


def pixels_of(canvas, colour):
    image = canvas.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return memoryview(image.constBits()).cast("I").tolist().count(QColor(colour).rgb())


def labels(canvas):
    return {node.subtitle.split(" ")[0] for node in canvas.scene().nodes}


def with_twins(length, *places):
    text = chain(length)
    for n in places:
        twin = f"%t{n} = arith.addf %{n - 1}, %b : f32\n  %{n + 1} = arith.addf %{n}, %t{n}"
        text = text.replace(f"%{n + 1} = arith.addf %{n}, %b", twin)
    return text


def test_the_canvas_shows_what_an_export_shows(canvas, show):
    cursor = show(traced(with_twins(9, 4), "cse", step=1))
    assert canvas.scene() == render_scene(cursor)


def test_no_node_moves_between_the_views(canvas, show):
    cursor = show(traced(with_twins(9, 4), "cse", step=1))
    user = op_named(cursor.module, "%5").id
    place, red = canvas.box_of(user), []
    for side in ("before", "both", "after"):
        show(cursor, side=side)
        assert canvas.box_of(user) == place
        red.append(pixels_of(canvas, LIGHT.replaced.fill) > 1000)
    assert red == [True, True, False]


def test_a_click_selects_and_ctrl_adds_a_second(qtbot, canvas, show):
    module = show(traced(chain(4))).module
    one, two, three = (op_named(module, f"%{n}").id for n in range(3))
    chosen, unlit = [], pixels_of(canvas, LIGHT.selection.line)
    canvas.selected.connect(chosen.append)
    qtbot.mouseClick(canvas, LEFT, pos=corner_of(canvas, one))
    assert pixels_of(canvas, LIGHT.selection.line) > unlit + 300
    for id in (two, three):
        qtbot.mouseClick(canvas, LEFT, Qt.KeyboardModifier.ControlModifier, corner_of(canvas, id))
    qtbot.mouseClick(canvas, LEFT, pos=QPoint(3, 3))
    assert chosen == [[one], [one, two], [two, three], []]


def test_the_keyboard_walks_the_nodes_and_unfolds_a_callee(qtbot, canvas, show, settled):
    module = show(traced(BRANCHING)).module
    canvas.set_selection([op_named(module, "func.return").id])
    with qtbot.waitSignal(canvas.selected) as chosen:
        qtbot.keyClick(canvas, Qt.Key.Key_Up)
    assert chosen.args == [[op_named(module, "%3").id]]
    inside = op_named(module, "@g").blocks[0].last.id
    assert canvas.box_of(inside) is None
    with settled():
        qtbot.keyClick(canvas, Qt.Key.Key_Return)
    assert canvas.box_of(inside) is not None
    with settled():
        qtbot.keyClick(canvas, Qt.Key.Key_Return)
    assert canvas.box_of(inside) is None


def test_a_large_graph_is_laid_out_around_the_view_and_chips_lead_through_it(qtbot, canvas, show, settled):
    module = show(traced(chain(3000).replace("%2499, %b", "%2499, %0")), kind=ViewKind.WHOLE).module
    first, far = op_named(module, "%0").id, op_named(module, "%2500").id
    assert in_view(canvas, first) and canvas.box_of(far) is None
    at = chip_of(canvas, "%0", "users")
    QApplication.sendEvent(canvas, QHelpEvent(QHelpEvent.Type.ToolTip, at, canvas.mapToGlobal(at)))
    assert "%2500 = arith.addf %2499, %0" in QToolTip.text()
    with qtbot.waitSignal(canvas.chip_followed) as followed:
        qtbot.mouseClick(canvas, LEFT, pos=at)
    assert followed.args == [first, far]
    with settled():
        canvas.reveal(far)
    assert in_view(canvas, far) and canvas.box_of(first) is None


def test_panning_brings_in_bands_and_paints_as_a_fresh_frame_does(qtbot, canvas, show):
    module = show(traced(chain(1000)), kind=ViewKind.WHOLE).module
    later = op_named(module, "%150").id

    def arrived():
        canvas.pan(0, -300)
        canvas.repaint()
        return in_view(canvas, later)

    qtbot.waitUntil(arrived, timeout=30_000)
    scrolled = pixels_of(canvas, LIGHT.chip.fill)
    canvas.set_theme(LIGHT)
    assert pixels_of(canvas, LIGHT.chip.fill) == pytest.approx(scrolled, rel=0.01)


def test_the_minimap_jumps_and_marks_hits(qtbot, canvas, show, settled):
    module = show(traced(chain(2000)), kind=ViewKind.WHOLE).module
    canvas.set_hits([op_named(module, "%1500").id])
    assert pixels_of(canvas, LIGHT.hit.line) > 0
    minimap = canvas.childAt(canvas.width() - 10, 10)
    with settled():
        qtbot.mouseClick(minimap, LEFT, pos=QPoint(20, minimap.height() - 1))
    assert in_view(canvas, op_named(module, "%1999").id)
    assert canvas.box_of(op_named(module, "%1999").id).bottom > 0.7 * canvas.height()  # no empty half below the end


def test_the_wheel_zooms_at_the_pointer(canvas, show):
    id = op_named(show(traced(chain(5))).module, "%1").id
    before = canvas.box_of(id)
    at, none = QPointF(*before.centre), Qt.KeyboardModifier.NoModifier
    turn = QWheelEvent(
        at, at, QPoint(), QPoint(0, 240), Qt.MouseButton.NoButton, none, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(canvas, turn)
    assert canvas.box_of(id).width > 1.2 * before.width
    assert canvas.box_of(id).centre == pytest.approx(before.centre)


def test_stepping_in_the_whole_graph_holds_still_and_goes_to_a_far_step(canvas, show):
    cursor = show(traced(with_twins(900, 3, 700), "cse"), kind=ViewKind.WHOLE)
    text, first = cursor.module.text(), op_named(cursor.module, "%1").id
    place = canvas.box_of(first)
    cursor.forward()
    show(cursor, kind=ViewKind.WHOLE)
    assert canvas.box_of(first).top == pytest.approx(place.top, abs=70) and "%t3" in labels(canvas)
    cursor.forward()
    show(cursor, kind=ViewKind.WHOLE)
    assert in_view(canvas, op_named(cursor.module, "%701").id) and "%t700" in labels(canvas)
    cursor.seek(0)
    assert cursor.module.text() == text


@pytest.mark.parametrize("kind", [ViewKind.FOCUS, ViewKind.WHOLE, ViewKind.PROGRAM])
@pytest.mark.parametrize("change", [None, lambda canvas: canvas.set_theme(DARK), lambda canvas: canvas.pan(40, 90)])
def test_a_step_that_was_painted_between_keys_looks_as_a_fresh_frame_does(
    qtbot, canvas, show, kind, change, monkeypatch
):
    monkeypatch.setattr("irstep_viewer.window.canvas.scene_widget._ANIMATION_SECONDS", 1e6)  # as if a key were held
    monkeypatch.setattr("irstep_viewer.window.canvas.pixmap_cache._FRAME_SECONDS", 1e6)
    cursor = traced(with_twins(300, 3, 9, 200), "cse")
    cursor.seek(1)
    canvas._changed_at = perf_counter()
    with qtbot.waitSignal(canvas._scheduler.next_viewport_expected, timeout=30_000):
        show(cursor, kind=kind)
    if change:
        change(canvas)
    cursor.forward()
    show(cursor, kind=kind)
    shown = canvas.grab().toImage()
    canvas.set_theme(canvas._theme)
    assert canvas.grab().toImage() == shown


class PaintCounter(QLabel):
    paints = 0

    def paintEvent(self, event):
        self.paints += 1


def test_the_window_keeps_its_frame_while_a_step_is_laid_out_and_then_veils_the_old_picture(
    qtbot, canvas, show, settled, monkeypatch
):
    panel = PaintCounter(canvas)
    panel.show()
    cursor = traced(with_twins(300, 3, 200), "cse")
    cursor.seek(1)
    show(cursor)
    old = canvas.grab().toImage()
    with monkeypatch.context() as patch:
        patch.setattr(canvas._scheduler.layouts, "band", lambda *_: None)  # as if Graphviz were slow
        canvas._scheduler._expected.clear()
        canvas._frame_hold._timer.setInterval(60_000)
        cursor.forward()
        canvas.display(cursor)
        panel.paints = 0
        panel.update()
        QApplication.processEvents()
        assert panel.paints == 0
        canvas._frame_hold._timer.start(0)
        qtbot.waitUntil(lambda: panel.paints > 0)
        veiled = canvas.grab().toImage()
    darkest = [
        min(image.pixelColor(x, y).lightness() for x in range(100, 700) for y in range(40, 300, 3))
        for image in (old, veiled)
    ]
    assert darkest[0] < 100 and darkest[1] > 200
    with settled():
        canvas._scheduler.schedule()
    assert not canvas._scheduler.shows_other_step


def test_a_plain_op_has_its_tooltip_in_the_canvas_as_in_an_export(canvas, show):
    cursor = traced(BRANCHING)
    for kind in (ViewKind.WHOLE, ViewKind.PROGRAM):
        show(cursor, kind=kind)
        shown, exported = (
            {n.key: n.tooltip for n in s.nodes} for s in (canvas.scene(), render_scene(cursor, kind=kind))
        )
        assert shown.items() <= exported.items() and "arith.negf %a" in shown[op_named(cursor.module, "%0").id]


def test_the_whole_graph_follows_every_step_there_and_back(canvas, show):
    path = files("irstep_assets") / "examples" / "mindspore_updatestate.ir"
    cursor = plan(Job(path=str(path), passes=("updatestate",))).finish()
    last = len(cursor.trace.steps)
    for number in (0, last, last - 1, last - 2, last - 3, 1, 2, last - 2):
        cursor.seek(number)
        scene = show(cursor, kind=ViewKind.WHOLE) and canvas.scene()
        assert {node.key for node in scene.nodes} == {
            node.key for node in render_scene(cursor, kind=ViewKind.WHOLE).nodes
        }
        assert_tidy(scene)


def test_a_region_folds_and_lights_its_captures(canvas, show, settled):
    module = show(traced(BRANCHING)).module
    branch = op_named(module, "%1").id
    assert pixels_of(canvas, LIGHT.group.line) == 0
    canvas.set_selection([branch])
    assert pixels_of(canvas, LIGHT.group.line) > 50
    with settled():
        canvas.toggle_fold(op_named(module, "%2").id)
    scene = canvas.scene()
    assert "%2" not in labels(canvas) and "▸ 3 ops" in [chip.text for chip in node_named(scene, "%1").chips]
    assert (node_named(scene, "%0").key, branch) in [(edge.source, edge.target) for edge in scene.edges]
    with settled():
        canvas.toggle_fold(branch)
    assert "%2" in labels(canvas)


def test_parameters_become_nodes_on_request(canvas, show, settled):
    show(traced(chain(3)))
    with settled():
        canvas.set_leaves(True)
    assert [node.title for node in canvas.scene().nodes if "argument" in node.classes] == ["%a", "%b"]


def test_an_overlay_takes_the_place_of_the_step(canvas, show, settled):
    module = show(traced(with_twins(60, 4), "cse", step=1)).module
    far = op_named(module, "%50").id
    with settled():
        canvas.set_overlay(Overlay(roles=(("root", (far,)),)))
    assert [(node.key, node.badge) for node in canvas.scene().nodes if node.classes] == [(far, "root")]


def test_markup_stays_text_in_a_tooltip(canvas, show):
    module = show(traced(function('%0 = "x.y"(%a) {s = "<img src=x>"} : (f32) -> f32', result="%0"))).module
    at = corner_of(canvas, op_named(module, "%0").id)
    QApplication.sendEvent(canvas, QHelpEvent(QHelpEvent.Type.ToolTip, at, canvas.mapToGlobal(at)))
    assert "&lt;img src=x&gt;" in QToolTip.text()


def test_a_png_has_the_theme_and_refuses_what_would_be_unreadable(qapp):
    image = QImage.fromData(render_png(render_scene(traced(chain(3)), kind=ViewKind.WHOLE), DARK, "Title"))
    assert image.pixelColor(0, 0).name() == DARK.background
    with pytest.raises(IrstepError, match="export it as SVG"):
        render_png(render_scene(traced(chain(2400)), kind=ViewKind.WHOLE))


def test_neighbours_keep_their_sides_from_step_to_step(canvas, show):
    text = (files("irstep_assets") / "examples" / "mindspore_updatestate.ir").read_text("utf-8")
    cursor, earlier, compared = traced(text, "updatestate", step=1), {}, 0
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek(number)
        show(cursor, kind=ViewKind.WHOLE)
        assert_tidy(canvas.scene())
        nodes = {node.key: node for node in canvas.scene().nodes}
        for one, other in combinations(nodes.keys() & earlier.keys(), 2):
            if nodes[one].y == nodes[other].y and earlier[one].y == earlier[other].y:
                assert (nodes[one].x < nodes[other].x) == (earlier[one].x < earlier[other].x)
                compared += 1
        earlier = nodes
    assert compared > 20


def test_an_outlining_step_is_shown_where_the_call_appears(canvas, show):
    show(traced(chain(2), "fuse", step=2), kind=ViewKind.WHOLE)
    created = [node.op for node in canvas.scene().nodes if "created" in node.classes]
    assert created == ["func.call"]
