from examples import manual_blocks


def test_a_step_shows_what_its_rule_printed(user, tmp_path):
    (tmp_path / "axes.mlir").write_text(manual_blocks("rules.md", "mlir")[1])
    (tmp_path / "hasty.py").write_text(manual_blocks("rules.md", "python")[1])
    user.open(tmp_path / "axes.mlir", "hasty", rule_files=(str(tmp_path / "hasty.py"),))
    for printed in ("[1, 0] then [1, 0]", "[1, 2, 0] then [1, 2, 0]"):
        user.press("Right")
        assert [row for row in user.rows("Rule") if " then " in row] == [printed]
