"""A compiler's reports of its single rewrites, in the form in which a format supplies them as `DumpedPass.reports`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from irstep.ir.dumps import Excerpt, TextFile
    from irstep.ir.nodes import Block, Node, Operation, Value
    from irstep.ir.rewriter import Rewriter

Reference: TypeAlias = Hashable
"""An op in a report: an `Operation` of the module or of the next dump, or else a key that `PassReports.keys` gives.

A key that fits no op is fine. If one report creates it and a later one erases it, it links the two.
"""


class PartOfIR(NamedTuple):
    """Says that a `ParsedIR` leaves out ops which have not changed.

    It has each changed op on either side, the ops beside it, those that make its operands and those around it.
    """

    old_ops: list[Operation]
    """The module's ops that are not left out, in the order of a walk."""
    unchanged: Sequence[tuple[Operation, Operation]]
    """Those of them that are there only as neighbours, each with the new op that it is."""
    read_all: Callable[[], ParsedIR | TextFile]
    """Gives the IR with all its ops, for a change that cannot be made without them."""


class ParsedIR(NamedTuple):
    """The IR after a rewrite, which a format has read itself because it knows which ops were kept."""

    old: Operation
    """The module's root, or the function that changed."""
    new: Operation
    stand_ins: Mapping[Node, Node]
    """As in `Rereading`."""
    kept: Sequence[tuple[Operation, Operation]] | None
    """Ops of the module, each with the new op that it is, the outermost first. With None, irstep matches them."""
    part: PartOfIR | None = None


@dataclass(frozen=True)
class Rewrite:
    """One rewrite that a compiler made. It becomes a step in one of three ways.

    - With `after`, it is exactly one step, which ends on that IR.
    - If `PassReports.read` has just changed the module through its rewriter, those edits are the step.
    - Otherwise its references map it to changes between the IRs around it. Rewrites whose changes cannot be told
      apart share a step, and one that fits no change gets none.
    """

    rule: str
    """The compiler's name for the pattern, without namespaces or template arguments; or `fold`, or `fuse`.

    It is empty for changes that no pattern made. They become observed steps up to `after`, each with the `remark`.
    """
    root: Reference | None = None
    matched: Sequence[Reference] = ()
    """The other ops that the pattern matched. They are highlighted, and need not change."""
    replacement: Reference | None = None
    """The op whose results took the root's uses."""
    created: Sequence[Reference] = ()
    """A key here names all new ops that have it, so a source location will do."""
    erased: Sequence[Reference] = ()
    changed: Sequence[Reference] = ()
    """Ops that were changed in place."""
    after: TextFile | Excerpt | ParsedIR | None = None
    """The whole IR just after the rewrite, or the function that it changed."""
    may_touch: Mapping[str, int] | None = None
    """With `after`: how many ops of each operator the reports since the last IR create, erase or change.

    If that IR shows more, the pass also changed something without a report, and all of it becomes observed steps.
    """
    erases_unused: bool = False
    """Whether the root was unused, and this only erased it. If the module still uses it, that change comes first."""
    further_rules: Sequence[str] = ()
    """The rewrites that the compiler made inside this one, on the ops that it created."""
    is_exact: bool = False
    """For a rewrite made through the rewriter: whether the module is now an IR that the compiler had.

    It counts only if the pass's reports lead to the dump, apart from unused code that goes at the end.
    """
    follows_unreported_change: bool = False
    """Whether the compiler is now seen to have changed something without a report, so no earlier step is exact."""
    is_inferred: bool = False
    """Whether the format worked this out from the dumps. The step is then observed, and `rule` is a kind of change."""
    is_reported: bool = True
    """False for a change that the compiler's IR shows it made, though no log names it. It is not counted."""
    roles: Mapping[str, Sequence[Reference]] = field(default_factory=dict)
    """Names for the matched ops, such as `producer` and `consumer`, in place of `root` and `matched`."""
    note: str = ""
    """A sentence on the step, in place of the one that irstep makes from its changes."""
    remark: str = ""
    """A further sentence, which follows the one that irstep makes."""
    amend: Callable[[], Rewrite] | None = None
    """Is called once the step is taken, and gives the report that describes the step."""
    is_reconstructed: bool = False
    """With `after`: whether that IR was made for irstep, so that the compiler may never have had it."""
    only_if_changed: bool = False
    """With `after`: if the module equals that IR already, there is no step, and the step before is exact."""
    title: str = ""
    """A heading for the rule, if its name is not the best one."""
    source: tuple[str, int] = ("", 0)
    """The file and line that define the pattern."""


@dataclass(frozen=True)
class FailedTry:
    """A rewrite that a compiler considered and did not make. It becomes a `Refusal`, which is not a step."""

    rule: str
    reason: str
    nodes: Sequence[Reference] = ()
    """The root first."""
    closeness: int = 0
    """How far the match got, if the reason shows that. "Why not?" lists the highest first."""


@dataclass(frozen=True)
class UndecidedTry:
    """A try of a pattern of which neither the log nor the dumps show whether it applied."""

    rule: str


Report: TypeAlias = Rewrite | FailedTry | UndecidedTry


class UnreadableReportsError(Exception):
    """A log is not understood. The pass gets observed steps, and shows the message, which is one sentence."""


class PassReports(ABC):
    """A compiler's reports of one run of one pass. They are read only when that pass is compared."""

    remark = ""
    """A sentence that is shown with a pass that has steps, such as why its log is of no help."""
    prints_like_dumps = True
    """False if `Rewrite.after` lacks the names or locations that the dumps have. Unchanged ops then keep their text."""

    @abstractmethod
    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        """The reports, in the compiler's order. May raise `UnreadableReportsError`, which undoes all of them.

        `before` is the root of `rewriter.module`, or the function that the pass ran on. `after` is the same op in the
        next dump, or `before` itself if nothing changed. A generator may replay a rewrite with the rewriter and then
        yield its report; it must not commit. Such a rewrite cannot follow a mapped one before the next IR.
        """

    def keys(self, op: Operation) -> Iterable[Hashable]:
        """The keys by which reports may refer to an op of either dump: its name, id, location or text."""
        return (op.label,)

    def origins(self) -> Mapping[Operation, str]:
        """After `read`: for ops of both dumps, a location that the dumps lack. It guides their comparison."""
        return {}

    def names(self, ops: Sequence[Operation], old_of: Mapping[Node, Node]) -> Mapping[Value | Block, str]:
        """The names that the steps give the values and blocks of a later IR, where those are not the IR's own.

        `old_of` has the module's node for each that is kept. The module gets the dump's names at the end of the pass.
        """
        return {}


class ListedReports(PassReports):
    """Reports that have been parsed already. Subclass this to give other `keys` than the ops' names."""

    def __init__(self, reports: Iterable[Report]) -> None:
        self.reports = list(reports)

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        return self.reports
