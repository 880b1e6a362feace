"""Oversized and damaged FX files get a result or an error, and neither a traceback nor a long wait."""

from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

import irstep
from corpus import fixture_root

MANY = 100_000
GRAPH = 'class GraphModule(torch.nn.Module):\n    def forward(self, x: "f32[2]"):\n        {}\n        return (y,)\n'


@pytest.mark.parametrize(
    ("start", "count", "method", "cause"),
    [
        (b"[],", 2**25, ZIP_DEFLATED, "limit of 64 MiB"),
        (b" ", 100, ZIP_BZIP2, "that PyTorch does not read"),
        (b"[", MANY, ZIP_DEFLATED, "not an exported program"),
    ],
)
def test_a_pt2_file_whose_graph_is_a_bomb_is_refused(start, count, method, cause, tmp_path):
    with ZipFile(tmp_path / "m.pt2", "w", method, compresslevel=1) as archive:
        archive.writestr("m/models/model.json", start * count)
    with pytest.raises(irstep.IrstepError, match=cause):
        irstep.load(tmp_path / "m.pt2")


def test_weights_that_are_a_bomb_are_never_unpacked(tmp_path, monkeypatch):
    (path := tmp_path / "m.pt2").write_bytes((fixture_root() / "fx/block.pt2").read_bytes())
    with ZipFile(path, "a", ZIP_DEFLATED) as archive:
        archive.writestr("block/data/weights/bomb", bytes(2**23))
    monkeypatch.setattr("irstep.limits.MAX_TEXT_BYTES", 2**22)
    cursor = irstep.run(path, "fuse")
    irstep.save(cursor, tmp_path / "t.irstep")
    with pytest.raises(irstep.IrstepError, match="unpacking this"):
        irstep.write(cursor, tmp_path / "out.pt2")


@pytest.mark.parametrize(
    "node",
    [
        f"y = torch.ops.aten.add.Tensor(x, {'[' * MANY}{']' * MANY})",
        f'y: "f32[{"999999999, " * MANY}1]" = torch.ops.aten.neg.default(x)',
        f"# {'File: ' * MANY}\n        y = torch.ops.aten.neg.default(x)",
    ],
    ids=["brackets", "dimensions", "comment"],
)
def test_a_huge_node_opens_without_a_cost(node, tmp_path):
    cursor = irstep.parse(GRAPH.format(node))
    assert [cursor.module.format.costs.flops(op) for op in cursor.module.ops() if op.label == "y"] == [None]
    irstep.save(cursor, tmp_path / "t.irstep")
    assert irstep.load(tmp_path / "t.irstep").module.size() == 1
