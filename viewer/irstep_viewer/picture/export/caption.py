"""The words above an exported picture."""

from pathlib import PurePath
from typing import NamedTuple

from irstep.trace import Cursor
from irstep.trace.sentences import summary_of
from irstep_viewer.picture.lettering import count

ORIGINS = {"irstep": "", "observed": "observed between two dumps", "confirmed": "confirmed by the compiler's dump"}


class Caption(NamedTuple):
    title: str
    subtitle: str = ""


def caption_of(cursor: Cursor) -> Caption:
    """The step's number, rule and sentence; or which IR this is, where there is no step."""
    trace, module, record = cursor.trace, cursor.module, cursor.current_pass
    if cursor.step is None or record is None:
        name = PurePath(trace.source.file).name
        size = count(sum(1 for _ in module.format.counted(module)), "op")
        return Caption(f"{name} after {record.name}" if record else name, f"{module.format.title} · {size}")
    rule = trace.rule_of(cursor.number)
    where = ", ".join(filter(None, [f"Rule {rule.name} of {record.name}", ORIGINS[record.start.origin]]))
    if cursor.step.kind == "observed":
        where = f"Pass {record.name}, {ORIGINS['observed']}"
    sentence = summary_of(trace, module, cursor.number)
    return Caption(f"Step {cursor.number:,} of {len(trace.steps):,}: {rule.title}", f"{sentence}\n{where}".strip())
