from PySide6.QtWidgets import QTabBar

import irstep
from corpus import corpus_text
from irstep_assets import EXAMPLES
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window import style
from irstep_viewer.window.state.model import Topic


def test_keys_step_through_the_example_and_back(user):
    user.open_example()
    start, expected = user.model.cursor.module.text(), irstep.run(EXAMPLES[0].path, "updatestate")
    trace = expected.trace
    assert (user.step, user.window.pane.title.text()) == (0, "Input")
    user.press("Right", "Right", "Left")
    assert user.window.toolbar.place.text() == f"Step 1 of {len(trace.steps)}"
    assert user.window.pane.title.text() == trace.rule_of(1).title
    user.press("Shift+Right")
    assert user.step == trace.pass_of(1).steps.stop
    user.press("Shift+Left")
    assert user.step == 1
    user.press("B")
    assert user.model.side == "before"
    user.press("B")
    assert user.model.side == "after"
    user.press("End")
    assert user.window.pane.title.text() == "Result"
    assert user.model.cursor.module.text() == expected.module.text()
    user.window.toolbar.slider.setValue(3)
    assert user.step == 3
    user.press("Home")
    assert user.model.cursor.module.text() == start
    assert user.window.status.summary.text().endswith(f"all {len(trace.steps)} steps pass the checks")


def test_panels_tell_what_a_step_did(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    assert user.rows("Steps") == ["Input 11 ops", "mine −4", "Result 7 ops"]
    user.click("Steps", "mine")
    assert user.rows("Steps")[2:4] == ["1 Twice %1 −2", "2 Twice %4 −2"]
    user.press("Right")
    assert user.window.pane.sentence.text() == "Negating %x twice gives it back."
    rule = user.rows("Rule")
    assert {"root %1 = stablehlo.negate(%0)", "✓ only %1 uses %0", "%1 → %x", "mine.py:2"} <= set(rule)
    lines = [line for line in user.panel("IR text").text.lines if line.mark]
    assert [(line.mark, line.op.label) for line in lines] == [("erased", "%0"), ("erased", "%1"), ("changed", "%2")]
    assert "tanh %1" in lines[2].old and "tanh %x" in lines[2].text
    user.model.select([user.op("%6").id])
    assert {"0 %5 = stablehlo.exponential(%4)", "1 func.return(%7, %6)"} <= set(user.rows("Node"))
    assert user.rows("Graphs") == ["@main 7 ops"]


def test_the_selection_follows_a_node_and_history_jumps(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.model.select([user.op("%4").id])
    assert "2 Replaced by stablehlo.tanh" in user.rows("History")
    user.click("History", "Replaced by")
    assert (user.step, user.model.selected[0].label) == (2, "%4")
    user.press("End")
    assert user.model.selected[0].label == "%2"
    user.press("Alt+Left")
    assert (user.step, user.model.selected[0].label) == (0, "%4")


def test_find_reaches_ops_that_are_gone(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.press("End", "Ctrl+F")
    user.qtbot.keyClicks(user.window.find_box, "%5")
    user.press("Return")
    assert (user.step, user.model.selected[0].name) == (2, "stablehlo.exponential")
    user.press("Ctrl+F")
    user.qtbot.keyClicks(user.window.find_box, "negate")
    user.press("Return")
    assert (user.step, user.model.selected[0].label, len(user.model.hits)) == (0, "%0", 6)
    user.press("F3")
    assert user.model.selected[0].label == "%1"


def test_play_stops_at_a_breakpoint(user):
    user.open_example()
    second_pass = user.model.cursor.trace.pass_of(1).steps.stop
    user.model.seek(second_pass)
    user.press("F9", "Home", *["]"] * 8, "Space")
    assert user.window.player.playing
    user.wait(lambda: not user.window.player.playing)
    assert user.step == second_pass


def test_the_filter_keeps_the_steps_of_a_rule(user):
    user.open_example()
    trace = user.model.cursor.trace
    user.panel("Steps").filter.setText("between assigns")
    shown = [int(row.sign) for row in user.panel("Steps").list.rows() if row.sign]
    assert shown == [number for number, step in enumerate(trace.steps, 1) if step.rule == "between_assigns"] != []


def test_keys_are_unique_and_every_action_is_in_a_menu(user):
    actions = user.window.menus.actions.values()
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert "" not in keys and len(keys) == len(set(keys))
    assert all(action.parent().inherits("QMenu") for action in actions)


def test_theme_and_arrangement_are_remembered(new_user, negations):
    first = new_user()
    first.open(negations)
    first.window.docks.by_title["Graphs"].close()
    first.window.menus.actions["dark"].trigger()
    first.window.close()
    second = new_user()
    assert style.colors()["canvas"].lightness() < 64
    second.window.welcome.recent.activate(0)
    second.settle()
    assert second.model.run.job.path == str(negations)
    assert [title for title, dock in second.window.docks.by_title.items() if dock.isHidden()] == ["Graphs"]


def test_a_step_that_widens_a_small_graph_stays_in_view(user):
    user.window.pane.setFixedWidth(734)  # what the panels leave of a window of 1366 px
    user.open(EXAMPLES[0].path.with_name("mindspore_switch_call.ir"), "switch_call_monad_eliminate")
    canvas = user.window.pane.canvas
    user.wait(lambda: canvas.scene().nodes)
    user.press("Right")
    change = user.model.change
    user.wait(lambda: canvas.box_of(change.created[0]))
    boxes = [canvas.box_of(id) for id in change.created + change.erased]
    assert len(boxes) == 8
    assert all(0 <= box.left < box.right <= canvas.width() and 0 <= box.top < canvas.height() for box in boxes)
    assert all(canvas.box_of(node.key).width >= 0.9 * node.width - 0.01 for node in canvas.scene().nodes)


def test_the_keyboard_enters_a_panel_on_its_first_link(user, negations):
    user.open(negations)
    user.model.select([user.op("%2").id])
    user.press("Ctrl+4", "Return")
    assert [op.label for op in user.model.selected] == ["%1"]


def test_a_long_line_at_the_bottom_does_not_make_the_scroll_bar_flicker(user):
    lines = [f'  %{n} = arith.negf %a {{tag = "{"x" * 300 * (n == 9)}"}} : f32' for n in range(12)]
    user.open("long.mlir", text="\n".join(["func.func @f(%a: f32) {", *lines, "  return", "}"]))
    text = user.panel("IR text").text
    ranges = []
    text.horizontalScrollBar().rangeChanged.connect(lambda low, high: ranges.append(high))
    for height in range(170, 240, 3):
        text.setFixedHeight(height)
        user.qtbot.wait(2)
    assert len(ranges) in (1, 2) and ranges[-1] > 0


def test_the_whole_graph_is_the_same_after_a_detour(user):
    def picture_after(action):
        with user.qtbot.waitSignal(user.window.pane.canvas.painted, timeout=30_000):
            action()
        scene = user.window.pane.canvas.scene()
        owners = {frame.key: frame.members for frame in scene.frames}
        return [(node.key, [owners[key] for key in node.frames]) for node in scene.nodes]

    user.open("matmul.log", text=corpus_text("work/matmul_a.log.xz"))
    picture_after(lambda: user.model.seek(70))
    picture_after(lambda: user.press("W"))
    picture_after(lambda: user.press("End"))
    after_detour = picture_after(lambda: user.model.seek(53))
    user.open("again.log", text=corpus_text("work/matmul_a.log.xz"))
    user.model.set_view_kind(ViewKind.WHOLE)
    assert picture_after(lambda: user.model.seek(53)) == after_detour != []


def test_opening_from_the_welcome_page_leaves_no_stray_tab_bar(user, negations):
    user.open(negations)
    user.press("F11", "F11")
    user.qtbot.wait(20)
    bars = [bar for bar in user.window.findChildren(QTabBar) if bar.isVisible() and bar.count()]
    assert sorted(bar.tabText(0) for bar in bars) == ["IR text", "Rule", "Steps"]


def test_a_panel_that_waits_for_a_pause_is_faded_until_it_shows_the_step(user):
    user.open_example()
    user.window.show_panel("What fired")
    dock = user.window.docks.by_title["What fired"]
    user.press("Right")

    def darkest():
        image = dock.widget().grab().toImage()
        return min(
            image.pixelColor(x, y).lightness() for x in range(image.width()) for y in range(0, image.height(), 2)
        )

    user.wait(lambda: darkest() < 100)
    user.model.forward()
    assert darkest() > 150
    user.wait(lambda: darkest() < 100)


def test_panels_that_were_prepared_between_keys_show_what_fresh_ones_do(user):
    user.open_example()
    user.press("Right")
    text, docks = user.panel("IR text").text, user.window.docks
    user.window.show_panel("Rule")
    for _ in range(5):
        lines, rows = text.lines, user.rows("Rule")
        with user.model.cursor.at(user.model.cursor.trace.offsets[user.step + 1]):
            list(docks.prepare())
        assert (text.lines, user.rows("Rule")) == (lines, rows)
        user.model.forward()
        prepared = text.lines
        text.forget()
        text.follow(Topic.CURSOR)
        assert text.lines == prepared != lines
