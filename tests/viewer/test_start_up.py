"""A plain file is shown without the code that only later work needs."""

import os
import subprocess
import sys

import pytest

import irstep

MLIR = "func.func @f(%x: i32) -> i32 {\n  %0 = arith.addi %x, %x : i32\n  return %0 : i32\n}\n"
COMMAND = (
    "import atexit, sys; from irstep_viewer.cli import main\n"
    "atexit.register(lambda: print(*sys.modules)); main(sys.argv[1:])"
)
ENGINE = (
    *("api", "public", "compare", "two_runs", "record", "reduction", "trace_file", "passes", "rewrite", "ir.reports"),
    *("numerics.check", "analysis.checks", "runs.from_dumps", "runs.rerunning", "inputs.archives", "formats.mlir.logs"),
)
LIBRARIES = ("numpy", "rich", "rustworkx", "graphviz", "pygraphviz", "google", "xopen", "multiprocessing")
LATER = (*(f"irstep.{name}" for name in ENGINE), *LIBRARIES, "importlib.metadata")
LATER_IN_THE_WINDOW = (
    "irstep_viewer.picture.export",
    *(f"irstep_viewer.window.{name}" for name in ("dialogs", "exporter", "welcome", "comparison_page")),
    *(f"irstep_viewer.window.panels.{name}" for name in ("why_not", "history", "fired", "problems")),
    "irstep_viewer.window.canvas.text_canvas",
)


@pytest.mark.parametrize(
    ("arguments", "later"),
    [
        (["f.mlir", "--screenshot", "f.png"], (*LATER, *LATER_IN_THE_WINDOW)),
        (["export", "f.mlir", "-o", "f.svg"], (*LATER, "PySide6", "irstep_viewer.window")),
    ],
    ids=["window", "export"],
)
def test_later_code_is_not_imported(tmp_path, arguments, later):
    (tmp_path / "f.mlir").write_text(MLIR)
    variables = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    command = [sys.executable, "-c", COMMAND, *arguments]
    imported = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True, timeout=120).split()
    assert (tmp_path / arguments[-1]).exists()
    assert set(later).intersection(imported) == set()
    formats = [name for name in imported if name.startswith("irstep.formats.") and name.endswith(".format")]
    assert formats == ["irstep.formats.mlir.format"]


def test_the_package_has_its_public_names_and_its_modules():
    assert {"load", "Format"} <= set(irstep.__all__) <= set(dir(irstep))
    assert irstep.rewrite.Pass is irstep.Pass
    with pytest.raises(AttributeError, match="module 'irstep' has no attribute 'lode'"):
        irstep.lode  # noqa: B018
