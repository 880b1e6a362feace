import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QTabBar

from corpus import FIXTURES
from irstep.jobs import plan
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.panels.op_chart import OpChart
from pictures import function

ADAMW = FIXTURES / "adamw_8k.mlir.xz"


def boxes(user):
    return user.window.pane.canvas.scene().nodes


def wait_for(user, title):
    user.wait(lambda: title in [node.title for node in boxes(user)])
    return next(node for node in boxes(user) if node.title == title)


def open_with_costs(user, *job):
    user.open(*job)
    user.wait(lambda: any("FLOP" in node.subtitle for node in boxes(user)))


def frames(user):
    return [frame.title for frame in user.window.pane.canvas.scene().frames]


def point_at(user, title):
    return QPoint(*map(int, user.window.pane.canvas.box_of(wait_for(user, title).key).centre))


def find(user, text):
    user.press("Ctrl+F")
    QTest.keyClicks(user.window.find_box, text)
    user.press("Return")


def children(item):
    return [item.child(number) for number in range(item.childCount())]


@pytest.fixture
def twins(tmp_path):
    lines = [f"%{n} = arith.addf {f'%{n - 1}' if n else '%a'}, %b : f32" for n in range(200)]
    path = tmp_path / "twins.mlir"
    path.write_text(function(*lines, "%x = arith.addf %0, %b : f32", "%y = arith.mulf %x, %199 : f32", result="%y"))
    return path


def test_a_model_opens_on_its_overview_and_a_box_opens_in_place(user):
    open_with_costs(user, ADAMW)
    assert user.model.view_kind is ViewKind.OVERVIEW and user.window.docks.by_title["Layers"].is_on_screen
    QTest.mouseClick(user.window.pane.canvas, Qt.MouseButton.LeftButton, pos=point_at(user, "layer × 8"))
    assert "115 MFLOP, 32.7% of the graph" in user.rows("Node")
    QTest.mouseDClick(user.window.pane.canvas, Qt.MouseButton.LeftButton, pos=point_at(user, "layer × 8"))
    wait_for(user, "attn")
    assert frames(user) == ["Forward", "layer × 8: layer0", "Backward"]
    user.click("Node", "layer5")
    user.wait(lambda: "layer × 8: layer5" in frames(user))


def test_steps_open_in_focus_until_the_user_chooses(user, twins):
    user.open(twins, "cse")
    assert user.model.view_kind is ViewKind.OVERVIEW
    user.press("Right")
    assert user.model.view_kind is ViewKind.FOCUS
    user.press("S", "Home", "Right")
    assert user.model.view_kind is ViewKind.OVERVIEW
    user.press("S", "Home")
    assert user.model.view_kind is ViewKind.FOCUS


def test_find_opens_what_hides_a_layer_or_an_op(user):
    user.open(ADAMW)
    find(user, "query")
    assert user.model.selection == (wait_for(user, "query").key,) and "attn" in frames(user)
    find(user, "layer3")
    user.wait(lambda: "layer × 8: layer3" in frames(user))
    find(user, "%3000")
    user.wait(lambda: user.op("%3000").id in [node.key for node in boxes(user)])


def test_the_panel_sorts_and_leads_to_the_box(user):
    open_with_costs(user, ADAMW)
    panel = user.panel("Layers")
    panel.sort_by(2)
    top = children(panel.table.invisibleRootItem())
    assert [(item.text(0), item.text(2)) for item in top[:2]] == [("Backward", "228 M"), ("Forward", "116 M")]
    top[2].setExpanded(True)
    wait_for(user, "scale_by_adam")
    panel.table.setCurrentItem(children(top[0])[0])
    user.wait(lambda: "1,672 ops in Backward" in user.rows("Node"))


def test_the_costs_of_a_large_graph_follow_its_first_picture(user):
    seen = []
    user.window.pane.canvas.shown.connect(lambda: seen.append(boxes(user)[1].subtitle))
    user.open(ADAMW)
    user.wait(lambda: len(seen) > 1)
    assert (seen[0], seen[-1]) == ("1,616 ops", "1,616 ops · 115 MFLOP")


def test_an_export_has_costs_before_the_canvas_does(user, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "out.svg")])
    export = user.window.menus.actions["export"]
    user.window.pane.canvas.shown.connect(export.trigger, Qt.ConnectionType.SingleShotConnection)
    user.open(ADAMW)
    user.wait((tmp_path / "out.svg").exists)
    assert "1,616 ops · 115 MFLOP" in (tmp_path / "out.svg").read_text("utf-8")


def test_the_chart_shows_cost_in_place_of_ops(user, twins):
    user.open(twins, "dce", "cse", "dce")
    chart = user.panel("Steps").findChild(OpChart)
    chart.measures.actions()[1].trigger()
    user.wait(lambda: chart.figure(0))
    assert [chart.figure(at) for at in range(4)] == ["202 FLOP", "202 FLOP", "201 FLOP", "201 FLOP"]


def test_the_title_and_slider_survive_a_small_window(user, twins):
    user.open(twins, "cse")
    user.press("Right")
    user.window.resize(800, 600)
    user.wait(lambda: user.window.width() == 800)
    user.settle()
    assert user.window.pane.title.width() >= 90 and user.window.toolbar.slider.width() >= 90
    assert user.window.toolbar.slider.isVisible()
    bars = [bar for bar in user.window.findChildren(QTabBar) if bar.isVisible()]
    assert len(bars) == 3 and all(bar.elideMode() == Qt.TextElideMode.ElideNone for bar in bars)


def test_a_hit_of_find_shows_the_node_panel_where_there_is_no_step(user, twins):
    user.open(twins)
    find(user, "mulf")
    user.wait(lambda: user.window.docks.by_title["Node"].is_on_screen)


def test_the_switch_between_views_keeps_its_form_on_a_pass(user, twins):
    user.window.resize(1366, 768)
    user.open(twins, "cse")
    user.window.docks.reset()
    user.press("Right")
    user.settle()
    width = user.window.pane.kinds.width()
    user.press("D")
    user.wait(lambda: user.window.pane.width() > 1000)
    user.settle()
    assert user.window.pane.kinds.width() <= width


def test_keys_open_a_layer_enter_it_and_close_it(user):
    user.open(ADAMW)
    QTest.mouseClick(user.window.pane.canvas, Qt.MouseButton.LeftButton, pos=point_at(user, "optax"))
    user.press("X")
    user.wait(lambda: "optax" in frames(user))
    user.press("X")
    wait_for(user, "optax")
    user.press("Return")
    inner = wait_for(user, "scale_by_adam")
    user.press("Down")
    assert user.model.selection == (inner.key,)


def test_after_stepping_the_boxes_are_those_of_an_export(user, qtbot):
    open_with_costs(user, ADAMW, "cse")
    user.model.set_view_kind(ViewKind.OVERVIEW)
    canvas = user.window.pane.canvas
    for number in range(40, 46):
        with qtbot.waitSignal(canvas.shown):
            user.model.seek(number)
    direct = plan(user.model.run.job).finish()
    direct.seek(45)
    wanted = {(node.title, node.subtitle) for node in render_scene(direct, ViewKind.OVERVIEW).nodes}
    assert {(node.title, node.subtitle) for node in boxes(user)} == wanted
