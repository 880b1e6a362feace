"""What a trace is made of. Events are plain data, streamed between processes and stored as they are."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from irstep.ir.edits import Edit, Insert, Move, Regroup, Remove, SetInput, SetList

StepKind: TypeAlias = Literal["rewrite", "refusal", "observed", "error"]


class Source(Struct, frozen=True, omit_defaults=True):
    """The text that a trace starts from."""

    format: str
    file: str
    text: str
    first_line: int = 1
    nodes: bytes = b""
    """In a stored trace, the nodes that its edits count on (see `ir.frozen`)."""
    stored_in: str = ""
    """The trace file that this came from."""


class RuleInfo(Struct, frozen=True):
    """What explains a rule's steps without its code. Sentences name captures in braces."""

    name: str
    title: str
    summary: str
    guards: tuple[str, ...] = ()
    pattern: str = ""
    file: str = ""
    line: int = 0


class PassStart(Struct, tag="start", omit_defaults=True):
    name: str
    groups: tuple[str, ...] = ()
    """The phases and rounds around the pass. A pass named like the group just before it closes that group."""
    origin: Literal["irstep", "observed", "confirmed"] = "irstep"
    """Whether irstep ran it, compared two dumps, or ran it and got the compiler's dump."""
    rules: tuple[RuleInfo, ...] = ()
    note: str = ""
    """A sentence on how far the steps can be trusted, such as the release that confirms them."""
    snapshot: str = ""
    """The name of the dump after the pass."""
    target: str = ""
    listed: bool = True


class Change(NamedTuple):
    """The ids of the ops that some edits made, changed in place and erased."""

    created: list[int]
    changed: list[int]
    erased: list[int]


class Step(Struct, tag="step", omit_defaults=True, gc=False):
    rule: str
    matched: dict[str, list[int]]
    """The ids of the ops and values in each role."""
    edits: list[Edit]
    replaced: list[tuple[int, int]] = []
    """Pairs of value ids: the old value, and the one that took its uses."""
    kind: StepKind = "rewrite"
    note: str = ""
    """Said in place of the rule's summary. For an error, the traceback."""
    cycle: list[int] = []
    """For a refusal, the ops along the path that forbids it."""
    touched: list[int] = []
    """Ops that changed in more than their inputs and place: in a type, an attribute or a block's arguments."""

    @property
    def change(self) -> Change:
        edits = self.edits
        if self.kind == "observed":  # a move inside a block only keeps the text in order, unless it is `touched`
            edits = [edit for edit in edits if type(edit) is not Move or edit.block != edit.old_block]
        return change_of(edits, self.touched)


class PassEnd(Struct, tag="end", omit_defaults=True):
    changed: bool | None
    """None where a side is missing."""
    ops: int
    created: int = 0
    erased: int = 0
    settle: list[Edit] = []
    """Edits that change no structure, such as renumbering, after which the text is the compiler's own."""
    approximate: bool = False
    diagnostic: str = ""


class Finding(Struct, tag="finding", omit_defaults=True):
    """A failed check, or with `checked` false a stretch that could not be checked."""

    step: int
    kind: str
    message: str
    line: int = 0
    nodes: list[int] = []
    """The ops at fault."""
    path: list[int] = []
    """The witness: ops along a path that was lost, or along a cycle."""
    checked: bool = True


Event: TypeAlias = PassStart | Step | PassEnd | Finding


def change_of(edits: Iterable[Edit], touched: Iterable[int] = ()) -> Change:
    created: dict[int, None] = {}
    erased: dict[int, None] = {}
    passing: set[int] = set()
    changed = dict.fromkeys(touched)
    for edit in edits:
        if isinstance(edit, SetInput | Move):
            changed[edit.op] = None
        elif isinstance(edit, Remove):
            if edit.op in created:
                del created[edit.op]
                passing.add(edit.op)
            else:
                erased[edit.op] = None
        elif isinstance(edit, Insert):
            if edit.op in erased:
                del erased[edit.op]
                changed[edit.op] = None
            else:
                created[edit.op] = None
        elif isinstance(edit, Regroup):
            changed.update(dict.fromkeys(edit.ops))
        elif isinstance(edit, SetList) and edit.field in ("operands", "links", "successors"):
            changed[edit.node] = None
    kept = [op for op in changed if op not in created and op not in erased and op not in passing]
    return Change(list(created), kept, list(erased))
