from PySide6.QtWidgets import QFileDialog

from series import with_an_invalid_step


def test_saving_between_two_dumps_says_so_and_offers_the_dump(user, tmp_path, monkeypatch):
    out = tmp_path / "out.mlir"
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(out)])
    user.open(with_an_invalid_step(tmp_path / "t.irstep"))
    user.press("Right", "Ctrl+S")
    user.wait(lambda: user.model.notice)
    assert user.model.notice.text.startswith("Nothing was saved.") and not out.exists()
    user.choose("Save the dump instead")
    user.wait(out.exists)
    assert "arith.muli" in out.read_text()
    user.settle()
    user.press("Right", "Ctrl+S")
    user.wait(lambda: user.model.notice and "reconstructed" in user.model.notice.text)
    assert "arith.addi" in out.read_text()


def test_a_dump_that_is_cut_off_is_listed_as_a_problem(user, negations, tmp_path):
    log, text = tmp_path / "cut.log", negations.read_text()
    dumps = [("Before", text), ("After", text[: len(text) // 2])]
    log.write_text("".join(f"// -----// IR Dump {when} A (a) //----- //\n{dump}" for when, dump in dumps))
    user.open(log)
    assert [finding.kind for finding in user.model.run.trace.findings] == ["unreadable"]
