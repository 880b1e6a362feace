"""Runs the code that the manual shows."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from examples import DOCS, MINDSPORE, irstep_command, irstep_json, manual_blocks


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MINDSPORE, tmp_path)


def test_the_first_rule_prints_what_the_tutorial_shows():
    Path("twice.mlir").write_text(manual_blocks("rules.md", "mlir")[0])
    first, *_, declared_pass = manual_blocks("rules.md", "python")
    Path("my_rules.py").write_text(first)
    for shown in manual_blocks("rules.md", "console")[0].split("$ irstep ")[1:]:
        command, _, output = shown.partition("\n")
        assert irstep_command(*shlex.split(command), status=int(command.startswith("why"))).stdout == output
    Path("my_rules.py").write_text(first + declared_pass)
    assert irstep_json("run", "twice.mlir", "--rules", "my_rules.py", "-p", "tidy")["ops_after"] == 6


def test_the_wrong_rule_is_caught_and_reduced():
    Path("hasty.py").write_text(manual_blocks("rules.md", "python")[1])
    check, reduce = (shlex.split(line)[1:] for line in manual_blocks("rules.md", "sh")[1].splitlines())
    assert irstep_json(*check, status=1)["first_bad_step"] >= 1
    irstep_command(*reduce)
    assert irstep_json("info", "small.ir")["ops"] <= 10
    irstep_command("check", "small.ir", *check[2:], status=1)
    Path("hasty.py").write_text(manual_blocks("rules.md", "python")[2])
    assert irstep_json(*check)["ok"]


def test_the_python_page(capsys):
    Path("page.py").write_text("".join(manual_blocks("python.md", "python")))
    runpy.run_path("page.py")
    assert capsys.readouterr().out.startswith("1 ")
    assert irstep_json("run", "updatestate.irstep")["ops_after"] == irstep_json("info", "after.ir")["ops"]
    assert Path("step3.svg").stat().st_size < Path("steps.html").stat().st_size


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
