"""What the user has chosen in the overview. Layers are named by keys, so the choices hold from step to step."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

LayerKey: TypeAlias = tuple[tuple[str, int], ...]
"""For each layer from the top down, its name and how many earlier siblings have that name."""


class LayerFold(NamedTuple):
    """The `fold` of a box or frame in the overview."""

    key: LayerKey
    is_open: bool


class Colouring(Enum):
    """What the colour of a box shows. Each value is its label in the menu."""

    FLOPS = "FLOPs"
    BYTES = "Result bytes"
    CHANGES = "This pass's changes"
    NOTHING = "None"


class LayerChoices(Struct, frozen=True):
    """Which layers are open, which repeat each stack shows, and what the colours mean."""

    opened: frozenset[tuple[LayerKey, bool]] = frozenset()
    """The layers that the user has opened or closed."""
    repeats: frozenset[tuple[LayerKey, int]] = frozenset()
    """The repeat that each open stack shows, where the user has chosen one."""
    selected_frame: LayerKey | None = None
    colouring: Colouring = Colouring.FLOPS
    has_costs: bool = True
    """False for the first picture of a large graph, whose boxes have no costs and do not list their ops yet."""

    def with_open(self, keys: Iterable[LayerKey], is_open: bool = True) -> LayerChoices:
        return replace(self, opened=frozenset((dict(self.opened) | dict.fromkeys(keys, is_open)).items()))

    def with_repeat(self, key: LayerKey, number: int) -> LayerChoices:
        return replace(self, repeats=frozenset((dict(self.repeats) | {key: number}).items()))
