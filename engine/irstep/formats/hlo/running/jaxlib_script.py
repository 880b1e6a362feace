"""Compiles HLO or StableHLO for jaxlib's CPU backend. It runs in the user's Python, and imports nothing of irstep."""

import os
from pathlib import Path
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ.pop("XLA_FLAGS", None)  # they may switch on dumps, or the very pass that is suspected

import jax
import ml_dtypes
import numpy
from jax._src.lib import _jax, lapack, xla_client

jax.config.update("jax_enable_x64", True)

_OPTIMIZATIONS = (
    *("algsimp", "constant_folding", "cse", "fusion", "reshape-mover", "transpose-folding", "dot-library-rewriter"),
    *("simplify-conditional", "simplify-while-loops", "simplify-sorts", "simplify-fp-conversions"),
    *("while-loop-constant-sinking", "tree_reduction_rewriter", "batch-dot-simplification", "scalar-constant-sinker"),
)
"""The passes that are switched off, so that the runtime does not repeat the rewrite under test."""


def load(path: str, is_hlo: bool, elements: "list[str]", passes: "list[str] | None") -> Any:
    """Compile the module in a file. `passes` are the optimizations that stay on; None for all."""
    text = Path(path).read_text(encoding="utf-8")
    if "lapack_" in text:
        lapack._lapack.initialize()  # JAX does this as it lowers such a call, which would otherwise crash
    if is_hlo:
        proto = xla_client.hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        text = _jax.mlir.hlo_to_stablehlo(proto)
    options = xla_client.CompileOptions()
    if passes is not None:
        off = [name for name in _OPTIMIZATIONS if name not in passes]
        options.executable_build_options.debug_options.xla_disable_hlo_passes = ",".join(off)
        options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    device = jax.devices("cpu")[0]
    executable = device.client.compile_and_load(text, [device], options)
    dtypes = [getattr(ml_dtypes, element, element) for element in elements]

    def run(arrays: "list[Any]") -> "list[Any]":
        arguments = [jax.device_put(array.astype(dtypes[index]), device) for index, array in enumerate(arrays)]
        return [numpy.array(result) for result in executable.execute(arguments)]

    return run
