"""The settings of a run of passes. Each job holds them, so they are kept apart from the code that runs passes."""

from typing import Literal

from msgspec import Struct


class Options(Struct, frozen=True, kw_only=True):
    """The settings of a run of passes."""

    order: Literal["operands-first", "results-first"] = "operands-first"
    release: str | None = None
    """The compiler release whose rules apply; by default, the one that the text's syntax points to."""
    disabled: tuple[tuple[str, int], ...] = ()
    """Rules that are switched off, each from a step number on."""
    skipped: tuple[int, ...] = ()
    """Step numbers at which the rewrite that would be taken is left out."""
