"""Follows docs/rules.md as a reader would: saves each file that it shows, and runs each command."""

import re
import shlex
from pathlib import Path

from examples import DOCS, irstep_command, irstep_json, manual_blocks

SAVED_OR_RUN = re.compile(r"as `([\w.]+)`(?: again)?:\n\n```\w+\n(.*?)```|```console\n(.*?)```", re.S)


def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    commands = []
    for name, content, console in SAVED_OR_RUN.findall((DOCS / "rules.md").read_text(encoding="utf-8")):
        if name:
            Path(name).write_text(content)
        for shown in console.split("$ irstep ")[1:]:
            command, _, output = shown.partition("\n")
            commands.append(command.split()[0])
            done = irstep_command(*shlex.split(command), status=int(commands[-1] in ("why", "check")))
            assert done.stdout + capfd.readouterr().out == output
    assert commands == ["run", "why", "check", "reduce", "why", "run"]
    assert irstep_json("check", "axes.mlir", "--rules", "hasty.py", "-p", "hasty")["ok"]

    declared_pass = next(block for block in manual_blocks("rules.md", "python") if "Pass(" in block)
    Path("my_rules.py").write_text(Path("my_rules.py").read_text() + declared_pass)
    assert irstep_json("run", "twice.mlir", "--rules", "my_rules.py", "-p", "tidy")["ops_after"] == 6
