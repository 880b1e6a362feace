"""What the text view shows at a place of a trace, and what it is called."""

from pathlib import PurePath

from irstep.textutil import counted
from irstep.trace import Cursor, PassRecord, Trace
from irstep_viewer.picture.scene import Side


def span_of(trace: Trace, record: PassRecord | None) -> tuple[int, int]:
    """The journal offsets of the two texts: around a pass, or without one both at the input."""
    return trace.span_of(record) if record else (0, 0)


def side_at(cursor: Cursor, side: Side) -> Side:
    """The columns to show. The input is one text, and so is a pass whose result is missing."""
    record = cursor.current_pass
    return "before" if record is None or (record.end and record.changed is None and not record.steps) else side


def headings(trace: Trace, record: PassRecord | None) -> tuple[str, str]:
    """What the two texts are."""
    name = PurePath(trace.source.file).name.replace("<text>", "the input")
    first = f"the dump after {trace.source.after_pass}" if trace.source.after_pass else "the input"
    if record is None:
        return f"T{first[1:]}", f"T{first[1:]}"
    if record.start.origin == "irstep":
        return f"Before {record.name}", f"After {record.name}"
    if _compares_two_files(trace):
        return f"Before: {name}", f"After: {PurePath(record.start.snapshot).name or record.name}"
    dumped = (earlier for earlier in reversed(trace.passes[: record.index]) if earlier.start.snapshot)
    before = next((f"the dump after {earlier.name}" for earlier in dumped if earlier.start.listed), first)
    previous = trace.passes[record.index - 1] if record.index else None
    if previous and not previous.start.listed and previous.steps:
        before = f"the dump before {record.name}"
    return f"Before: {before}", f"After: the dump after {record.name}"


def _compares_two_files(trace: Trace) -> bool:
    only, *others = trace.passes[:2]
    return not others and only.start.origin != "irstep" and only.name in ("difference", only.start.snapshot)


def pass_caption(trace: Trace, record: PassRecord, input_ops: int) -> tuple[str, str]:
    """A title and a sentence for a whole pass, with any doubt about its two texts."""
    title, end = record.name, record.end
    if _compares_two_files(trace):
        title = " → ".join(PurePath(file).name for file in (trace.source.file, record.start.snapshot))
    if end is None:
        return title, "The pass has not ended."
    earlier = trace.passes[record.index - 1].end if record.index else None
    totals = (
        f"{earlier.ops if earlier else input_ops:,} → {counted(end.ops, 'op')} in {counted(len(record.steps), 'step')}."
    )
    if end.diagnostic:
        totals = "The pass failed."
    elif not record.steps:
        totals = "" if end.changed is None else "It has no step of its own." if end.changed else "It changed nothing."
    where = f"It ran on {record.start.target}." if record.start.target else ""
    doubt = record.start.note if end.changed is None or end.approximate else ""
    return title, " ".join(filter(None, [totals, where, doubt, end.caveat]))
