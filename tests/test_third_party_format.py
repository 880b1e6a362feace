"""Installs the format that docs/formats.md builds, and uses it as the page does."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from examples import irstep_command, irstep_json, manual_blocks
from third_party import tac_installed  # noqa: F401

pytestmark = pytest.mark.usefixtures("tac_installed")


def test_the_commands_of_the_page():
    info, run, diff, export, reduce, _ = (
        shlex.split(line)[1:] for line in manual_blocks("formats.md", "sh")[0].splitlines()
    )
    sample = Path("sample.tac").read_text()
    assert irstep_json(*info)["by_name"] == {"add": 2, "const": 1, "fn": 1, "mul": 2, "print": 1, "return": 1}

    irstep_command(*run)
    kept = [line for line in sample.splitlines(True) if line.split()[0] not in ("two", "y", "unused")]
    assert Path("tidy.tac").read_text() == "".join(kept).replace("mul x, y", "mul x, x")
    compared = irstep_json(*diff, status=1)
    assert (compared["added"], compared["removed"]) == (0, 3)

    irstep_command(*export)
    assert 'data-op="add"' in Path("step.svg").read_text()

    irstep_command(*[word.replace("python", shlex.quote(sys.executable)) for word in reduce])
    assert irstep_json("info", "small.tac")["by_name"] == {"fn": 1, "mul": 1, "return": 1}


def test_it_passes_the_conformance_suite():
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_tac.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_suite_fails_a_format_that_loses_text():
    source = Path("irstep_tac.py")
    source.write_text(source.read_text().replace("between + line", "line"))
    command = [sys.executable, "-m", "pytest", "-q", "test_tac.py", "-k", "written_as_it_was_read"]
    assert "reading and writing changed the file" in subprocess.run(command, capture_output=True, text=True).stdout


def test_messages_list_it_among_the_formats():
    Path("prose.txt").write_text("Nothing to see here.\n")
    assert "three-address code" in irstep_command("info", "prose.txt", status=2).stderr


def test_the_log_of_the_page_opens_as_a_run():
    source = Path("irstep_tac.py")
    source.write_text(source.read_text() + manual_blocks("formats.md", "python")[2])
    Path("passes.log").write_text(manual_blocks("formats.md", "text")[1])
    (step,) = irstep_json("run", "passes.log")["steps"]
    assert (step["pass"], step["kind"], len(step["erased"])) == ("simplify", "observed", 1)
