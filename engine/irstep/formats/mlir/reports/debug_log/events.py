"""What the debug log of MLIR's pattern drivers says, before it is mapped to any IR."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias


@dataclass(eq=False)
class LoggedOp:
    """An op from its first mention to its erasure. The log gives its address, which a later op may reuse."""

    name: str
    is_new: bool
    """Whether the log reports its insertion."""
    is_gone: bool = False
    text: str = ""
    """Its generic form, when a conversion first visited it."""

    @property
    def type(self) -> str | None:
        """The type of its only result, if the log has printed it."""
        result = self.text.partition(" = ")[0]
        return self.text.rpartition(") -> ")[2].strip() if result[:1] == "%" and ":" not in result else None


@dataclass(eq=False)
class Visit:
    """A driver takes an op from its worklist."""

    op: LoggedOp
    text: str
    """The op in generic form; empty for an op with regions."""
    converts: bool
    """Whether the driver is that of dialect conversion, and not the greedy one."""


class Action(Enum):
    """The kinds of rewrite that a driver logs."""

    PATTERN = auto()
    FOLD = auto()
    ERASE_UNUSED = auto()
    MERGE_CONSTANT = auto()
    SIMPLIFY_REGIONS = auto()


@dataclass(eq=False)
class AppliedRewrite:
    """A rewrite that took effect. Its lists include the work of the rewrites nested in it."""

    action: Action
    rule: str
    root: LoggedOp
    converts: bool = False
    inserted: list[LoggedOp] = field(default_factory=list)
    erased: list[LoggedOp] = field(default_factory=list)
    modified: list[LoggedOp] = field(default_factory=list)
    nested: list["AppliedRewrite"] = field(default_factory=list)
    """The rewrites that legalized its new ops."""
    ir: tuple[int, int] | None = None
    """The part of the log that prints the IR after it."""

    def mentions(self) -> Counter[str]:
        """How many ops of each name it may have created, changed or erased."""
        return Counter(op.name for op in (self.root, *self.inserted, *self.erased, *self.modified))

    def nested_rules(self) -> list[str]:
        rules, pending = [], self.nested[::-1]
        while pending:
            inner = pending.pop()
            rules.append(inner.rule)
            pending += inner.nested[::-1]
        return rules


@dataclass(eq=False)
class FailedPattern:
    """A pattern that did not match, or was rolled back."""

    rule: str
    reason: str
    root: LoggedOp
    closeness: int
    """From -1 for a pattern that gave no reason to 3 for one that was rolled back."""


Event: TypeAlias = Visit | AppliedRewrite | FailedPattern
