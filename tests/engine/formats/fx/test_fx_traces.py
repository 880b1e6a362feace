"""What a saved trace holds of a graph and of its recording."""

import json
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest

import irstep
from compilers import TESTS
from corpus import fixture_root
from examples import irstep_command, irstep_json
from irstep import trace_file
from irstep.inputs.recordings import MANIFEST

GRAPH = """
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[2]"):
        # File: FOLDER/src/net.py:3 in forward, code: return x * self.w + torch.tensor([0.25, 0.75])
        w: "f32[2]" = self._frozen_param0  # values: [1234.5, 2345.5]
        c: "f32[2]" = self._tensor_constant0  # values: [0.25, 0.75]
        # File: /home/someone/venv/site-packages/torch/nn/linear.py:9 in forward, code: return F.linear(x)
        a: "f32[2]" = torch.ops.aten.mul.Tensor(x, w)
        b: "f32[2]" = torch.ops.aten.add.Tensor(a, c)
        d: "f32[2]" = torch.ops.aten.neg.default(b)
        return (d,)
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(file):
    return trace_file.unpack(Path(file).read_bytes(), "")


def source_files(file):
    module = irstep.load(file).module
    return {line.file for op in module.ops() for line in module.format.location(op)}


def test_weights_are_kept_only_when_asked_and_folders_never(tmp_path):
    Path("g.py").write_text(GRAPH.replace("FOLDER", str(tmp_path)))
    irstep_command("run", "g.py", "-p", "fuse", "--trace", "t.irstep")
    irstep_command("run", "g.py", "-p", "fuse", "--trace", "whole.irstep", "--weights")
    assert [b"1234.5" in stored(file) for file in ("t.irstep", "whole.irstep")] == [False, True]
    assert b"# values: [0.25, 0.75]" in stored("t.irstep")
    for file in ("t.irstep", "whole.irstep"):
        assert b"someone" not in stored(file) and bytes(tmp_path) not in stored(file)
        assert source_files(file) == {"src/net.py", "torch/nn/linear.py"}


@pytest.mark.parametrize("options", [[], ["--weights"]])
def test_the_trace_of_a_pt2_file_has_no_folders(options):
    with ZipFile(fixture_root() / "fx/block.pt2") as old, ZipFile("m.pt2", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'File \\"', b'File \\"/home/someone/'))
    assert all(file.startswith("/home/someone/") for file in source_files("m.pt2"))
    irstep_command("run", "m.pt2", "-p", "fuse", "--trace", "t.irstep", *options)
    assert b"someone" not in stored("t.irstep") and source_files("t.irstep")
    irstep_command("run", "t.irstep", "-o", "out.pt2", status=0 if options else 2)


def test_every_series_of_a_run_and_of_its_trace_says_what_was_not_recorded(tmp_path):
    with tarfile.open(TESTS / "fixtures/torch/recording.tar.xz") as archive:
        archive.extractall("run", filter="data")
    note = "the fusions may not have been recorded: OSError: 'NAME'"
    next(Path("run").rglob(MANIFEST)).write_text(json.dumps({"notes": [note.replace("NAME", "/home/someone/NAME")]}))
    assert "incomplete recording: the fusions" in irstep_command("run", "run", "--trace", "t.irstep").output
    assert {tuple(trace.omissions) for trace in trace_file.load("t.irstep")} == {(note,)}
    assert irstep_json("run", "t.irstep")["not_recorded"] == [note]
    assert f"the recording: {note}" in irstep_command("check", "t.irstep").output
