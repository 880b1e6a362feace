"""Runs in JAX's Python: compiles HLO or StableHLO text and executes it."""

import jax
import numpy
from jax._src.lib import _jax, xla_client

from execution import serve

DEVICE = jax.devices("cpu")[0]
INPUTS = [jax.device_put(numpy.array(values, "int32"), DEVICE) for values in ([1, -2, 3, 40], [0, 6, -7, 2])]


def stablehlo(text):
    module = xla_client.hlo.hlo_module_from_text(text)
    return _jax.mlir.xla_computation_to_mlir_module(xla_client.XlaComputation(module.as_serialized_hlo_module_proto()))


def run(text):
    source = stablehlo(text) if text.startswith("HloModule") else text
    executable = DEVICE.client.compile_and_load(source, [DEVICE])
    return [numpy.asarray(result).tolist() for result in executable.execute(INPUTS)]


serve(stablehlo, run)
