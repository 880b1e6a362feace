"""The caption above an exported picture."""

from pathlib import PurePath
from typing import NamedTuple

from irstep.textutil import counted
from irstep.trace import Cursor
from irstep.trace.templates import summary_of

ORIGINS = {"irstep": "", "observed": "observed between two dumps", "confirmed": "confirmed by the compiler's dump"}


class Caption(NamedTuple):
    title: str
    subtitle: str = ""


def caption_of(cursor: Cursor) -> Caption:
    """The step's number, rule and sentence; or which IR this is, where there is no step."""
    trace, module, record = cursor.trace, cursor.module, cursor.current_pass
    if cursor.step is None or record is None:
        name = PurePath(trace.source.file).name.replace("<text>", "The input")
        size = counted(module.size(), "op")
        return Caption(f"{name} after {record.name}" if record else name, f"{module.format.title} · {size}")
    title = f"Step {cursor.number:,} of {len(trace.steps):,}: {step_title(cursor)}"
    where = record.name if cursor.step.kind == "observed" else f"{record.name} › {cursor.step.rule}"
    if origin := ORIGINS[record.start.origin]:
        where += f", {origin}"
    return Caption(title, ": ".join(filter(None, [where, summary_of(trace, module, cursor.number)])))


def step_title(cursor: Cursor) -> str:
    outcome = {"refusal": ", refused", "error": ", failed"}.get(cursor.trace.step(cursor.number).kind, "")
    return cursor.trace.rule_of(cursor.number).title + outcome
