"""The icon, the style sheet and the examples that come with irstep."""

from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).parent

ICON = _FOLDER / "icon.svg"
STYLE_SHEET = _FOLDER / "window.qss"


class Example(NamedTuple):
    file: str
    passes: tuple[str, ...]
    compiler: str
    title: str

    @property
    def path(self) -> Path:
        return _FOLDER / "examples" / self.file


EXAMPLES = (
    Example(
        "mindspore_updatestate.ir", ("updatestate",), "MindSpore", "UpdateState eliminators free the order of effects"
    ),
    Example(
        "stablehlo_refused_fusion.mlir", ("fuse",), "StableHLO", "A fusion is refused, since it would make a cycle"
    ),
    Example("torch_fusion.fx", ("fuse",), "PyTorch FX", "The pointwise ops of a transformer block fuse"),
    Example("xla_fusion.hlo", ("fuse",), "XLA HLO", "Elementwise ops merge into fusions"),
    Example("xla_run.tar.xz", (), "JAX and XLA", "A recorded run: XLA's own rewrites and fusions"),
    Example("mlir_run.tar.xz", (), "mlir-opt", "A recorded run: MLIR's own patterns and folds"),
    Example("paddle_fusion.pir", ("fuse",), "Paddle PIR", "Producers fuse into their consumers"),
    Example("mlir_cse.mlir", ("cse",), "MLIR", "Common subexpressions become one"),
    Example("cinn_capture.cinn", ("outline_parallel",), "CINN", "A parallel loop is outlined with its captures"),
    Example("mlir_passes.log", (), "mlir-opt", "A real compiler's run, from its pass log"),
    Example("torch_wrong_attention.irstep", (), "torch.compile", "A real bug: the pattern that breaks attention"),
    Example("xla_wrong_result.irstep", (), "XLA", "The rewrite that changed a result"),
    Example("onnx_run.irstep", (), "onnxscript", "A recorded run, in which one rule is wrong"),
    Example("onnx_encoder.onnx", ("fuse",), "ONNX", "Nodes of an exported encoder fuse into functions"),
    Example("mindspore_switch_call.ir", ("switch_call_monad_eliminate",), "MindSpore", "A switch call loses its monad"),
    Example("mindspore_analyze_fail.ir", (), "MindSpore", "A failed compile opens on the call at fault"),
)
"""The first is the default."""
