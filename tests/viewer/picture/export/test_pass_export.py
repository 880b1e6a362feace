from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus import MATMUL_LOWERING
from examples import irstep_command, irstep_json
from irstep.compare.text.diff import DiffLine
from irstep_viewer.picture.text.wrapping import CHARACTER, WrappedLine, without_source_folders

LOCATED = """\
func.func @f(%x: i32) -> i32 {
  %0 = arith.addi %x, %x : i32 loc("/home/ann/secret project/model.py":3:1)
  %1 = arith.addi %x, %x {note = "<b>&"} : i32 loc("C:\\\\Users\\\\ann\\\\model.py":4:1)
  %2 = arith.addi %x, %x : i32 loc("/home/ann/secret project/model.py":5:1)
  %3 = "my.op"(%0, %1, %2) : (i32, i32, i32) -> i32
  return %3 : i32
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.mlir").write_text(LOCATED)


def lines_in(file):
    groups = ElementTree.parse(file).iterfind(".//{*}g[@data-op]")
    return [(group.get("class").removeprefix("node line").strip(), group.get("data-op")) for group in groups]


def test_a_pass_is_exported_with_a_group_for_each_line():
    irstep_command("export", MATMUL_LOWERING, "--pass", "lower-affine", "-o", "a.svg")
    lines = lines_in("a.svg")
    assert (lines.count(("replaced", "affine.apply")), lines.count(("created", "arith.addi"))) == (8, 8)
    irstep_command("export", MATMUL_LOWERING, "--pass", "lower-affine", "--view", "after", "-o", "b.svg")
    assert ("replaced", "affine.apply") not in lines_in("b.svg")


@pytest.mark.parametrize("out", ["a.svg", "a.html"])
def test_an_export_names_source_files_without_their_folders(tmp_path, out):
    irstep_command("export", "f.mlir", "-p", "cse", "--pass", "cse", "-o", out)
    written = (tmp_path / out).read_text(encoding="utf-8")
    assert "model.py" in written
    assert not [word for word in ("secret", "/ann", "\\ann", "<b>&") if word in written]


def test_the_page_has_the_text_and_source_of_a_step(tmp_path):
    irstep_command("export", "f.mlir", "-p", "cse", "--step", "1", "-o", "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<del>%2</del> <ins>%0</ins>" in page
    assert "<h2>Source</h2><p>model.py:5</p>" in page


def test_diff_starts_with_the_summary_and_draws_the_texts():
    irstep_command("run", "f.mlir", "-p", "cse", "-o", "g.mlir")
    summary = irstep_json("diff", "f.mlir", "g.mlir", "--text", "-o", "a.svg", status=1)["summary"]
    assert summary["operators"][0] == {"name": "arith.addi", "before": 1, "after": 0}
    assert ("replaced", "arith.addi") in lines_in("a.svg")
    assert irstep_command("diff", "f.mlir", "g.mlir", status=1).stdout.startswith("Operators: arith.addi −1")


def test_a_scope_and_a_division_are_no_folders():
    for text in ('op_name="jit(f)/jvp(M)/layer0/mul"', "A[i] = (b / c) / d", "(%0 /*index=5*/, %1)"):
        assert without_source_folders(text) == text


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 90), st.integers(0, 400), st.integers(0, 400), st.integers(40, 100))
def test_a_changed_word_stays_in_view_and_nothing_overflows(indent, before, after, columns):
    head = " " * indent + "%0 = op " + "word, " * before
    line = DiffLine(1, f"{head}NEW{' tail' * after}", "changed", 1, "op", "", [(len(head), len(head) + 3)], {}, [])
    runs = list(WrappedLine(line, columns, 4).runs(0))
    assert "".join(run.text for run in runs if run.style == "changed") == "NEW"
    assert max(run.x + len(run.text) * CHARACTER for run in runs) <= (columns + 0.01) * CHARACTER
