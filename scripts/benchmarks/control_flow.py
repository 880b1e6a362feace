"""A small gradient with a convolution, a scan, a conditional and a sort, for XLA to compile."""

import jax
import jax.numpy as jnp
from jax import lax


def loss(weights, images, picks):
    features = lax.conv_general_dilated(
        images, weights["kernel"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    features = (features - features.mean((0, 1, 2))) / jnp.sqrt(features.var((0, 1, 2)) + 1e-5)
    pooled = lax.reduce_window(jax.nn.relu(features), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    def cell(state, row):
        state = jnp.tanh(state @ weights["cell"] + row / 3) * jax.nn.sigmoid(row) ** 2
        return state, state.sum()

    state, sums = lax.scan(cell, jnp.zeros((4, 8)), pooled.reshape(4, 16, 8).transpose(1, 0, 2))
    state = lax.cond(sums.sum() > 0, lambda: state * 2, lambda: state + 0)
    logits = jnp.sort(state.astype(jnp.bfloat16), -1).astype(jnp.float32)[:, picks] + jnp.cumsum(state, 1)[:, :3]
    return jax.nn.log_softmax(logits).mean() + jnp.einsum("ab,cb,cd->", state, state, state)


weights = {"kernel": jnp.ones((3, 3, 2, 8)), "cell": jnp.ones((8, 8))}
jax.jit(jax.grad(loss)).lower(weights, jnp.ones((4, 8, 8, 2)), jnp.arange(3)).compile()
