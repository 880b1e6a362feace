"""The rows on ONNX: the first picture against Netron, memory on a 2 GB model, and what recording an export costs."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.inputs import CORPUS, SCRATCH, unpacked
from benchmarks.measure import RUNS, BenchmarkRow, faster, faster_than_limit, met
from benchmarks.recorded_rows import python_with, recording_row
from benchmarks.window_rows import first_picture, peer_time, probe
from irstep.formats.onnx import schema, wire

_DOWNLOAD = "import huggingface_hub as hub; print(hub.hf_hub_download('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx'))"
_LAYERS, _WIDTH = 480, 1024
_MOST_MEGABYTES = 300
_LIMIT = 60


def _minilm() -> Path:
    cached = subprocess.check_output([python_with("torch"), "-c", _DOWNLOAD], text=True).splitlines()[-1]
    return Path(shutil.copy(cached, SCRATCH / "minilm.onnx"))


def _two_gigabytes() -> Path:
    """A chain of matrix products whose weights are in the file itself. Repeated graph fields merge into one graph."""
    type = {"tensor_type": {"elem_type": 1, "shape": {"dim": [{"dim_value": 1}, {"dim_value": _WIDTH}]}}}
    graph = {
        "name": "chain",
        "node": [{"op_type": "MatMul", "input": [f"x{n}", f"w{n}"], "output": [f"x{n + 1}"]} for n in range(_LAYERS)],
        "input": [{"name": "x0", "type": type}],
        "output": [{"name": f"x{_LAYERS}", "type": type}],
    }
    with (path := SCRATCH / "large.onnx").open("wb") as stream:
        stream.write(
            schema.new("Model", ir_version=10, graph=graph, opset_import=[{"version": 20}]).SerializeToString()
        )
        for number in range(_LAYERS):
            weight = {"name": f"w{number}", "data_type": 1, "dims": [_WIDTH] * 2, "raw_data": bytes(4 * _WIDTH**2)}
            encoded = schema.new("Graph", initializer=[weight]).SerializeToString()
            stream.writelines([wire.header(7, len(encoded)), encoded])
    return path


def rows() -> Iterator[BenchmarkRow]:
    for model, path, target in (("all-MiniLM-L6-v2", _minilm(), 3), ("5k nodes", unpacked("mlp_large.onnx"), 10)):
        what, ours = f"Process start to the first picture, {model}", first_picture(path)
        theirs = median(peer_time("netron", path, _LIMIT) for _ in range(RUNS))
        yield (
            faster(what, ours, "Netron", theirs, target)
            if theirs < _LIMIT
            else faster_than_limit(what, ours, "Netron", _LIMIT, target)
        )
    megabytes = probe("pan", large := _two_gigabytes())["megabytes"]
    large.unlink()
    what, is_met = "Peak memory, window and workers, a 2 GB model", met(megabytes <= _MOST_MEGABYTES)
    yield BenchmarkRow(what, f"{megabytes:.0f} MB", "", "", f"{_MOST_MEGABYTES} MB", is_met)
    driver = CORPUS / "onnx" / "drivers" / "export_block.py"
    yield recording_row("onnxscript on an export", [python_with("torch"), driver])
