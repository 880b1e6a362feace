"""Says whether the IR at a cursor is one that a compiler had, and whether it is valid."""

from dataclasses import dataclass

from irstep.errors import InputError
from irstep.registry import read
from irstep.trace import ORIGINS, Cursor, Finding, PassRecord


@dataclass(frozen=True)
class IrStatus:
    """What is known about the IR at one place of a trace."""

    reconstructed_in: PassRecord | None = None
    """The compiler's pass, if irstep pieced this IR together between two dumps. The pass's end is the next dump."""
    problem: str = ""
    """Why a reconstructed IR is not valid. Empty if irstep's reader and checks find no fault of its own."""

    @property
    def is_reconstructed(self) -> bool:
        """False for the input, for an IR that a compiler had, and for the results of irstep's own passes."""
        return self.reconstructed_in is not None

    @property
    def sentence(self) -> str:
        """What to tell a user who saves this IR; empty if there is nothing to say."""
        if self.reconstructed_in is None:
            return ""
        name = self.reconstructed_in.name
        if self.problem:
            return f"This step of {name} lies between two dumps, and the IR after it is not valid: {self.problem}."
        return f"irstep reconstructed this IR between two dumps of {name}; the compiler may never have had it."


def ir_status(cursor: Cursor) -> IrStatus:
    """The status of the IR at the cursor. A reconstructed IR is printed, read back and checked."""
    step, record = cursor.step, cursor.current_pass
    if step is None or record is None or step.is_exact or not ORIGINS[step.origin].is_reconstructed:
        return IrStatus()
    problems, offset = _problems(cursor), cursor.offset
    before = cursor.trace.passes[record.index - 1].end_offset if record.index else 0
    try:
        for dump in (before, record.end_offset) if record.end else (before,):
            if problems:  # a fault that the compiler's own IR has is no reason to withhold this one
                cursor.seek_offset(dump)
                known = _problems(cursor)
                problems = {kind: message for kind, message in problems.items() if kind not in known}
    finally:
        cursor.seek_offset(offset)
    return IrStatus(record, next(iter(problems.values()), ""))


def require_valid(cursor: Cursor, how_to_get_dump: str) -> IrStatus:
    """The IR's status. Raises `InputError` if the IR is not valid, and says how to get the dump instead."""
    status = ir_status(cursor)
    if status.problem:
        raise InputError(cursor.module.file, 1, f"{status.sentence} {how_to_get_dump}")
    return status


def _problems(cursor: Cursor) -> dict[str, str]:
    """The first problem of each kind in the IR at the cursor, and in its text when that is read back."""
    from irstep.analysis.checks import checked

    module = cursor.module
    try:
        reread = read(cursor.trace.source.holding(module.content()))
        reread.require_whole()
    except InputError as error:
        return {"unreadable": error.cause}
    found: list[tuple[str, str]] = [
        (problem.severity, problem.message) for problem in reread.problems if problem.severity == "invalid"
    ]
    found += [("gap", "some of its ops are known only by name")] * reread.has_gaps
    findings = [event for source in (reread, module) for event in checked(source, ()) if isinstance(event, Finding)]
    return dict(reversed([*found, *((finding.kind, finding.message) for finding in findings if finding.checked)]))
