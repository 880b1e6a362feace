"""Reads the names that JAX and TensorFlow give to ops. They are the same in StableHLO and in HLO."""

import re
from collections.abc import Iterable
from functools import lru_cache

from irstep.ir.layers import BACKWARD, FORWARD, RECOMPUTED

_TRANSFORM = re.compile(r"(jvp|transpose|vmap|pmap|p?jit|remat|checkpoint|shard_map|custom_[jv]+p)\((.*)\)")
_GRADIENT_SCOPES = ("gradient_tape", "gradients")
_NOT_LAYERS = ("", "checkpoint", "closed_call", "core_call")
_REMATERIALIZED = "rematted_computation"
_PACKAGE = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w+)")


@lru_cache(maxsize=8192)
def layer_path(scope: tuple[str, ...]) -> tuple[str, ...]:
    """`transpose(jvp(Model))/block` gives Backward, Model, block.

    What `remat` runs again is in Recomputed. The formula of an `einsum` is not a layer.
    """
    transforms, names = set(), list[str]()
    recomputed_at = None
    is_scoped = False
    for step in scope:
        wrapper = ""
        while found := _TRANSFORM.fullmatch(step):
            transforms.add(found[1])
            wrapper, step = found.groups()
        if step in _GRADIENT_SCOPES:
            transforms.add("transpose")
        elif step == _REMATERIALIZED:
            recomputed_at = len(names) + 1
        elif step not in _NOT_LAYERS and "->" not in step and not (wrapper and step in names):
            names.append(step)
            is_scoped = is_scoped or not wrapper.endswith("jit")
    if not is_scoped:  # JAX's own functions are jitted too, and the call stack says more of those
        names.clear()
    if recomputed_at is not None:
        names.insert(recomputed_at, RECOMPUTED)
    direction = [BACKWARD] if "transpose" in transforms else [FORWARD] if "jvp" in transforms else []
    return *direction, *names


def call_stack(frames: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The layer names for frames of function and file, outermost first. A library is named where it is entered."""
    names: dict[str, None] = {}
    for function, file in frames:
        if package := _PACKAGE.search(file):
            names[package[1]] = None
        parts = [part for part in function.split(".") if not part.startswith(("<", "__"))]
        if parts:
            names[parts[0] if package else parts[-1]] = None
    return tuple(names)
