"""Writes the StableHLO of an MLP-Mixer's training step: mixer.py LAYERS FILE. It runs among the peers, with JAX."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp


def normalized(x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


def loss(layers: list[list[jax.Array]], x: jax.Array) -> jax.Array:
    for across, up, down in layers:
        x = x + jnp.tanh(across @ normalized(x))
        x = x + jax.nn.gelu(normalized(x) @ up) @ down
    return (x * x).mean()


def step(layers: list[list[jax.Array]], x: jax.Array) -> list[list[jax.Array]]:
    return jax.tree.map(lambda weight, gradient: 0.99 * weight - 0.01 * gradient, layers, jax.grad(loss)(layers, x))


shapes = [[jax.ShapeDtypeStruct(shape, "float32") for shape in ((8, 8), (16, 32), (32, 16))]] * int(sys.argv[1])
module = jax.jit(step).lower(shapes, jax.ShapeDtypeStruct((8, 16), "float32")).compiler_ir().operation
Path(sys.argv[2]).write_text(module.get_asm())
Path(sys.argv[2]).with_suffix(".generic.mlir").write_text(module.get_asm(print_generic_op_form=True))
