"""The window says when its input is a snippet, and compares the two IRs of one text."""

from samples import HLO


def test_a_snippet_is_announced(user, tmp_path):
    (tmp_path / "report.txt").write_text("%b = f32[] negate(%a)\n")
    user.open(tmp_path / "report.txt")
    assert user.notices() == ["This is a snippet: %a comes from outside it and is shown as an input."]


def test_the_two_irs_of_a_text_are_compared(user, tmp_path):
    (tmp_path / "report.txt").write_text(f"{HLO}became\n{HLO.replace('add(tanh.1, x.1)', 'add(x.1, x.1)')}")
    user.open(tmp_path / "report.txt")
    user.choose("Compare them")
    user.settle()
    assert user.model.cursor.trace.steps
    user.choose("Show each alone")
    user.settle()
    assert (user.notices(), user.model.cursor.trace.steps) == (["The input holds two IRs."], [])
