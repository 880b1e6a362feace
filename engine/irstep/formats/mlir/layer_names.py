"""The layers around an MLIR op, from its location."""

import re
from functools import lru_cache
from itertools import islice

from irstep.formats import jax_names
from irstep.formats.mlir.text.aliases import Aliases, aliases_of
from irstep.formats.mlir.text.lexing import STRING, unquote
from irstep.formats.mlir.text.locations import scope_in, written_location
from irstep.ir import Operation
from irstep.ir.layers import LayerNames

_TOKEN = re.compile(rf"({STRING})(\s*:\s*\d)?|(#[\w$-]++)(?![.<])")
_NAMED = re.compile(rf"loc\(({STRING})\((#[\w$-]+)\)\)")
_MOST_TOKENS = 400
_MOST_SAMPLED = 2_000
"""MLIR prints a location for every op or for none."""


class _MlirLayerNames(LayerNames):
    def path(self, op: Operation) -> tuple[str, ...]:
        usual = _usual_form(aliases_of(op), written_location(op))
        return usual[0] if usual else jax_names.layer_path(op.module.format.scope(op))

    def call_stack(self, op: Operation) -> tuple[str, ...]:
        written, aliases = written_location(op), aliases_of(op)
        usual = _usual_form(aliases, written)
        return _call_stack(aliases, usual[1] if usual else written)

    def are_present(self, graph: Operation) -> bool:
        return any(" loc(" in op.text for block in graph.blocks for op in islice(block, _MOST_SAMPLED))


@lru_cache(maxsize=4096)
def _usual_form(aliases: Aliases, written: str) -> tuple[tuple[str, ...], str] | None:
    """The path and the alias of the call stack, if a location is in JAX's usual form, which needs no full reading."""
    named = _NAMED.fullmatch(aliases.value(written))
    return (jax_names.layer_path(scope_in([unquote(named[1])])), named[2]) if named and "/" in named[1] else None


@lru_cache(maxsize=4096)
def _call_stack(aliases: Aliases, written: str) -> tuple[str, ...]:
    """The layer names from a location's call stack.

    A frame is a name around a place in a file, and call sites nest callee first.
    """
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
