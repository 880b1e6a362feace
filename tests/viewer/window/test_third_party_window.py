from third_party import tac_installed  # noqa: F401


def test_an_installed_format_steps_in_the_window(user, tac_installed):  # noqa: F811
    user.open("sample.tac", "cse", "dce")
    user.press("Home", "Right")
    assert user.step == 1
    assert "mul x, x" in user.model.cursor.module.text()
    assert any("add" in row for row in user.rows("Rule"))
