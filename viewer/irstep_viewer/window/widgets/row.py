"""What one row of a panel says and does."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

Tone: TypeAlias = Literal["text", "muted", "accent", "matched", "created", "changed", "erased", "cycle"]
MenuItem: TypeAlias = tuple[str, Callable[[], object]]


class Row(Struct):
    """The text, style and action of one row."""

    text: str
    style: Literal["plain", "bold", "code", "heading"] = "plain"
    tone: Tone = "text"
    badge: str = ""
    """A word in a pill before the text."""
    sign: str = ""
    """A mark before the text, such as a tick or a number."""
    lead_tone: Tone = "muted"
    """The colour of the badge or sign."""
    trailing: Sequence[tuple[str, Tone]] = ()
    """Small words at the right edge."""
    terse: Sequence[tuple[str, Tone]] = ()
    """A shorter form of `trailing`, used where the text would otherwise be cut."""
    keeps_end: bool = False
    """Whether text that is too long loses its start or middle, as suits names that differ at their ends."""
    depth: int = 0
    is_open: bool | None = None
    has_breakpoint: bool = False
    tip: str = ""
    action: Callable[[], object] | None = None
    toggle: Callable[[], object] | None = None
    menu: Callable[[], Sequence[MenuItem]] | None = None

    @property
    def spoken(self) -> str:
        return " ".join(filter(None, [self.badge, self.sign, self.text, *(word for word, _ in self.trailing)]))


def heading(text: str) -> Row:
    return Row(text, "heading", "muted")


def remark(text: str) -> Row:
    return Row(text, tone="muted")


def link(text: str, action: Callable[[], object]) -> Row:
    return Row(text, tone="accent", action=action)


def section(title: str, rows: Sequence[Row]) -> list[Row]:
    return [heading(title), *rows] if rows else []
