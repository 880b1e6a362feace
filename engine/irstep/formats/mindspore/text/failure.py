"""`analyze_fail.ir`: the graphs on the stack when type inference failed, with a mark on each frame's call."""

import re
from collections.abc import Sequence

from irstep.formats.scanning import Regex
from irstep.ir import Operation, Problem

FRAME_MARK = "------------------------>"

_EXCEPTION = Regex(r"^- Caught exception:[ \t]*\n-+[ \t]*\n(.*?)(?:^-{20}|^# =|\Z)", re.MULTILINE | re.DOTALL)


def reports_failure(preamble: str) -> bool:
    return FRAME_MARK in preamble


def diagnostics(preamble: str, frames: Sequence[Operation]) -> list[Problem]:
    """The failing call with the compiler's message, then the calls that led to it, from the inside out."""
    if not frames:
        return []
    *callers, failing = frames
    caught = _EXCEPTION.search(preamble)
    message = " ".join(caught[1].split()) if caught else ""
    problems = [Problem(failing.line, message or "type inference failed at this call", "diagnostic", failing.id)]
    for depth, op in reversed(list(enumerate(callers))):
        problems.append(Problem(op.line, f"frame {depth}: the failure happened inside this call", "diagnostic", op.id))
    return problems
