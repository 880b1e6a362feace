"""The layers around an MLIR op, from its location."""

import re
from functools import lru_cache

from irstep.formats import jax_names
from irstep.formats.mlir.aliases import Aliases, aliases_of
from irstep.formats.mlir.lexing import STRING, unquote
from irstep.formats.mlir.locations import scope_in, written_location
from irstep.ir import Operation
from irstep.ir.layers import LayerNames

_TOKEN = re.compile(rf"({STRING})(\s*:\s*\d)?|(#[\w$-]++)(?![.<])")
_NAMED = re.compile(rf"loc\(({STRING})\((#[\w$-]+)\)\)")
_MOST_TOKENS = 400


class _MlirLayerNames(LayerNames):
    def path(self, op: Operation) -> tuple[str, ...]:
        named = _NAMED.fullmatch(aliases_of(op).value(written_location(op)))  # JAX's usual form needs no full reading
        if named and "/" in named[1]:
            return jax_names.layer_path(scope_in([unquote(named[1])]))
        return jax_names.layer_path(op.module.format.scope(op))

    def call_stack(self, op: Operation) -> tuple[str, ...]:
        written, aliases = written_location(op), aliases_of(op)
        named = _NAMED.fullmatch(aliases.value(written))
        return _call_stack(aliases, named[2] if named and "/" in named[1] else written) if written else ()

    def are_present(self, graph: Operation) -> bool:
        return any(" loc(" in op.text for block in graph.blocks for op in block)


@lru_cache(maxsize=4096)
def _call_stack(aliases: Aliases, written: str) -> tuple[str, ...]:
    """A frame is a name around a place in a file, and call sites nest callee first."""
    frames, function = [], ""
    pending = _TOKEN.findall(written)[::-1]
    for _ in range(_MOST_TOKENS):
        if not pending:
            break
        string, is_place, alias = pending.pop()
        if alias:
            pending += _TOKEN.findall(aliases.value(alias))[::-1]
        elif not is_place:
            function = unquote(string)
        elif function:
            frames += [] if "/" in function else [(function, unquote(string))]
            function = ""
    return jax_names.call_stack(reversed(frames)) if frames[1:] else ()  # a lone name is the op's or its variable's


LAYER_NAMES = _MlirLayerNames()
