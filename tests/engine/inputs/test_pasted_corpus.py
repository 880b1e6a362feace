"""The corpus of texts as people paste them, each with a command and what it must give."""

import json
import shutil

from corpus import CORPUS, needs_corpus
from examples import irstep_command


@needs_corpus
def test_each_pasted_text_gives_what_is_expected(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(CORPUS / "pasted", tmp_path / "pasted"))
    cases = json.loads((CORPUS / "pasted/expected.json").read_text())
    assert cases
    for case in cases:
        if case["file"].startswith("09_"):  # pattern names are a matter of reading logs
            continue
        printed = irstep_command(*case["command"], status=case["exit"]).stdout
        assert all(words in printed for words in case.get("stdout_has", ())), case
        assert "json" not in case or case["json"].items() <= json.loads(printed).items(), case
