"""The caption above an exported picture."""

from pathlib import PurePath
from typing import NamedTuple

from irstep.textutil import counted
from irstep.trace import ORIGINS, Cursor
from irstep.trace.templates import summary_of
from irstep_viewer.picture.text.passes import pass_caption
from irstep_viewer.picture.views import ViewKind


class Caption(NamedTuple):
    title: str
    subtitle: str = ""


def caption_of(cursor: Cursor, kind: ViewKind = ViewKind.FOCUS) -> Caption:
    """The step's number, rule and sentence; or which IR this is, where there is no step. Or the pass, for text."""
    trace, module, record = cursor.trace, cursor.module, cursor.current_pass
    if record is not None and kind is ViewKind.TEXT:
        with cursor.at(cursor.offset if record.index else 0):
            title, sentence = pass_caption(trace, record, 0 if record.index else module.size())
        phrase = ORIGINS[record.start.origin].phrase
        return Caption(title, f"The whole pass{', ' * bool(phrase)}{phrase}. {sentence}")
    if cursor.step is None or record is None:
        name = PurePath(trace.source.file).name.replace("<text>", "The input")
        size = counted(module.size(), "op")
        return Caption(f"{name} after {record.name}" if record else name, f"{module.format.title} · {size}")
    title = f"Step {cursor.number:,} of {len(trace.steps):,}: {step_title(cursor)}"
    origin = ORIGINS[cursor.step.origin]
    where = f"{record.name} › {cursor.step.rule}" if origin.has_rule else record.name
    if origin.phrase:
        where += f", {origin.phrase}"
    sentence = f"{summary_of(trace, module, cursor.number)} {cursor.step.caveat}".strip()
    return Caption(title, ": ".join(filter(None, [where, sentence])))


def step_title(cursor: Cursor) -> str:
    step = cursor.trace.step(cursor.number)
    outcome = {"refusal": ", refused", "error": ", failed"}.get(step.kind, "")
    return cursor.trace.rule_of(cursor.number).title + outcome + (" (unsure)" if step.caveat else "")
