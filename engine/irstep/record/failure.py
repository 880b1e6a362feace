"""Says how a recorded command failed, from its return code and its last messages."""

import re
import signal
from pathlib import Path

from irstep.inputs.decoding import decode
from irstep.textutil import last_line

_LONGEST_ERROR = 1_000
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)*", re.MULTILINE)
_ERROR_LINE = re.compile(
    r"^.*(?:\b(?:error|fatal)\b:|\b[A-Z]\w*Error:|LLVM ERROR|Check failed|Assertion .* failed|what\(\):).*",
    re.MULTILINE | re.IGNORECASE,
)
_STACK_TRACE = re.compile(r"^(?:PLEASE submit a bug report|Stack dump:)", re.MULTILINE)
_RULED_LINE = re.compile(r"^[-=_]{8,}", re.MULTILINE)


def describe_failure(code: int, errors: bytes, root: Path) -> str:
    """One line with the exit status and the error; empty if the command succeeded. `root` holds the dumps."""
    if code == 0:
        return ""
    ending = f"exited with status {code}"
    if code < 0:
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        ending = f"was ended by {name} (status {128 - code})"
    text = re.sub(rf"{re.escape(str(root))}[/\\][^/\\]*[/\\]", "", decode(errors))
    error = " ".join(_find_error(text).split())[:_LONGEST_ERROR]
    return f"the command {ending}: {error}" if error else f"the command {ending}"


def _find_error(text: str) -> str:
    """Python's last exception; otherwise the first line that reports an error; otherwise the last line, marked so."""
    _, *after_tracebacks = _TRACEBACK.split(text)
    if after_tracebacks:
        return _RULED_LINE.split(after_tracebacks[-1], maxsplit=1)[0]
    if found := _ERROR_LINE.search(text):
        return found[0]
    if _STACK_TRACE.search(text):
        return ""  # the last line is the outermost frame, which is the same for any crash
    last = last_line(text)
    return last and f"its last message was: {last}"
