"""One folder for each compiler, with all that irstep knows about it. Each folder exports a `FORMAT`."""

BUILT_IN = ("mindspore", "hlo", "pir", "cinn", "mlir", "fx", "onnx")
"""The folders, in the order in which they are asked whether they recognise a text."""

FIRST_LINES = {"mlir": ("// -----// IR Dump ",)}
"""How a text may start that is surely this format's, so that the formats before it need not be asked."""
