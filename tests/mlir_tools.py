"""What the tests of MLIR and of the passes on it share."""

import subprocess

from compilers import needs, program
from irstep.formats.mlir import FORMAT

MLIR_OPT = "mlir-opt-22"
needs_mlir_opt = needs(MLIR_OPT)


def mlir_opt(text, *options):
    command = [program(MLIR_OPT), "--allow-unregistered-dialect", *options]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60, check=False)


def whole(text):
    module = FORMAT.read(text)
    module.require_whole()
    return module


def first(module, operator):
    return next(op for op in module.ops() if op.name == operator)


def structure(module):
    """Each op's signature and where its inputs come from, without any name."""
    ops = list(module.ops())
    values = [value for op in ops for value in (*op.results, *[a for block in op.blocks for a in block.arguments])]
    numbers = {value: number for number, value in enumerate(values)}
    return [(module.format.signature(op), [numbers[value] for value in op.inputs]) for op in ops]
