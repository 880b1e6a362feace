"""Writes training steps as StableHLO and as optimized HLO, each with JAX's own count of FLOPs."""

import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import lax


def norm(x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def attention(weights, x):
    query, key, value = (jnp.einsum("btd,dhk->bthk", x, weights[name]) for name in "qkv")
    scores = jax.nn.softmax(jnp.einsum("bthk,bshk->bhts", query, key))
    return jnp.einsum("bhts,bshk->bthk", scores, value).reshape(x.shape)


def transformer(blocks, x):
    for weights in blocks:
        x = x + attention(weights, norm(x))
        x = x + jax.nn.gelu(norm(x) @ weights["up"]) @ weights["down"]
    return (x**2).mean()


def convnet(kernels, x):
    for kernel, stride in zip(kernels, (1, 2, 1, 2), strict=True):
        groups, layout = x.shape[-1] // kernel.shape[2], ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, kernel, (stride,) * 2, "SAME", None, None, layout, groups)
        x = jax.nn.relu(x)
    return (lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") ** 2).mean()


def array(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def lowered(model, *arguments):
    def step(parameters, x):
        return jax.tree.map(lambda old, gradient: old - 0.1 * gradient, parameters, jax.grad(model)(parameters, x))

    return jax.jit(step).lower(*arguments)


block = dict.fromkeys("qkv", array(64, 4, 16)) | {"up": array(64, 256), "down": array(256, 64)}
kernels = [array(5, 5, 3, 16), array(3, 3, 16, 32), array(3, 3, 1, 32), array(3, 3, 32, 64)]
folder, flops = Path(sys.argv[1]), {}
for model, arguments in ((transformer, ([block] * 3, array(4, 32, 64))), (convnet, (kernels, array(8, 16, 16, 3)))):
    program = lowered(model, *arguments)
    for suffix, stage, text in (
        ("mlir", program, program.as_text(debug_info=True)),
        ("hlo", compiled := program.compile(), compiled.as_text()),
    ):
        (folder / f"{model.__name__}.{suffix}").write_text(text)
        flops[f"{model.__name__}.{suffix}"] = stage.cost_analysis()["flops"]
print(json.dumps(flops))
