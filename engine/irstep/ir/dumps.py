"""The texts that a real compiler leaves behind, and their order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from irstep.ir.files import BinaryData

if TYPE_CHECKING:
    from irstep.ir.reports import PassReports


@dataclass(frozen=True)
class TextFile:
    """Text that is read on demand: a file, a member of an archive, or one dump inside a log."""

    name: str
    """What `--from` calls it. In a directory, the path below it, with `/`."""
    file: str
    """The file that messages name."""
    read: Callable[[], str]
    """Gives clean text: decoded, with LF line ends and no colour codes."""
    first_line: int = 1
    head: Callable[[], str] | None = None
    """Gives the first few kilobytes, where that is cheaper than `read`."""
    data: BinaryData = b""
    """The content of a binary IR, for which `read` gives no text."""
    binary: Callable[[], BinaryData] | None = None
    """For a file of a directory or an archive: gives its content, for a format that finds it to be a binary IR."""


@dataclass(frozen=True)
class Excerpt:
    """The old and new text of the one function or inner module in which a dump may differ from an earlier one.

    With it, a run reads and compares only that function.
    """

    earlier: TextFile
    operator: str
    symbol: str
    number: int
    """How many ops of that operator and symbol come before it."""
    old: str
    new: str
    read_whole: Callable[[], str] | None = None
    """Gives the text of the whole dump, where that is quicker once `new` is known to be readable."""


@dataclass(frozen=True)
class DumpedPass:
    """One pass that a compiler ran."""

    name: str
    """As users give it to the compiler."""
    after: TextFile | None
    """The whole IR after the pass; None where that is missing."""
    groups: tuple[str, ...] = ()
    """The phases and rounds around it, outermost first."""
    before_known: bool = True
    """False if the previous dump may not be this pass's input."""
    listed: bool = True
    """False for a change that happened between two passes."""
    target: str = ""
    """The function that a nested pass ran on."""
    diagnostic: str = ""
    """The compiler's message, if the pass failed."""
    excerpt: Excerpt | None = None
    caveat: str = ""
    """A sentence on what the log leaves uncertain about this pass. It is shown with the pass."""
    reports: PassReports | None = None
    """What the compiler reported of the pass's single rewrites."""
    options: str = ""
    """The pass's options as the compiler spells them, if they are known."""


@dataclass(frozen=True)
class Series:
    """The dumps of one module or graph, in the order the compiler made them."""

    name: str
    format: str
    first: TextFile
    passes: list[DumpedPass] = field(default_factory=list)
    cut_off: tuple[str, int, str] | None = None
    """File, line and cause, if the last dump is incomplete."""
    failure: str = ""
    """How the recorded command failed, if it did."""
    omissions: tuple[str, ...] = ()
    """What the recording lacks, for example because a hook failed."""
    is_quoted: bool = False
    """Whether this is only one op that a message quotes. It is opened by default only if the text has nothing else."""
    tool: tuple[str, ...] = ()
    """The command with which a recording ran its passes again. It is only ever offered to the user."""
