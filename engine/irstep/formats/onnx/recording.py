"""Records onnxscript, onnx-ir and onnxruntime."""

from irstep.formats.onnx import onnx_ir_hooks, onnxruntime_hooks
from irstep.record import Launch, Recorder


class OnnxRecorder(Recorder):
    compilers = ("onnxscript", "onnxruntime")

    def prepare(self, launch: Launch) -> None:
        numbers = launch.options.numbers
        launch.add_hook(onnx_ir_hooks.follow_passes, after_import="onnx_ir")
        launch.add_hook(onnx_ir_hooks.follow_rule_sets, after_import="onnxscript")
        if not launch.options.passes_only:
            launch.add_hook(onnx_ir_hooks.follow_rules, after_import="onnxscript")
            launch.add_hook(onnx_ir_hooks.follow_folds, after_import="onnxscript")
        if numbers:
            launch.add_hook(onnx_ir_hooks.keep_export_arguments, after_import="torch.onnx")
        launch.add_hook(onnxruntime_hooks.follow_sessions, after_import="onnxruntime", numbers=numbers)
