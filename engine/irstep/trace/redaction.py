"""Applies a format's `Redactor` to every text of a trace."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from irstep.ir.edits import Define, Edit, SetField
from irstep.ir.frozen import with_texts
from irstep.ir.redaction import Redactor
from irstep.ir.specs import with_text
from irstep.trace.events import Event, PassEnd, Source, Step


def redacted(source: Source, events: list[Event], redactor: Redactor) -> tuple[Source, list[Event]]:
    """Copies of a trace's source, which must have its `nodes`, and of its events."""
    text, redact = source.text and redactor.text(source.text), cache(redactor.node_text)
    source = replace(source, text=text, nodes=with_texts(source.nodes, redact, source.text, text))
    return source, [_redacted_event(event, redact, redactor) for event in events]


def _redacted_event(event: Event, redact: Callable[[str], str], redactor: Redactor) -> Event:
    if isinstance(event, Step):
        edits = [_redacted_edit(edit, redact) for edit in event.edits]
        return replace(event, edits=edits, note=redactor.sentence(event.note))
    if isinstance(event, PassEnd):
        return replace(event, settle=[_redacted_edit(edit, redact) for edit in event.settle])
    return event


def _redacted_edit(edit: Edit, redact: Callable[[str], str]) -> Edit:
    if isinstance(edit, Define):
        return replace(edit, specs=[with_text(spec, redact) for spec in edit.specs])
    if isinstance(edit, SetField) and edit.field == "text":
        old, new = ([redact(str(text)) for text in side] for side in (edit.old, edit.new))
        return replace(edit, old=old, new=new)
    return edit
