"""Names the files that irstep cannot read, with the way to text that it can."""

import re

_MINDSPORE = "set MS_DEV_SAVE_GRAPHS=1, or use `irstep record`, and open the .ir files"
_PADDLE = "load it with paddle.static.load_inference_model and save str(program)"
_TORCH = "lower the model to MLIR with torch-mlir"
_ONNX = "convert it to MLIR with `onnx-mlir --EmitONNXIR` or `torch-mlir-import-onnx`"
_LLVM = "convert it to MLIR with `mlir-translate --import-llvm FILE`"
_HLO = "dump with XLA_FLAGS=--xla_dump_hlo_as_text, or use `irstep record`, and open the .txt files"
_STABLEHLO = "get text with `stablehlo-translate --deserialize FILE`"

_BINARY = (
    (rb"ML\xefR.{1,2}StableHLO", "a StableHLO portable artifact", _STABLEHLO),
    (rb"ML\xefR", "MLIR bytecode", "get text with `mlir-opt FILE -o FILE.mlir`, or your project's own opt tool"),
    (rb"BC\xc0\xde|\xde\xc0\x17\x0b", "LLVM bitcode", _LLVM),
    (rb"\x80[\x02-\x05]", "a Python pickle, which irstep never loads", "print the program's IR as text"),
    (rb".{4}TFL3", "a TensorFlow Lite model", "convert it with `flatbuffer_translate --tflite-flatbuffer-to-mlir`"),
    (rb"\x7fELF|\xcf\xfa\xed\xfe|MZ\x90\0", "a compiled program or object file", ""),
    (rb"\x93NUMPY|\x89HDF|GGUF|.{4}\0{4}\{\"", "a file of tensors, which holds no graph", ""),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", ""),
    (rb"%PDF-", "a PDF document", ""),
    (rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18", "a 7z, RAR or LZ4 archive", "unpack it first"),
    (rb"\n[\x01-\x09].{1,9}\x12\tMindSpore", "a MindIR model", _MINDSPORE),
    (rb"\x08[\x03-\x14][\x12\x22\x28\x32\x3a]", "an ONNX model", _ONNX),
    (rb"\n.{1,4}\x08\0\x10\xff{9}", "a Paddle model", _PADDLE),
    (rb"\n.{1,300}?\x12.{1,300}?\x1a.*?\x12.(?:parameter|constant)\x1a", "a binary HLO proto", _HLO),
    (rb".{0,3}\0.*?ML\xefR", "a serialized jax.export", "save jax.export.deserialize(data).mlir_module()"),
)

_TEXT = (
    (r"^(?:; ModuleID = |source_filename = |target (?:triple|datalayout) = |define [^\n@]*@)", "LLVM IR", _LLVM),
    (r"^funcgraph fg_\d", "a .dat dump of MindSpore 1.x", "open the .ir file of the same name"),
    (r"^\{ lambda ", "a jaxpr", "save jax.jit(f).lower(*arguments).as_text()"),
    (r"^graph\((?:%|\):)|^class GraphModule\(", "a TorchScript or FX graph", _TORCH),
    (r'\A\s*\{\s*"base_code"', "a Paddle model in JSON", _PADDLE),
    (r"^\{ // block 0|^blocks \{\n +idx:", "a Paddle program from before PIR", "print it with Paddle 3.0 or later"),
    (r"^\s*<?\s?ir_version: \d", "an ONNX model as text", _ONNX),
    (r"^(?:hlo_module|computations) \{", "an HLO proto as text", _HLO),
    (r"^node \{\n +name:", "a TensorFlow GraphDef", "convert it with tf.mlir.experimental.convert_graph_def"),
    (r"^(?:@I\.ir_module|@T\.prim_func|#\[version = )", "TVM IR", ""),
    (r"\A\s*(?:strict )?digraph\b", "a Graphviz drawing", "open the IR that it was drawn from"),
    (r"\Aversion https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
    (r"(?i)\A\s*<(?:!doctype html|html|\?xml|svg)", "a web page or XML", "save the raw text of the IR"),
    (r"^(?:import \w[\w.]*(?: as \w+)?$|from [\w.]+ import )", "Python code", "try `irstep record -- python FILE`"),
)


def name_binary(head: bytes) -> str | None:
    found = (_cause(what, way) for mark, what, way in _BINARY if re.match(mark, head, re.DOTALL))
    return next(found, None)


def name_text(head: str) -> str | None:
    found = (_cause(what, way) for mark, what, way in _TEXT if re.search(mark, head, re.MULTILINE))
    return next(found, None)


def _cause(what: str, way: str) -> str:
    return f"this is {what}; {way or 'irstep reads the text of MindSpore IR, MLIR, Paddle PIR, XLA HLO and CINN'}"
