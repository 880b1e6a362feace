"""Turns what went wrong inside a trace into an error, for callers that cannot show it as a window does."""

import re

from irstep.errors import InputError, IrstepError
from irstep.trace.cursor import Cursor


def require_readable(cursor: Cursor) -> None:
    """Raise if part of the input, or one of a run's dumps, could not be read."""
    cursor.module.require_whole()
    for finding in cursor.trace.findings:
        if finding.kind == "unreadable":
            raise IrstepError(finding.message)


def require_sound(cursor: Cursor) -> None:
    """Raise also if a rule failed, which ends its run."""
    require_readable(cursor)
    trace = cursor.trace
    if trace.steps and trace.steps[-1].kind == "error":
        number, note = len(trace.steps), trace.steps[-1].note
        rule = trace.rule_of(number)
        lines = re.findall(rf'File "{re.escape(rule.file)}", line (\d+)', note)
        cause = f"the rule {rule.name} failed at step {number}: {note.strip().splitlines()[-1]}"
        raise InputError(rule.file or trace.source.file, int(lines[-1]) if lines else rule.line or 1, cause)
