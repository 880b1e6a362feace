import pytest

from irstep.ir.labels import Importance
from irstep.registry import find_format


@pytest.mark.parametrize(
    ("format", "operator", "importance"),
    [
        ("hlo", "get-tuple-element", Importance.NONE),
        ("hlo", "convert", Importance.DATA_MOVEMENT),
        ("hlo", "convolution", Importance.MATRIX_PRODUCT),
        ("mlir", "stablehlo.broadcast_in_dim", Importance.RESHAPING),
        ("mlir", "tosa.fully_connected", Importance.ARITHMETIC),
        ("onnx", "ConvTranspose", Importance.MATRIX_PRODUCT),
        ("onnx", "DequantizeLinear", Importance.ARITHMETIC),
        ("mindspore", "BatchMatMulExt", Importance.MATRIX_PRODUCT),
        ("fx", "torch.ops.aten.addmm.default", Importance.MATRIX_PRODUCT),
        ("pir", "pd_op.softmax", Importance.REDUCTION),
    ],
)
def test_an_operator_is_ranked_by_its_name(format, operator, importance):
    assert find_format(format).labels.importance(operator) is importance
