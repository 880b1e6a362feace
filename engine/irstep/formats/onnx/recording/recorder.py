"""Records onnxscript, onnx-ir and onnxruntime."""

from irstep.formats.onnx.recording import hooks
from irstep.record import Launch, Recorder


class OnnxRecorder(Recorder):
    compilers = ("onnxscript", "onnxruntime")

    def prepare(self, launch: Launch) -> None:
        options = launch.options
        launch.add_hook(hooks.follow_onnx_ir, after_import="onnx_ir")
        launch.add_hook(hooks.follow_onnxscript, after_import="onnxscript", passes_only=options.passes_only)
        launch.add_hook(hooks.follow_onnxruntime, after_import="onnxruntime", numbers=options.numbers)
        launch.add_hook(hooks.follow_export, after_import="torch.onnx", numbers=options.numbers)
