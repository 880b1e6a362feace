"""Reads either text form of a model."""

from irstep.formats.onnx import printer, recognition
from irstep.formats.onnx.builder import Builder
from irstep.formats.onnx.payloads import pack
from irstep.formats.onnx.text import onnx_ir_parser, parser
from irstep.ir import Module


def read_text(module: Module, text: str, first_line: int) -> Module:
    is_from_onnx_ir = recognition.is_from_onnx_ir(text)
    parse = onnx_ir_parser.parse_model if is_from_onnx_ir else parser.parse_model
    builder = Builder(module)
    builder.model(parse(text, module.file, first_line))
    if is_from_onnx_ir:
        module.body.text = pack(None, text, printer.checksum(module.text()))
    else:
        printer.keep_written({module.root: "", **builder.written})
    return module
