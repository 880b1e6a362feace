"""Runs many pipelines, each on an input of its own, in a few processes of an `*-opt` tool."""

import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from time import monotonic
from typing import NamedTuple

from irstep.errors import IrstepError
from irstep.formats.mlir.reruns.action_log import LoggedPass, read_action_log, read_profile
from irstep.formats.mlir.reruns.printed import location_at_end

ANCHOR = '"irstep-anchor":0:0'
"""The location of the op whose passes are wanted. In the tool's input, the line is the number of the request."""
_NUMBERED_ANCHOR = re.compile(r'"irstep-anchor":(\d+):0')
_FLAGS = ("split-input-file", "run-reproducer", "mlir-disable-threading", "mlir-print-debuginfo")
_FLAGS += ("mlir-print-local-scope", "mlir-print-ir-after-all")
_HEADER = re.compile(r"^// -----// IR Dump (Before|After) (.*)\n", re.M)
_LAST_LINE = re.compile(r"^\}.* loc\(.*\)$", re.M)
_MOST_CRASHES = 8
_MOST_PROCESSES, _FEWEST_REQUESTS = 4, 12
_LONGEST_MESSAGE = 200


class OutOfTimeError(Exception):
    """The time for all runs of the tool is up."""


class Request(NamedTuple):
    text: str
    """A module in which one op has the location `ANCHOR`."""
    depth: int
    """How many ops are around that op."""
    passes: str


@dataclass
class Answer:
    """What the passes of a request did on its anchor. It is incomplete if one failed."""

    before: str = ""
    after: list[str] = field(default_factory=list)
    """The printout after each pass."""
    patterns: list[list[str]] = field(default_factory=list)
    """From `Tool.profile`: the patterns that each pass tried."""
    logs: list[LoggedPass] = field(default_factory=list)
    """From `Tool.log`: the tries of each pass, with their roots."""


class Tool:
    """The user's tool, with the flags that it needs to read their IR."""

    def __init__(self, command: Sequence[str], seconds: float, is_generic: bool) -> None:
        self.name = command[0]
        self._command, self._deadline, self._is_generic = list(command), monotonic() + seconds, is_generic

    def log(self, requests: Sequence[Request]) -> list[Answer]:
        """Run with the action log. Without verifying before each entry it is 5 times as fast, but may crash."""
        flags = ["log-actions-to=-", "mlir-print-ir-before-all"]
        return self._run(requests, [*flags, "mlir-print-assume-verified"], flags)

    def profile(self, requests: Sequence[Request]) -> list[Answer]:
        """Run with the profile, which does not print ops and so costs little."""
        size = max(-(-len(requests) // min(os.cpu_count() or 1, _MOST_PROCESSES)), _FEWEST_REQUESTS)
        shares = [requests[start : start + size] for start in range(0, len(requests), size)]
        with ThreadPoolExecutor(_MOST_PROCESSES) as pool:
            answers = pool.map(lambda share: self._run(share, ["profile-actions-to=-"], None), shares)
            return [answer for share in answers for answer in share]

    def _run(self, requests: Sequence[Request], flags: list[str], safer_flags: list[str] | None) -> list[Answer]:
        """A crash ends the process, so the requests after it get a new one."""
        answers: list[Answer] = []
        for _ in range(_MOST_CRASHES):
            if len(answers) == len(requests):
                break
            found, crashed = self._run_once(requests[len(answers) :], flags)
            if crashed:
                started = [number for number, answer in enumerate(found) if answer.before or answer.after]
                culprit = min(max(started, default=-1) + bool(not started or found[started[-1]].after), len(found) - 1)
                again = safer_flags and self._run_once([requests[len(answers) + culprit]], safer_flags)[0]
                found = found[:culprit] + (again or [Answer()])
            answers += found
        return answers + [Answer() for _ in requests[len(answers) :]]

    def _run_once(self, requests: Sequence[Request], flags: list[str]) -> tuple[list[Answer], bool]:
        given = {word.lstrip("-").partition("=")[0] for word in self._command if word.startswith("-")}
        wanted = [*_FLAGS, *flags, *["mlir-print-op-generic"] * self._is_generic]
        added = [f"--{flag}" for flag in wanted if flag not in given]
        text = "// -----\n".join(map(_with_pipeline, requests, range(len(requests))))
        # MLIR writes standard error a few bytes at a time, which a pipe makes slow. Standard output stays a pipe, so
        # that the tool ends if irstep is cancelled.
        with TemporaryFile() as file:
            try:
                done = subprocess.run(
                    [*self._command, *added, *["-o", os.devnull] * ("o" not in given)],
                    input=text.encode(),
                    stdout=subprocess.PIPE,
                    stderr=file,
                    timeout=max(self._deadline - monotonic(), 0.01),
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise OutOfTimeError from None
            except OSError as error:
                raise IrstepError(f"cannot run {self.name}: {str(error.strerror).lower()}") from error
            file.seek(0)
            output, errors = (
                data.decode(errors="replace").replace("\r\n", "\n") for data in (done.stdout, file.read())
            )
        if "IR Dump" not in errors and "<stdin>" not in errors and "pipeline" not in errors and done.returncode >= 0:
            said = errors.strip().partition("\n")[0][:_LONGEST_MESSAGE]
            raise IrstepError(f"{self.name} does not take the switches that report rewrites" + (said and f" ({said})"))
        return _answers(len(requests), output, errors), done.returncode not in (0, 1)


def _with_pipeline(request: Request, number: int) -> str:
    pipeline = f"builtin.module({'any(' * request.depth}{request.passes}{')' * request.depth})"
    quoted = pipeline.replace("\\", "\\\\").replace('"', '\\"')
    settings = f'pipeline: "{quoted}", disable_threading: true, verify_each: false'
    text = request.text.replace(ANCHOR, f'"irstep-anchor":{number}:0')
    return f"{text}{{-# external_resources: {{ mlir_reproducer: {{ {settings} }} }} #-}}\n"


def _answers(count: int, output: str, errors: str) -> list[Answer]:
    """Sorts printouts and logs by the location of the op that each pass ran on."""
    answers = [Answer() for _ in range(count)]

    def answer_for(location: str) -> Answer:
        found = _NUMBERED_ANCHOR.fullmatch(location)
        return answers[int(found[1])] if found and int(found[1]) < count else Answer()

    parts, profiled = _HEADER.split(errors), iter(read_profile(output) if output.startswith("[{") else ())
    for side, title, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        last = _LAST_LINE.search(rest)
        answer = answer_for(location_at_end(last[0]) if last else "")
        text = _NUMBERED_ANCHOR.sub(ANCHOR, rest[: last.end() if last else 0])
        if side == "Before":
            answer.before = answer.before or text
        else:
            answer.patterns.append(next(profiled, []))
            answer.after += [] if " Failed" in title else [text]
    for logged in read_action_log(output) if not output.startswith("[{") else ():
        answer_for(logged.location).logs.append(logged)
        for one in logged.tries:
            one.location = _NUMBERED_ANCHOR.sub(ANCHOR, one.location)
    return answers
