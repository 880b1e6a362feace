"""A fixture that installs the format that docs/formats.md builds, from the page's own code."""

import sys
import tomllib
from pathlib import Path

import pytest

from examples import manual_blocks
from irstep.plugins import installed
from irstep.registry import find_format


@pytest.fixture
def tac_installed(tmp_path, monkeypatch):
    """Writes the page's files into the working folder, with the metadata that `pip install` would leave."""
    monkeypatch.chdir(tmp_path)
    source, tests = manual_blocks("formats.md", "python")[:2]
    Path("irstep_tac.py").write_text(source)
    Path("test_tac.py").write_text(tests)
    Path("sample.tac").write_text(manual_blocks("formats.md", "text")[0])
    project = tomllib.loads(manual_blocks("formats.md", "toml")[0])["project"]
    metadata = Path("irstep_tac-1.0.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (metadata / "entry_points.txt").write_text(f"[{group}]\ntac = {points['tac']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    installed.cache_clear()
    yield
    installed.cache_clear()
    find_format.cache_clear()
    sys.modules.pop("irstep_tac", None)
