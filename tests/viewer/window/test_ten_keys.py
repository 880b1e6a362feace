"""Everyday questions about real compiler output, each answered in a 1366×768 window within ten keys or clicks."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from corpus import CORPUS, FIXTURES, MATMUL_LOWERING, fixture_files, needs_corpus

HISTORY = "Ctrl+5"
MINDSPORE = CORPUS / "mindspore/large"
PADDLE = CORPUS / "paddle/transformer_train_5k.pir"


class Asker:
    """A user whose every key and click counts, each letter of a word too."""

    def __init__(self, user):
        self.user, self.model, self.canvas, self.spent = user, user.model, user.window.pane.canvas, 0
        user.window.resize(1366, 768)

    def open(self, path, **more):
        self.user.open(path, **more)
        self._spend(0)

    def press(self, *keys):
        for key in keys:
            self.user.press(key)
            self._spend(1)

    def find(self, letters):
        self.press("Ctrl+F")
        QTest.keyClicks(self.user.window.focusWidget(), letters)
        self._spend(len(letters))
        self.press("Return")

    def click_row(self, panel, words):
        """Click a row that is in view without scrolling."""
        assert self.user.window.docks.by_title[panel].is_on_screen
        rows = self.user.panel(panel).list
        index = rows.model().index(next(at for at, row in enumerate(rows.rows()) if words in row.spoken))
        assert rows.viewport().rect().contains(rows.visualRect(index).center())
        self.user.click(panel, words)
        self._spend(1)

    def click_darkest_box(self):
        self.user.wait(lambda: any(node.heat for node in self.in_view()))
        box = self.canvas.box_of(max(self.in_view(), key=lambda node: node.heat).key)
        QTest.mouseClick(self.canvas, Qt.MouseButton.LeftButton, pos=QPoint(*map(int, box.centre)))
        self._spend(1)

    def reads(self, panel):
        assert self.user.window.docks.by_title[panel].is_on_screen
        return self.user.rows(panel)

    def in_view(self):
        viewport = self.canvas._scheduler.viewport
        return [node for node, box in viewport.stack.nodes() if viewport.area.contains(*box.centre)]

    def titles(self):
        return [node.title for node in self.in_view()]

    def selected(self):
        return next(node for node in self.in_view() if node.key == self.model.selection[-1])

    def _spend(self, keys):
        self.spent += keys
        assert self.spent <= 10
        self.user.settle()
        self.user.wait(lambda: not (self.canvas.isVisible() and self.canvas._scheduler.is_behind))


@pytest.fixture
def ask(user):
    return Asker(user)


def test_which_fmul_came_from_the_matmul(ask):
    ask.open(MATMUL_LOWERING)
    ask.find("mat")
    ask.press(HISTORY)
    ask.click_row("History", "llvm.fmul")
    assert ask.selected().op == "llvm.fmul" and ask.model.cursor.number == len(ask.model.cursor.trace.steps)


def test_in_which_order_the_loops_run(ask):
    ask.open(MATMUL_LOWERING)
    ask.find("mulf")
    bounds = [title.partition(" = ")[2] for title in ask.titles() if title.startswith("for ")]
    assert bounds[:6] == ["0 to 64 step 16", "0 to 256 step 32", "0 to 128 step 8", "0 to 16", "0 to 32", "0 to 8"]


def test_where_two_runs_first_differ(ask):
    ask.open(MATMUL_LOWERING, against=str(FIXTURES / "matmul_identity_layout.log.xz"))
    assert ask.user.window.comparison_page.title.text() == "one-shot-bufferize"


@needs_corpus
def test_how_the_dispatches_were_formed(ask):
    ask.open(CORPUS / "work/iree.log.xz")
    ask.find("disp")
    assert "form-dispatch-regions" in ask.model.cursor.current_pass.name
    assert ask.selected().op == "flow.dispatch.region"
    assert any("moved" in node.classes and node.op == "linalg.generic" for node in ask.in_view())
    ask.press("Right")
    assert [node.op for node in ask.in_view() if "created" in node.classes].count("flow.dispatch.region") == 3


@needs_corpus
def test_where_layouts_change_and_from_what_to_what(ask):
    ask.open(CORPUS / "work/triton.log.xz")
    ask.find("layo")
    assert (ask.selected().op, ask.selected().layout) == ("ttg.convert_layout", "blocked → slice 1 of blocked")
    first = ask.selected().key
    ask.press("F3")
    assert ask.selected().key != first and ask.selected().op == "ttg.convert_layout" and "→" in ask.selected().layout


def test_why_two_ops_were_not_fused(ask):
    ask.open(FIXTURES / "transformer.opt.hlo.xz")
    ask.find("dot")
    ask.press("Shift+Down", "Y")
    assert len(ask.model.selection) == 2
    assert any("uses the other" in row for row in ask.reads("Why not?"))


def test_what_costs_most(ask):
    ask.open(FIXTURES / "adamw_8k.mlir.xz")
    ask.click_darkest_box()
    assert {"layer × 8", "1,672 ops in Backward", "Costliest ops"} <= set(ask.reads("Node"))


def test_what_a_models_parts_are_and_where_attention_is(ask):
    ask.open(FIXTURES / "adamw_8k.mlir.xz")
    assert {"Embed_0", "layer × 8", "head", "loss", "optax"} <= set(ask.titles())
    ask.find("att")
    assert ask.selected().title == "attn" and "46 ops in Forward › layer0" in ask.reads("Node")


def test_which_fusion_is_the_matmul(ask):
    ask.open(FIXTURES / "transformer.opt.hlo.xz")
    ask.find("dot")
    assert ask.selected().title == "fusion: dot"


@needs_corpus
def test_what_remat_changed(ask):
    ask.open(CORPUS / "work/transformer_remat.opt.hlo.xz")
    ask.find("rec")
    assert ask.selected().title == "Recomputed" and "10 MFLOP, 9.0% of the graph" in ask.reads("Node")


def test_which_rewrite_did_this(ask):
    ask.open(fixture_files("paddle/recorded/manager.log")[0])
    ask.find("matm")
    ask.press(HISTORY)
    ask.click_row("History", "FusePattern")
    assert ask.model.cursor.step.origin == "recorded" and "FusePattern" in ask.user.window.pane.title.text()


@needs_corpus
@pytest.mark.parametrize(("file", "blocks"), [("transformer_4k.before", 14), ("transformer_44k.final", 140)])
def test_the_parts_attention_and_costs_of_a_mindspore_training_graph(ask, file, blocks):
    ask.open(MINDSPORE / f"{file}.ir.xz")
    assert {f"Block × {blocks}", "_loss_fn-MSELoss", "optimizer-Adam"} <= set(ask.titles())
    assert {"Forward", "Backward"} <= {frame.title for frame in ask.canvas.scene().frames}
    ask.click_darkest_box()
    assert any("FLOP" in row for row in ask.reads("Node")) and "Costliest ops" in ask.reads("Node")
    ask.find("query")
    assert ask.selected().title == "query-Dense"


@needs_corpus
def test_the_parts_attention_and_costs_of_a_paddle_training_graph(ask):
    ask.open(PADDLE)
    assert {"TransformerEncoderLayer × 22", "adam_ × 352"} <= set(ask.titles())
    ask.click_darkest_box()
    assert any(row.startswith("6.4 MFLOP for a batch of 1") for row in ask.reads("Node"))
    ask.find("att")
    assert ask.selected().title == "MultiHeadAttention"
