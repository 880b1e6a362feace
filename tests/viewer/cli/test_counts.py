"""The counts of steps, of passes and of whole IRs follow one rule."""

import pytest

import irstep
from examples import EXAMPLES, irstep_json

RUNS = {
    "xla_run.tar.xz": "",
    "xla_wrong_result.irstep": "",
    "mlir_run.tar.xz": "",
    "mlir_passes.log": "",
    "xla_fusion.hlo": "fuse",
    "torch_fusion.fx": "fuse",
    "onnx_encoder.onnx": "fuse",
    "paddle_fusion.pir": "fuse",
    "mindspore_updatestate.ir": "updatestate",
    "onnx_run.irstep": "",
    "torch_wrong_attention.irstep": "",
}


@pytest.mark.parametrize(("name", "passes"), RUNS.items())
def test_the_counts_of_steps_and_passes_add_up_to_the_totals(name, passes):
    listing = irstep_json("run", EXAMPLES / name, *(["-p", passes] if passes else []))
    assert listing["steps"]
    growth = [len(step["created"]) - len(step["erased"]) for step in listing["steps"]]
    assert sum(growth) == listing["ops_after"] - listing["ops_before"]
    cursor = irstep.run(irstep.load(EXAMPLES / name), passes) if passes else irstep.load(EXAMPLES / name)
    for record in cursor.trace.passes:
        cursor.seek_end(record)
        assert record.end.ops == cursor.module.size(), record.name
        assert record.end.created - record.end.erased == sum(growth[number - 1] for number in record.steps), record.name
