import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from corpus import FIXTURES
from irstep_assets import EXAMPLES
from irstep_viewer.picture.program.highlights import line_highlights
from irstep_viewer.picture.shapes import Detail, Text
from irstep_viewer.picture.theme import LIGHT
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.search import find

LOG = next(example.path for example in EXAMPLES if example.file == "mlir_passes.log")


@pytest.fixture
def lowering(user):
    """The user, on the step that turns the example's loop into branches."""
    user.window.resize(1366, 768)
    user.open(LOG)
    user.model.seek(4)
    wait_for_line(user, "cf.cond_br")
    return user


def lines(user):
    return user.window.pane.canvas.scene().visible_nodes()


def wait_for_line(user, words):
    user.wait(lambda: any(words in line.title for line in lines(user)))
    return next(line for line in lines(user) if words in line.title)


def point_on(user, words):
    box = user.window.pane.canvas.box_of(wait_for_line(user, words).key)
    return QPoint(int(box.left + 30), int(box.top + 8))


def lit(user):
    shapes = line_highlights(
        lines(user), user.model.cursor.module, set(user.model.selection), set(), LIGHT, Detail.FULL
    )
    return [shape.text for shape in shapes if isinstance(shape, Text) and shape.font.size > 10 and shape.text[1:]]


def test_a_run_with_loops_opens_as_a_program_until_the_user_chooses_another_view(lowering):
    assert lowering.model.view_kind is ViewKind.PROGRAM
    lowering.press("W", "Left")
    assert lowering.model.view_kind is ViewKind.WHOLE
    lowering.press("G", "Left")
    assert lowering.model.view_kind is ViewKind.PROGRAM


def test_a_selected_line_lights_its_operands_and_users_on_each_side(lowering):
    canvas = lowering.window.pane.canvas
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=point_on(lowering, "memref.load"))
    assert lowering.model.selected[0].name == "memref.load"
    assert lit(lowering) == ["@scale(%arg0, %arg1)", "^bb1(%2)", "%4 = memref.load %arg0[%2]", "%5 = arith.mulf %4, %1"]
    lowering.press("1")
    wait_for_line(lowering, "%2 = memref.load")
    assert lit(lowering)[1:] == ["for %arg2 = 0 to 16", "%2 = memref.load %arg0[%arg2]", "%3 = arith.mulf %2, %1"]


def test_a_double_click_folds_a_loop(user):
    user.open(LOG)
    QTest.mouseDClick(user.window.pane.canvas, Qt.MouseButton.LeftButton, pos=point_on(user, "for "))
    user.wait(lambda: not any("memref.load" in line.title for line in lines(user)))
    assert [chip.kind for chip in wait_for_line(user, "for ").chips] == ["fold"]


def open_step_with_far_marks(user, tmp_path, lines_between):
    stores = "  memref.store %a, %m[] : memref<f32>\n" * lines_between
    path = tmp_path / "far.mlir"
    path.write_text(
        "func.func @f(%m: memref<f32>, %x: f32) -> f32 {\n  %a = arith.negf %x : f32\n  %b = arith.negf %x : f32\n"
        f"{stores}  return %b : f32\n}}\n"
    )
    user.open(path, "cse")
    user.model.seek(1)


@pytest.mark.parametrize("side", "12")
def test_the_lines_between_far_marks_are_folded_until_a_click(user, tmp_path, side):
    open_step_with_far_marks(user, tmp_path, 60)
    user.press(side)
    canvas, gap = user.window.pane.canvas, wait_for_line(user, "⋯")
    assert [chip.text for chip in gap.chips] == ["▸ 54 ops"]
    assert sum("memref.store" in line.title for line in lines(user)) == 6
    assert all(0 < canvas.box_of(user.op(name).id).top < canvas.height() for name in ("%a", "func.return"))
    first = canvas.box_of(user.op("%a").id)
    at = QPoint(int(first.left + gap.chips[0].x + 8), int(first.top + gap.y - wait_for_line(user, "%a = ").y + 9))
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=at)
    user.wait(lambda: sum("memref.store" in line.title for line in lines(user)) == 60)


def test_marks_that_are_thousands_of_lines_apart_are_in_one_view(user, tmp_path):
    open_step_with_far_marks(user, tmp_path, 5_100)
    canvas = user.window.pane.canvas
    assert [chip.text for chip in wait_for_line(user, "⋯").chips] == ["▸ 5,094 ops"]
    assert all(0 < canvas.box_of(user.op(name).id).top < canvas.height() for name in ("%a", "func.return"))


def test_a_step_that_makes_many_blocks_keeps_its_jumps_and_a_key_goes_to_its_next_mark(user):
    user.open(FIXTURES / "matmul_lowering.log.xz")
    user.model.seek(next(record for record in user.model.cursor.trace.passes if "scf-to-cf" in record.name).steps[0])
    canvas = user.window.pane.canvas
    user.wait(lambda: any("back" in edge.classes for edge in canvas.scene().edges))

    def below():
        return canvas._scheduler.viewport.marks_out_of_view()["below"].total()

    at_first = below()
    assert at_first > 20
    user.press("M")
    user.wait(lambda: below() < at_first)


def test_find_lists_the_fusion_that_holds_an_operator_first(user, tmp_path):
    path = tmp_path / "fused.hlo"
    path.write_text(
        "HloModule m\n\nc {\n  a = f32[2] parameter(0)\n  ROOT t = f32[2] tanh(a)\n}\n\n"
        "ENTRY e {\n  p = f32[2] parameter(0)\n  ROOT f = f32[2] fusion(p), kind=kLoop, calls=c\n}\n"
    )
    user.open(path)
    cursor = user.model.cursor
    assert [cursor.module.op(found.id).label for found in find(cursor, "tanh")] == ["f", "t"]


def test_the_program_stays_in_view_after_its_last_branch_is_gone(user):
    user.open(next(example.path for example in EXAMPLES if example.file == "mlir_run.tar.xz"))
    for number in range(1, 13):
        user.model.seek(number)
        assert user.model.view_kind is ViewKind.PROGRAM
    created = wait_for_line(user, "llvm.add")
    assert not created.changes
    names = [line.title.partition(" = ")[0] for line in lines(user) if " = " in line.title]
    assert len(names) == len(set(names)) > 4


@pytest.mark.parametrize("panel", ["Node", "History", "Why not?"])
def test_a_selected_label_is_answered_for_by_the_op_that_holds_its_block(lowering, panel):
    lowering.window.flip_text()
    label = next(line for line in lines(lowering) if line.title.startswith("^"))
    QTest.mouseClick(lowering.window.pane.canvas, Qt.MouseButton.LeftButton, pos=point_on(lowering, label.title))
    assert lowering.model.selection == (label.key,)
    assert [node.name for node in lowering.model.selected] == ["func.func"]
    lowering.panel(panel)
    lowering.settle()
    assert lowering.rows(panel) and not lowering.notices()
