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


def test_the_python_page(capsys):
    Path("page.py").write_text("".join(manual_blocks("python.md", "python")))
    runpy.run_path("page.py")
    assert capsys.readouterr().out.startswith("1 ")
    assert irstep_json("run", "updatestate.irstep")["ops_after"] == irstep_json("info", "after.ir")["ops"]
    assert Path("step3.svg").stat().st_size < Path("steps.html").stat().st_size


@pytest.mark.parametrize("page", ["../README.md", "tutorial.md"])
def test_the_first_commands_work_as_typed(page):
    lines = re.findall(r"(?m)^irstep (.*)", "".join(manual_blocks(page, "sh")))
    assert lines
    for words in (shlex.split(line, comments=True) for line in lines):
        opens_window = words[0].startswith("example:")
        irstep_command(*["info"] * opens_window, *words, status=int("--with" in words))


def test_an_unknown_example_lists_the_known_ones():
    assert "example:mlir_cse" in irstep_command("info", "example:", status=2).stderr


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
