"""Finds what a log says about a pass that failed or crashed."""

import re
from typing import NamedTuple

_DIAGNOSTIC = re.compile(
    r"^(?:.*?:\d+:\d+: |loc\(.*?\): |<unknown>:0: )?error: .*"
    r"(?:\n(?:[ \t].*|.*?: note: .*|(?<=operation: \n)[%\"].*))*",
    re.M,
)
_CRASH = re.compile(
    r"^(?![ \t]*//).*(?:Assertion .* failed|LLVM ERROR|UNREACHABLE executed|Segmentation fault|A signal was caught"
    r"|PLEASE submit a bug report).*",
    re.M,
)
_PIPELINE_FAILURE = re.compile(r"^(?![ \t]*//).*?(Pipeline failed while executing (.*))", re.M)
_RUNNING_PASS = re.compile(r"`([^`]+)` on '[^']*' operation(?:: (@[^\s,\]:]+))?")
_STACK_FRAME = re.compile(r"^[ \t]*#?\d+ .*?(\w+)(?:<.*>)?::runOn(?:Operation|Function)\(", re.M)
_FUNCTION_IN_FRAME = re.compile(r"^[ \t]*#?\d+ .*?0x\w+ (?:\w+ )?(\w+(?:::\w+)+)[(<]", re.M)
_REQUEST_FOR_REPORT = "PLEASE submit a bug report"
_ADAPTOR = "OpToOpPassAdaptor"
_LONGEST_MESSAGE = 4_000


class Failure(NamedTuple):
    """A failure that ended the compiler's run."""

    pass_name: str
    """The pass's class, such as `CSEPass`; empty if the log does not name it."""
    message: str
    target: str = ""
    """The symbol that the pass ran on."""


def diagnostics(text: str) -> str:
    """The error messages in the text, with their notes."""
    return "\n".join(_DIAGNOSTIC.findall(text))[:_LONGEST_MESSAGE] if "error: " in text else ""


def find_failure(text: str) -> Failure | None:
    """The failure that a crash reproducer's message or a crash reports."""
    if "Pipeline failed while" in text and (report := _PIPELINE_FAILURE.search(text)):
        running = [found for found in _RUNNING_PASS.findall(report[2]) if _ADAPTOR not in found[0]]
        names = " or ".join(dict.fromkeys(name for name, _ in running))  # with threads, several may be running
        return Failure(names, diagnostics(text) or report[1], running[0][1] if len(running) == 1 else "")
    crash = _CRASH.search(text)
    if crash is None:
        return None
    frames = _STACK_FRAME.findall(text, crash.start())
    message = crash[0].strip()[:_LONGEST_MESSAGE]
    if _REQUEST_FOR_REPORT in message:  # there was no assertion, so only the stack says anything
        innermost = next(
            (name for name in _FUNCTION_IN_FRAME.findall(text, crash.start()) if "llvm::sys::" not in name), ""
        )
        message = f"it crashed in {innermost}" if innermost else "it crashed"
    return Failure(next((name for name in frames if name != _ADAPTOR), ""), message)
