"""Compiles pairs of seeded random programs that differ in one place. It runs in a Python that has jax.

    python jax_programs.py SEED...

prints, as JSON, each seed's HLO before and after optimization. Every statement has a scope of its own, so that the
instructions' metadata says which statement made them.
"""

import json
import random
import sys

import jax
import jax.numpy as jnp

_SIZE = 40
_OPERATIONS = {
    "add": lambda x, y, w: x + y,
    "multiply": lambda x, y, w: x * y,
    "scale": lambda x, y, w: x * 2.0 + 1.0,
    "tanh": lambda x, y, w: jnp.tanh(x),
    "relu": lambda x, y, w: jnp.maximum(x, 0.0),
    "dense": lambda x, y, w: x @ w,
    "residual": lambda x, y, w: x @ w + y,
    "centre": lambda x, y, w: x - x.sum(axis=1, keepdims=True),
    "transpose": lambda x, y, w: x.T - y,
}


def statements(seed):
    """Two lists of (scope, operation, distance to the second operand, weight): one is inserted, dropped or changed."""
    rng = random.Random(seed)

    def statement(scope):
        return scope, rng.choice(list(_OPERATIONS)), rng.randint(1, 4), rng.randrange(4)

    first = [statement(f"s{number}") for number in range(_SIZE)]
    second, at = list(first), rng.randrange(_SIZE)
    added, dropped = rng.choice([(1, 0), (0, 1), (1, 1)])
    second[at : at + dropped] = [statement("new")] * added
    return first, second


def compile_program(program, scopes):
    """Compile one program.

    Operands are found by the scopes of the first program, so that an edit changes one place only.
    """

    def function(x, weights):
        values, last = {}, x
        for scope, operation, distance, weight in program:
            earlier = scopes.index(scope) - distance - 1 if scope in scopes else -1
            other = values.get(scopes[earlier], x) if earlier >= 0 else x
            with jax.named_scope(scope):
                last = values[scope] = _OPERATIONS[operation](last, other, weights[weight])
        return last

    matrix = jax.ShapeDtypeStruct((16, 16), jnp.float32)
    lowered = jax.jit(function, keep_unused=True).lower(matrix, [matrix] * 4)
    return {"unoptimized": lowered.as_text("hlo", debug_info=True), "optimized": lowered.compile().as_text()}


def compile_pair(seed):
    first, second = statements(seed)
    return [compile_program(program, [scope for scope, *_ in first]) for program in (first, second)]


if __name__ == "__main__":
    json.dump({seed: compile_pair(int(seed)) for seed in sys.argv[1:]}, sys.stdout)
