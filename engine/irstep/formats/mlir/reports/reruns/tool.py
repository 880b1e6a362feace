"""Runs many pipelines, each on an input of its own, in a few processes of an `*-opt` tool."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from textwrap import dedent
from time import monotonic
from typing import NamedTuple

from irstep.errors import IrstepError
from irstep.formats.mlir.reports.reruns.action_log import LoggedPass, read_action_log, read_profile
from irstep.formats.mlir.reports.reruns.anchors import ANCHOR
from irstep.formats.mlir.reports.reruns.printed import location_at_end

_NUMBERED_ANCHOR = re.compile(r'"irstep-anchor":(\d+):0')
_FLAGS = ("split-input-file", "run-reproducer", "mlir-disable-threading")
_PRINTING = ("mlir-print-debuginfo", "mlir-print-local-scope")
_LOG, _PROFILE, _DUMPS = "log-actions-to=-", "profile-actions-to=-", "mlir-print-ir-after-all"
_ASSUME_VERIFIED = "mlir-print-assume-verified"
_HEADER = re.compile(r"^// -----// IR Dump (Before|After) (.*)\n", re.M)
_SEPARATOR = re.compile(r"\n// -----(?=\n)")
_LAST_LINE = re.compile(r"^\}.* loc\(.*\)$", re.M)
_ANCHORS_LAST_LINE = re.compile(rf"^( *)\}}.* loc\({_NUMBERED_ANCHOR.pattern}\)$", re.M)
_PROFILE_START = re.compile(r'\[(?=\{"|\](?:\[|\s*\Z))')
_HAS_RUN = re.compile("IR Dump|<stdin>|[pP]ipeline|failed to add")
_MOST_CRASHES = 8
_MOST_HALVINGS = 3
_PROCESSES = min(os.cpu_count() or 1, 4)
_FEWEST_REQUESTS = 8
"""Starting a process costs about as much as this many small requests."""
_LINES_PER_REQUEST = 400
"""An input of this size costs twice as much as an empty one."""
_LINES_WORTH_A_PROCESS = 500
"""Writing the dumps of so many lines takes about as long as starting a process."""
_LINES_OF_A_SLOW_LOG = 1_500
_LONGEST_MESSAGE = 200


class OutOfTimeError(Exception):
    """The time for all runs of the tool is up."""


class ToolRequest(NamedTuple):
    """One input for the tool, with the passes to run on it."""

    text: str
    """A module in which one op has the location `ANCHOR`."""
    depth: int
    """How many ops are around that op."""
    passes: tuple[str, ...] = ()
    loader: str = ""
    """A nested pipeline that never runs, and is there for the dialects that it loads."""
    unprinted: int = 0
    """How many of the first passes need no printout after them."""
    place: int = 0
    """On how many other ops the passes run before they run on the anchor."""


@dataclass
class ToolResponse:
    """What the passes of a request did on its anchor. It is incomplete if one failed."""

    before: str = ""
    after: list[str] = field(default_factory=list)
    """The printout after each pass."""
    patterns: list[list[str]] = field(default_factory=list)
    """From `Tool.profile`: the patterns that each pass tried."""
    logs: list[LoggedPass] = field(default_factory=list)
    """From `Tool.log`: the tries of each pass, with their roots."""
    order_varies: bool = False
    """From `Tool.profile`: whether the runs that gave the printouts made different tries."""


class _Output(NamedTuple):
    actions: str
    errors: str
    """Standard error, which has the dumps."""
    result: str
    has_crashed: bool


class Tool:
    """The user's tool, with the flags that it needs to read their IR."""

    def __init__(self, command: Sequence[str], seconds: float, is_generic: bool) -> None:
        self.name, self._has_profile = Path(command[0]).name, True
        self._command, self._deadline, self._is_generic = list(command), monotonic() + seconds, is_generic

    def log(self, requests: Sequence[ToolRequest]) -> list[ToolResponse]:
        """Run one pass on each input, with the action log. `before` is given only if the pass uses patterns."""
        return _in_parallel(self._logged, requests)

    def log_each_pass(self, requests: Sequence[ToolRequest]) -> list[ToolResponse]:
        """Run pipelines with the action log, and take the IR after each pass from one and the same run."""
        return _in_parallel(lambda share: self._with_dumps(share, [_LOG, _DUMPS]), requests)

    def profile(self, requests: Sequence[ToolRequest]) -> list[ToolResponse]:
        """Run with the profile, which does not print ops and so costs little.

        It is faster to run each part of a pipeline to its end than to have dumps written.
        """
        counts = [range(request.unprinted + 1, len(request.passes) + 1) for request in requests]
        parts = [one._replace(passes=one.passes[:n]) for one, each in zip(requests, counts, strict=True) for n in each]
        results, answers = iter(self.output(parts)), []
        for request, each in zip(requests, counts, strict=True):
            own = [next(results) for _ in each]
            after = [""] * request.unprinted + [text for result in own for text in result.after]
            patterns = own[0].patterns + [tried for result in own[1:] for tried in result.patterns[-1:]]
            is_whole = len(after) == len(patterns) == len(request.passes)
            is_one_order = all(result.patterns == patterns[: len(result.patterns)] for result in own)
            answers.append(
                ToolResponse("", after, patterns, order_varies=not is_one_order) if is_whole else ToolResponse()
            )
        return answers

    def output(self, requests: Sequence[ToolRequest]) -> list[ToolResponse]:
        """The anchor at the end of each pipeline, and the patterns that the passes tried on it."""
        flags = [_PROFILE, _ASSUME_VERIFIED] if self._has_profile else [_LOG]
        try:
            return _in_parallel(lambda share: self._without_dumps(share, flags, _MOST_HALVINGS), requests)
        except IrstepError:
            if not self._has_profile:
                raise
            self._has_profile = False  # MLIR 17 has only the log
            return self.output(requests)

    def with_tries_limited(self, request: ToolRequest, counts: Sequence[int], may_fail: bool) -> list[str]:
        """For each count, the anchor after a pipeline that skips all tries but that many.

        If the pass fails, that is the anchor as the pass leaves it with `may_fail`, and otherwise empty.
        """

        def run(count: int) -> str:
            flags = [f"mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={count}"]
            output = self._run([request], flags + ["mlir-print-ir-after-failure"] * may_fail)
            printouts = _printouts(output.result or _HEADER.split(output.errors)[-1])
            return printouts.get(0, "")

        with ThreadPoolExecutor(_PROCESSES) as pool:
            return list(pool.map(run, counts))

    def _logged(self, requests: Sequence[ToolRequest]) -> list[ToolResponse]:
        """Take the IR from the tool's output. MLIR writes dumps a few bytes at a time, which costs more than the rest.

        The log is several times faster if it need not verify the IR, but then it may crash, which loses the output.
        """
        is_small = sum(request.text.count("\n") for request in requests) < _LINES_WORTH_A_PROCESS
        if is_small or (output := self._run(requests, [_LOG, _ASSUME_VERIFIED])).has_crashed:
            return self._with_dumps(requests, [_LOG, _DUMPS, "mlir-print-ir-before-all"])
        answers = _answers(len(requests), output)
        for number, printout in _printouts(output.result).items():
            answers[number].after = [printout]
        uses_patterns = [any(log.tries or log.iterations for log in answer.logs) for answer in answers]
        if any(uses_patterns):
            # Each input keeps its lines, since the locations that its ops get may depend on them.
            inputs = [
                ToolRequest(request.text if is_needed else "\n" * request.text.count("\n"), 0)
                for request, is_needed in zip(requests, uses_patterns, strict=True)
            ]
            for number, printout in _printouts(self._run(inputs, [_ASSUME_VERIFIED]).result).items():
                answers[number].before = printout
        return answers

    def _without_dumps(self, requests: Sequence[ToolRequest], flags: list[str], halvings: int) -> list[ToolResponse]:
        """Run requests that need only their final IR.

        A crash loses the whole output, so each half of the requests then gets a process of its own.
        """
        output = self._run(requests, flags)
        if output.has_crashed and halvings and (half := len(requests) // 2):
            halves = requests[:half], requests[half:]
            return [answer for part in halves for answer in self._without_dumps(part, flags, halvings - 1)]
        printouts, profiles = _printouts(output.result), _PROFILE_START.split(output.actions)[1:]
        answers, logged = [], _answers(len(requests), output) if _LOG in flags else []
        for number, request in enumerate(requests):
            tried = read_profile(profiles[number]) if len(profiles) == len(requests) else []
            own = tried[request.place * len(request.passes) :][: len(request.passes)]
            own = [[one.pattern for one in log.tries] for log in logged[number].logs] if logged else own
            answers.append(ToolResponse("", [printouts[number]], own) if number in printouts else ToolResponse())
        return answers

    def _with_dumps(self, requests: Sequence[ToolRequest], flags: list[str]) -> list[ToolResponse]:
        """Run requests that need the IR after each pass.

        A crash ends the process, so the requests after it get a new one.
        """
        answers: list[ToolResponse] = []
        for _ in range(_MOST_CRASHES):
            if not (waiting := requests[len(answers) :]):
                break
            output = self._run(waiting, [*flags, _ASSUME_VERIFIED])
            found = _answers(len(waiting), output)
            if output.has_crashed:
                last = max((number for number, answer in enumerate(found) if answer.before or answer.after), default=0)
                culprit = min(last + (len(found[last].after) >= len(waiting[last].passes)), len(found) - 1)
                found = found[:culprit] + _answers(1, self._run([waiting[culprit]], flags))
            answers += found
        return answers + [ToolResponse() for _ in requests[len(answers) :]]

    def _run(self, requests: Sequence[ToolRequest], flags: list[str]) -> _Output:
        given = {word.lstrip("-").partition("=")[0] for word in self._command if word.startswith("-")}
        wanted = [*_FLAGS, *_PRINTING, *flags, *["mlir-print-op-generic"] * self._is_generic]
        added = [f"--{flag}" for flag in dict.fromkeys(wanted) if flag not in given]
        text = "// -----\n".join(map(_with_pipeline, requests, range(len(requests))))
        # A file takes the many small writes faster. But only a pipe ends a long run when irstep is cancelled.
        is_slow = _LOG in flags and any(request.text.count("\n") > _LINES_OF_A_SLOW_LOG for request in requests)
        with (
            TemporaryDirectory(prefix="irstep-") as folder,
            Path(folder, "result").open("w+b") as result,  # kept open, since the tool removes it if any pass fails
            TemporaryFile() as log,
            TemporaryFile() as errors,
        ):
            try:
                done = subprocess.run(
                    [*self._command, *added, "-o", os.devnull if _DUMPS in flags else result.name],
                    input=text.encode(),
                    stdout=subprocess.PIPE if is_slow else log,
                    stderr=errors,
                    timeout=max(self._deadline - monotonic(), 0.01),
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise OutOfTimeError from None
            except OSError as error:
                raise IrstepError(f"cannot run {self._command[0]}: {str(error.strerror).lower()}") from error
            errors.seek(0)
            log.seek(0)
            written = done.stdout or log.read(), errors.read(), result.read()
        actions, said, printed = (data.decode(errors="replace").replace("\r\n", "\n") for data in written)
        if done.returncode >= 0 and not (printed or actions or _HAS_RUN.search(said)):
            cause = said.strip().partition("\n")[0][:_LONGEST_MESSAGE]
            raise IrstepError(
                f"{self.name} does not take the switches that report rewrites" + (cause and f" ({cause})")
            )
        return _Output(actions, said, printed, done.returncode not in (0, 1))


def _in_parallel(
    run: Callable[[Sequence[ToolRequest]], list[ToolResponse]], requests: Sequence[ToolRequest]
) -> list[ToolResponse]:
    """Deals the requests out to some processes. Neighbours cost about the same, so they go in pairs, turn by turn."""
    work = sum(1 + request.text.count("\n") / _LINES_PER_REQUEST for request in requests)
    count = min(_PROCESSES, (len(requests) + 1) // 2, ceil(work / _FEWEST_REQUESTS))
    turns = [number // 2 % count for number in range(len(requests))]
    shares = [[one for one, turn in zip(requests, turns, strict=True) if turn == own] for own in range(count)]
    with ThreadPoolExecutor(_PROCESSES) as pool:
        answers = list(map(iter, pool.map(run, shares)))
    return [next(answers[turn]) for turn in turns]


def _with_pipeline(request: ToolRequest, number: int) -> str:
    passes = ",".join(filter(None, [*request.passes, request.loader]))
    depth = request.depth if passes else 0
    pipeline = f"builtin.module({'any(' * depth}{passes}{')' * depth})"
    quoted = pipeline.replace("\\", "\\\\").replace('"', '\\"')
    settings = f'pipeline: "{quoted}", disable_threading: true, verify_each: false'
    text = request.text.replace(ANCHOR, f'"irstep-anchor":{number}:0')
    return f"{text}{{-# external_resources: {{ mlir_reproducer: {{ {settings} }} }} #-}}\n"


def _printouts(result: str) -> dict[int, str]:
    """The anchor of each module in the tool's output, as a dump would show it, by the number of its request."""
    printouts = {}
    for part in _SEPARATOR.split(f"\n{result}"):
        if last := _ANCHORS_LAST_LINE.search(part, part.rfind("\n", 0, part.rfind('"irstep-anchor"')) + 1):
            openings = re.compile(rf"^{last[1]}[^\s}}^]", re.M).finditer(part, 0, last.start())
            start = max((opening.start() for opening in openings), default=0) if last[1] else 0
            text = part[start : last.end()]
            text = dedent(text).removeprefix("builtin.") if last[1] else text.lstrip("\n")
            printouts[int(last[2])] = _NUMBERED_ANCHOR.sub(ANCHOR, text)
    return printouts


def _answers(count: int, output: _Output) -> list[ToolResponse]:
    """Sorts dumps and logs by the location of the op that each pass ran on."""
    answers = [ToolResponse() for _ in range(count)]

    def answer_for(location: str) -> ToolResponse:
        found = _NUMBERED_ANCHOR.fullmatch(location)
        return answers[int(found[1])] if found and int(found[1]) < count else ToolResponse()

    parts = _HEADER.split(output.errors)
    for side, title, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        last = _LAST_LINE.search(rest)
        answer = answer_for(location_at_end(last[0]) if last else "")
        text = _NUMBERED_ANCHOR.sub(ANCHOR, rest[: last.end() if last else 0])
        if side == "Before":
            answer.before = answer.before or text
        elif " Failed" not in title:
            answer.after.append(text)
    for logged in read_action_log(output.actions):
        answer_for(logged.location).logs.append(logged)
        for one in logged.tries:
            one.location = _NUMBERED_ANCHOR.sub(ANCHOR, one.location)
    return answers
