"""Every built-in format passes the conformance suite, on its bundled examples."""

import pytest

from examples import EXAMPLES
from irstep.conformance import FormatConformance
from irstep.formats import BUILT_IN
from irstep.registry import find_format

SAMPLES = {
    "mindspore": "mindspore_switch_call.ir",
    "hlo": "xla_fusion.hlo",
    "pir": "paddle_fusion.pir",
    "cinn": "cinn_capture.cinn",
    "fx": "torch_fusion.fx",
    "mlir": "mlir_cse.mlir",
    "onnx": "onnx_encoder.onnx",
}


class TestBuiltInFormats(FormatConformance):
    @pytest.fixture(params=BUILT_IN)
    def sample(self, request):
        self.format = find_format(request.param)
        return EXAMPLES / SAMPLES[request.param]
