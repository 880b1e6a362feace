"""The part of a format that says what its text needs in order to stay valid while irstep edits the IR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irstep.ir.attributes import TextEdit
    from irstep.ir.nodes import Operation

SPARE_PREFIX = "_old."
_SIGILS = "%^@"


@dataclass(frozen=True, kw_only=True)
class TextConstraints:
    """Which names are legal, what must be defined first, and what else changes when an op does."""

    spare_prefix: str = SPARE_PREFIX
    """What `spare_name` puts in front of a name. The format's reader must accept the result."""
    callees_come_first: bool = False
    """Whether the text must define a function before the functions that call it."""
    fill_changes_lines: bool = False
    """Whether `Format.fill` may give an op without regions more or fewer lines than its `text` has."""

    def spare_name(self, name: str) -> str:
        """Another spelling for a name of an earlier dump, for the steps in which a new value has that name too."""
        bare = name.lstrip(_SIGILS)
        return name.removesuffix(bare) + self.spare_prefix + bare

    def dump_name(self, name: str) -> str:
        """The name as its dump spells it: the inverse of `spare_name`."""
        if self.spare_prefix in name:
            sigil, _, bare = name.partition(self.spare_prefix)
            return sigil + bare if bare and not sigil.strip(_SIGILS) else name
        return name

    def named_symbols(self, op: Operation) -> tuple[str, Sequence[str]]:
        """The symbol that the op defines, if any, and those that its text refers to without a link."""
        return "", ()

    def with_operand_type(self, op: Operation, index: int) -> TextEdit | None:
        """The new text after a rule gave the op an operand of another type, if `fill` does not update such types."""
        return None
