import re
import weakref

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QPlainTextEdit

import irstep
from irstep.inputs import open_input
from irstep.trace_file import save
from irstep_assets import EXAMPLES
from irstep_viewer.window.dialogs.code import show_code
from irstep_viewer.window.state.captions import check_summary
from irstep_viewer.window.state.navigation import show_problem


@pytest.fixture
def log(negations, tmp_path):
    first = negations.read_text()
    second = first.replace("tanh", "cosine")
    dumps = [("Before A (a)", first), ("After A (a)", first), ("After B (b)", first), ("After C (c)", second)]
    path = tmp_path / "passes.log"
    path.write_text("".join(f"// -----// IR Dump {title} //----- //\n{text}\n" for title, text in dumps))
    return path


def drop(user, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    keys = Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, keys))
    user.settle()


def test_each_example_opens_from_the_welcome_page(user):
    for example, card in zip(EXAMPLES, user.window.welcome.cards, strict=True):
        card.click()
        user.settle()
        notices = ["The results first change at step 1."] * ("_wrong_" in example.file)
        assert (user.model.run.job.path, user.notices()) == (str(example.path), notices)
        assert user.model.cursor.trace.steps or user.model.annotation
        for _ in user.model.cursor.trace.steps[:3]:
            user.press("Right")
            assert user.window.pane.sentence.text() and user.panel("IR text").text.lines
            user.window.grab()
    user.press("Ctrl+W")
    assert user.window.welcome.isVisible()


def test_paste_drop_and_two_files(user, negations, tmp_path):
    QGuiApplication.clipboard().setText(f"```mlir\n{negations.read_text()}```\n")
    user.press("Ctrl+V")
    user.settle()
    assert user.model.run.input_ops == 11
    other = tmp_path / "other.mlir"
    other.write_text(negations.read_text().replace("tanh", "cosine"))
    drop(user, negations, other)
    assert user.window.windowTitle().startswith("negations.mlir → other.mlir")
    user.press("End")
    assert user.model.cursor.module.text() == other.read_text()


def test_bad_input_is_a_line_and_leaves_what_is_open(user, negations, tmp_path):
    empty = tmp_path / "<b>empty.ir"
    empty.touch()
    drop(user, empty)
    assert user.notices() == [f"{empty}:1: the file is empty"] and user.window.welcome.isVisible()
    assert all(
        label.textFormat() == Qt.TextFormat.PlainText for label in user.window.findChildren(QLabel) if label.text()
    )
    drop(user, negations)
    assert user.notices() == []
    drop(user, empty)
    assert user.model.run.job.path == str(negations) and len(user.notices()) == 1
    user.open(negations, "ces")
    assert "unknown pass ces" in user.notices()[0]


def test_a_failed_analysis_opens_on_the_failing_call(user):
    user.open(EXAMPLES[0].path.with_name("mindspore_analyze_fail.ir"))
    (problem,) = [problem for problem in user.model.cursor.module.problems if problem.severity == "diagnostic"][:1]
    assert user.model.selection == (problem.op,)
    assert user.window.pane.sentence.text() == problem.message
    user.window.resize(1280, 1000)
    user.model.select(())
    show_problem(user.model, problem)
    user.window.resize(1280, 600)
    user.wait(lambda: user.window.height() == 600)
    assert any(line.op and line.op.id == problem.op for line in user.panel("IR text").text.lines[:-1])


def test_a_variable_error_is_not_put_down_to_the_compiler(user):
    text = "function f (_A)\n{\n  int32 t = 1\n  int32 t = 2\n  A[0] = t\n}\n"
    user.open("twice.cinn", text=text)
    assert user.model.annotation[1:] == ("Line 4", "t is already defined at line 3")
    assert not any("compiler" in row for row in user.rows("Rule"))


def test_a_stored_trace_opens_and_is_checked(user, tmp_path):
    stored = tmp_path / "run.irstep"
    save(stored, [irstep.run(EXAMPLES[0].path, "updatestate").trace])
    user.open(stored)
    assert user.notices() == [] and "steps pass the checks" in check_summary(user.model.run)


def test_a_saved_trace_holds_every_series_and_opens_on_the_one_shown(user, negations, tmp_path, monkeypatch):
    traces = [irstep.run(negations, "cse").trace for _ in range(3)]
    for trace, name in zip(traces, "abc", strict=True):
        trace.name = name
    save(tmp_path / "run.irstep", traces)
    user.open(tmp_path / "run.irstep", series="b")
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "again.irstep")])
    user.press("Ctrl+Shift+S")
    user.settle()
    assert [series.name for series in open_input(str(tmp_path / "again.irstep"))] == ["b", "a", "c"]


def test_a_gap_between_equal_dumps_is_not_on_the_timeline(user, tmp_path):
    text = EXAMPLES[0].path.with_name("xla_fusion.hlo").read_text()
    (tmp_path / "dumps").mkdir()
    for name in (
        "before_optimizations",
        "0000.tidy.after_pipeline-start.before_dce",
        "0001.tidy.after_dce.before_pipeline-end",
        "0002.late.after_pipeline-start.before_cse",
    ):
        (tmp_path / "dumps" / f"module_0000.jit_f.{name}.txt").write_text(text)
    user.open(tmp_path / "dumps")
    assert [record.name for record in user.model.run.trace.passes] == ["before tidy", "dce", "before late"]
    assert user.rows("Steps")[1:] == ["tidy", "dce"]


def test_a_log_is_a_timeline_and_passes_run_from_its_snapshots(user, log):
    user.open(log)
    assert user.rows("Steps")[1] == "2 passes changed nothing"
    user.click("Steps", "changed nothing")
    assert user.rows("Steps")[2:4] == ["a @main", "b @main"]
    user.press("Right")
    assert "observed" in user.rows("Rule")
    user.press("End", "Ctrl+R")
    user.settle()
    dialog = QApplication.activeModalWidget()
    for name in ("cse", "fuse"):
        dialog.available.setCurrentItem(dialog.available.findItems(name, Qt.MatchFlag.MatchExactly)[0])
        dialog.add()
    dialog.shift(-1)
    dialog.order.setCurrentIndex(1)
    dialog.run_button.click()
    user.settle()
    run = user.model.run
    assert [record.name for record in run.trace.passes] == ["fuse", "cse"] and run.job.options.order == "results-first"
    assert "cosine" in run.plan.source.text
    user.choose("Back to the whole run")
    user.settle()
    assert [record.name for record in user.model.run.trace.passes] == ["a", "b", "c"]


def test_exports_and_saves(user, negations, write_rule, tmp_path, monkeypatch):
    def save(key, name):
        monkeypatch.setattr(QFileDialog, "exec", lambda dialog: 1)
        monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / name)])
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / name))
        user.press(key)
        user.settle()
        return tmp_path / name

    user.open(negations, "mine", rule_files=write_rule())
    original = negations.read_text()
    user.press("Right")
    assert len(re.findall(r'class="node[^"]* replaced', save("Ctrl+E", "step.svg").read_text())) == 2
    assert save("Ctrl+E", "step.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(save("Ctrl+Shift+E", "steps").glob("*.svg"))) == 2
    assert "Twice" in save("Ctrl+Shift+H", "page.html").read_text()
    assert save("Ctrl+S", "out.mlir").read_text() == user.model.cursor.module.text() != original
    assert len(irstep.load(save("Ctrl+Shift+S", "run.irstep")).trace.steps) == 2
    assert save("Ctrl+S", negations.name).read_text() == original and "it is the input" in user.notices()[0]
    user.wait(lambda: user.window.pane.canvas.scene().nodes)
    user.press("Ctrl+Shift+C")
    copied = QGuiApplication.clipboard().mimeData()
    assert copied.hasImage() and b"stablehlo.negate" in copied.data("image/svg+xml").data()
    QGuiApplication.clipboard().clear()


def test_code_is_shown_at_its_line(qtbot, write_rule):
    dialog = show_code(write_rule()[0], 3)
    assert dialog.findChild(QPlainTextEdit).textCursor().block().text() == "def twice(match, rewriter):"
    dialog.close()


def test_a_pass_that_failed_is_named_above_the_canvas(user, negations):
    dump = "// -----// IR Dump {} //----- //\n" + negations.read_text().replace("{", "{{").replace("}", "}}") + "\n"
    text = dump.format("Before A (a)") + "in.mlir:2:8: error: it broke\n" + dump.format("After A Failed (a)")
    user.open("failed.log", text=text)
    assert user.notices() == ["The pass a failed: in.mlir:2:8: error: it broke"]
    user.press("F8")
    assert user.model.cursor.current_pass.name == "a"


FAILING = """\
func.func @f(%arg0: f32, %arg1: f64) {
  %cst = arith.constant 1.0 : f32
  %0 = arith.addf %arg0, %cst : f32 loc("src/in.mlir":3:8)
  %1 = arith.addf %0, %cst : f32
  %2 = arith.addf %arg1, %arg1 : f64
  %3 = arith.cmpf olt, %arg0, %arg0 : f32
  %4 = arith.cmpf oeq, %arg0, %arg0 : f32
  return
}
"""
_NOTE = "in.mlir:9:1: error: it broke\nin.mlir:9:1: note: see current operation: "
_FAST = "fastmath = #arith.fastmath<none>"


@pytest.mark.parametrize(
    ("message", "marked"),
    [
        ("in.mlir:3:8: error: it broke", ["%0"]),
        (_NOTE + f'%2 = "arith.addf"(%1, %0) <{{{_FAST}}}> : (f32, f32) -> f32', ["%1"]),
        (_NOTE + f'\n%9 = "arith.addf"(%7, %7) <{{{_FAST}}}> : (f64, f64) -> f64', ["%2"]),
        (_NOTE + f'%9 = "arith.cmpf"(%7, %7) <{{{_FAST}, predicate = 1 : i64}}> : (f32, f32) -> i1', ["%4"]),
        ("in.mlir:9:1: error: failed to legalize operation 'arith.cmpf'", ["%3", "%4"]),
        ("in.mlir:9:1: error: 'arith.mulf' op is gone", []),
    ],
)
def test_going_to_a_failed_pass_selects_the_op_of_its_message(user, message, marked):
    before, after = (
        f"// -----// IR Dump {title} //----- //\n{FAILING}\n" for title in ("Before A (a)", "After A Failed (a)")
    )
    user.open("failed.log", text=f"{before}{message}\n{after}")
    for go in (lambda: user.press("F8"), lambda: user.click("Problems", "error")):
        user.model.seek(0)
        user.model.select(())
        go()
        assert [op.label for op in user.model.selected] == marked[:1]
        if marked:
            assert user.model.annotation.overlay.blamed == tuple(user.op(name).id for name in marked)
            assert ("2 ops fit the message" in user.model.annotation.sentence) == bool(marked[1:])


def test_a_run_that_stopped_in_type_inference_opens_on_the_failing_call(user, tmp_path):
    dumps = tmp_path / "dumps"
    (dumps / "rank_0" / "om").mkdir(parents=True)
    (dumps / "00_bootstrap_0000.ir").write_bytes(EXAMPLES[0].path.read_bytes())
    (dumps / "rank_0/om/analyze_fail.ir").write_bytes(
        EXAMPLES[0].path.with_name("mindspore_analyze_fail.ir").read_bytes()
    )
    user.open(dumps)
    assert user.window.pane.title.text() == "The compiler's error"
    assert sum(row.startswith("type_error.py:") for row in user.rows("Rule")) == 2, "the outermost frame has no line"


def test_an_export_is_folded_as_the_canvas_is(user, negations, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(tmp_path / "out.svg")])
    user.open(negations)
    user.press("P", "Ctrl+E")
    user.settle()
    assert 'class="node argument"' in (tmp_path / "out.svg").read_text()


def test_a_copy_right_after_a_step_has_the_picture_of_that_step(user, negations, write_rule, monkeypatch):
    user.open(negations, "mine", rule_files=write_rule())
    user.wait(lambda: user.window.pane.canvas.scene().nodes)
    monkeypatch.setattr("irstep_viewer.window.canvas.scheduler._SLICE", 0)
    user.model.seek(2)
    user.window.menus.actions["copy"].trigger()
    svg = bytes(QGuiApplication.clipboard().mimeData().data("image/svg+xml").data()).decode()
    QGuiApplication.clipboard().clear()
    assert len(re.findall(r'class="node[^"]* replaced', svg)) == 2


def test_a_closed_run_is_freed(user, negations):
    user.open(negations)
    user.model.select([user.op("%2").id])
    user.press("Ctrl+4")
    module = weakref.ref(user.model.cursor.module)
    user.open_example()
    user.wait(lambda: module() is None)
