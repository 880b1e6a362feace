"""What a trace is made of. Events are plain data, streamed between processes and stored as they are."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from irstep.ir.dumps import TextFile
from irstep.ir.edits import Edit, Insert, Move, Regroup, Remove, SetInput, SetList
from irstep.ir.files import BinaryData, Chunks, view
from irstep.trace.origins import Origin

Outcome: TypeAlias = Literal["rewrite", "refusal", "error"]
"""What happened in a step: the IR changed, a rule declined to change it, or a rule raised an exception."""

BECOME = "_become_"
"""Joins two families of types in the name of an observed step, as in `tensors_become_buffers`."""


class Source(Struct, frozen=True, omit_defaults=True):
    """The IR that a trace starts from: `text`, or `data` for a binary format."""

    format: str
    file: str
    text: str
    first_line: int = 1
    nodes: bytes = b""
    """In a stored trace, the nodes that its edits refer to by id (see `ir.frozen`)."""
    stored_in: str = ""
    """The trace file that this came from."""
    data: BinaryData = b""
    after_pass: str = ""
    """The pass that led to this IR, for a trace that starts in the middle of a run."""

    @classmethod
    def of_dump(cls, format: str, dump: TextFile) -> "Source":
        """The IR in a file of an opened input."""
        return cls(format, dump.file, dump.read(), dump.first_line, data=dump.data)

    def holding(self, content: str | Chunks) -> "Source":
        """A source of the same format and file name with another IR, such as `Module.content()` after an edit."""
        if isinstance(content, str):
            return Source(self.format, self.file, content)
        return Source(self.format, self.file, "", data=b"".join(content))

    def content(self) -> str | Chunks:
        """The IR as a file for its compiler."""
        return [view(self.data)] if self.data else self.text


class RuleInfo(Struct, frozen=True):
    """The description of a rule, which explains its steps without its code. Sentences name captures in braces."""

    name: str
    title: str
    summary: str
    guards: tuple[str, ...] = ()
    pattern: str = ""
    file: str = ""
    line: int = 0


class PassStart(Struct, tag="start", omit_defaults=True):
    """The start of a pass. Its steps and a `PassEnd` follow."""

    name: str
    groups: tuple[str, ...] = ()
    """The phases and rounds around the pass. A pass named like the group just before it closes that group."""
    origin: Origin = "irstep"
    """How its steps are known. A confirmed or recorded pass may also have observed steps."""
    rules: tuple[RuleInfo, ...] = ()
    note: str = ""
    """A sentence on how far the steps can be trusted, such as the release that confirms them."""
    snapshot: str = ""
    """The name of the dump after the pass."""
    target: str = ""
    """The function that a nested pass ran on."""
    listed: bool = True
    """False for a change that happened between two passes."""
    options: str = ""
    """The options of a compiler's pass, as it spells them, if they are known."""


class Change(NamedTuple):
    """The ids of the ops that some edits made, changed in place and erased."""

    created: list[int]
    changed: list[int]
    erased: list[int]


class Step(Struct, tag="step", omit_defaults=True, gc=False):
    """One reversible change to the IR, or one attempt at a change."""

    rule: str
    matched: dict[str, list[int]]
    """The ids of the ops and values in each role."""
    edits: list[Edit]
    replaced: list[tuple[int, int]] = []
    """Pairs of value ids: the old value, and the one that took its uses."""
    outcome: Outcome = "rewrite"
    note: str = ""
    """A sentence that is shown in place of the rule's summary. For an error, the traceback."""
    cycle: list[int] = []
    """For a refusal, the ops along the path that forbids it."""
    touched: list[int] = []
    """Ops that changed in more than their inputs and place: in a type, an attribute or a block's arguments."""
    origin: Origin = "irstep"
    """How the step is known."""
    output: str = ""
    """What the rule's guards and replacement printed."""
    caveat: str = ""
    """Why the compiler may not take this step as shown, such as an unknown release."""
    is_exact: bool = False
    """For a recorded step: whether the IR after it is one that the compiler had."""
    further_rules: list[str] = []
    """The rules of later rewrites that a recorded step includes, because their changes cannot be told apart."""

    @property
    def kind(self) -> Outcome | Literal["observed"]:
        """The outcome, or `observed` for a change that irstep inferred from two dumps."""
        return "observed" if self.origin == "observed" else self.outcome

    @property
    def is_about_many_ops(self) -> bool:
        """Whether the step is observed and so broad that no one operator describes it."""
        return self.origin == "observed" and (self.rule in ("rewrite_all", "difference") or BECOME in self.rule)

    @property
    def change(self) -> Change:
        """The ops that the step made, changed and erased."""
        edits = self.edits
        if self.origin in ("observed", "recorded"):  # a move inside a block only orders the text, unless `touched`
            edits = [edit for edit in edits if type(edit) is not Move or edit.block != edit.old_block]
        return change_of(edits, self.touched)


class Refusal(Struct, omit_defaults=True, gc=False):
    """A rewrite that the compiler considered and did not make. It answers "why not?" and is not a step."""

    rule: str
    reason: str
    nodes: list[int]
    """The ids of the ops that it concerns, the root first."""
    step: int
    """How many steps of the trace had been taken by then."""
    closeness: int = 0
    """How far the match got, where the compiler's reason shows that. A higher number is a nearer miss."""


class PassEnd(Struct, tag="end", omit_defaults=True):
    """The end of a pass, with its totals."""

    changed: bool | None
    """None if the dump before or after the pass is missing."""
    ops: int
    created: int = 0
    erased: int = 0
    settle: list[Edit] = []
    """Edits that change no structure, such as renumbering, after which the text is the compiler's own."""
    approximate: bool = False
    diagnostic: str = ""
    """The compiler's message, if the pass failed."""
    refusals: list[Refusal] = []
    caveat: str = ""
    """Why the compiler's result may differ from that of irstep's pass, apart from the steps' own caveats."""
    reported: int = 0
    """How many rewrites the compiler reported, whether or not they could be mapped to steps."""
    uncounted: dict[str, int] = {}
    """For each pattern, how many of its tries applied, or may have, and are in no step."""


class Finding(Struct, tag="finding", omit_defaults=True):
    """A failed check, or with `checked` false a part of the trace that could not be checked."""

    step: int
    kind: str
    message: str
    line: int = 0
    nodes: list[int] = []
    """The ops at fault."""
    path: list[int] = []
    """The witness: ops along a path that was lost, or along a cycle."""
    checked: bool = True
    details: dict[str, str | int | float | list[str]] = {}
    """Further facts that depend on the kind, such as an exit status, or a result's value before and after."""


class CheckSummary(Struct, tag="summary", omit_defaults=True):
    """What a check that runs the IRs did, whether or not it found anything. It follows the last pass."""

    kind: Literal["numbers", "test"]
    sentence: str
    runs: int
    """How many IRs gave an answer. With none, nothing was checked."""
    errors: list[tuple[int, float]] = []
    """For each step whose IR was run, the relative error of its results against the first IR's."""
    failed: list[int] = []
    """The steps whose IRs were run and failed."""


Event: TypeAlias = PassStart | Step | PassEnd | Finding | CheckSummary


def change_of(edits: Iterable[Edit], touched: Iterable[int] = ()) -> Change:
    """The net effect of some edits. An op that they both insert and remove is not listed."""
    created: dict[int, None] = {}
    erased: dict[int, None] = {}
    passing: set[int] = set()
    changed = dict.fromkeys(touched)
    for edit in edits:  # `isinstance` is several times slower on edits
        if type(edit) is SetInput or type(edit) is Move:
            changed[edit.op] = None
        elif type(edit) is Remove:
            if edit.op in created:
                del created[edit.op]
                passing.add(edit.op)
            else:
                erased[edit.op] = None
        elif type(edit) is Insert:
            if edit.op in erased:
                del erased[edit.op]
                changed[edit.op] = None
            else:
                created[edit.op] = None
        elif type(edit) is Regroup:
            changed.update(dict.fromkeys(edit.ops))
        elif type(edit) is SetList and edit.field in ("operands", "links", "successors"):
            changed[edit.node] = None
    kept = [op for op in changed if op not in created and op not in erased and op not in passing]
    return Change(list(created), kept, list(erased))
