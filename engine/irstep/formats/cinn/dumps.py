"""What a Paddle built with CINN leaves behind: a folder of lowered functions, and the IR in its glog messages."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from irstep.formats.cinn.statements import LOOP, START
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.textutil import unused_name

_DUMPED_FUNCTION = "lowered_function.txt"
_MESSAGE = re.compile(r"^[IWEF]\d{4,8} [\d:.]++ ++(?P<thread>\d++) (?P<origin>[\w.-]++:\d++)\] ", re.MULTILINE)
_OPENING = re.compile(
    r"(?:function (?P<function>\S++) \([\w.@, ]*+\)|Module (?P<module>\S++) \{|\{"
    rf"|\b(?:{LOOP}|if|Schedule(?:Block)?) ?\([^\n]*\)(?: \{{)?)[ \t]*+$",
    re.MULTILINE,
)
_ROOT = re.compile(r"Schedule(?:Block)? ?\((root\w*+)\)")
_TITLE = re.compile(r"(?:(?P<side>before|after)\b ?)?(?:optimize )?(?P<name>.*)", re.IGNORECASE)


class _LoggedIR(NamedTuple):
    """One IR in a glog message."""

    thread: str
    subject: str
    """The function, the module, or the root block of a bare body."""
    origin: str
    """The line of CINN's source that logged it."""
    name: str
    is_before: bool
    file: TextFile | None
    """None if it is cut off: glog ends a message at 30,000 characters."""


def sort_dumps(files: Sequence[TextFile]) -> list[Series]:
    """A series for each fusion group, in the order of their numbers."""
    dumps = [file for file in files if file.name.rpartition("/")[2] == _DUMPED_FUNCTION]
    dumps.sort(key=lambda file: (len(file.name), file.name))
    return [Series(file.name.removesuffix(f"/{_DUMPED_FUNCTION}"), "cinn", file) for file in dumps]


def split_log(log: TextFile, text: str) -> list[Series]:
    """A series for each function, the most often printed first. Threads compile side by side."""
    runs: list[list[_LoggedIR]] = []
    current: dict[tuple[str, str], list[_LoggedIR]] = {}
    dumps = list(_dumps(log, text))
    for dump in dumps if len(dumps) > 1 else ():  # a single one is an IR with a prefix, and no log
        run = current.get((dump.thread, dump.subject))
        if run is None or run[0].origin == dump.origin:  # each bucket of a dynamic shape goes through the passes anew
            runs.append(run := [])
            current[dump.thread, dump.subject] = run
        run.append(dump)
    series: dict[str, Series] = {}
    for run in runs:
        start = next((at for at, dump in enumerate(run) if dump.file), None)
        if start is not None and (first := run[start].file):
            name = unused_name(run[0].subject, series)
            series[name] = Series(name, "cinn", first, list(_passes(run[start:])))
    return sorted(series.values(), key=lambda one: -len(one.passes))


def _passes(run: list[_LoggedIR]) -> Iterator[DumpedPass]:
    """The passes between the logged IRs.

    CINN does not print after every pass, so a change belongs to one only if that pass printed its input too.
    """
    for previous, dump in pairwise(run):
        is_same = bool(previous.file and dump.file and previous.file.read() == dump.file.read())
        if not dump.is_before:
            known = is_same or (previous.is_before and previous.name == dump.name)
            yield DumpedPass(dump.name, dump.file, before_known=known)
        elif not is_same:
            yield DumpedPass("between passes", dump.file, listed=False)


def _dumps(log: TextFile, text: str) -> Iterator[_LoggedIR]:
    line, counted, number = log.first_line, 0, 0
    for message, following in pairwise([*_MESSAGE.finditer(text), None]):
        assert message is not None
        stop = following.start() if following else len(text)
        opening = _OPENING.search(text, message.end(), stop)
        if opening is None or not START.match(text, opening.start(), stop):
            continue
        line, counted, number = line + text.count("\n", counted, opening.start()), opening.start(), number + 1
        title = _TITLE.match(" ".join(text[message.end() : opening.start()].split()).rstrip(" :,"))
        assert title is not None
        side, name = (title["side"] or "after").lower(), title["name"] or message["origin"]
        ir = _whole_ir(text[opening.start() : stop])
        file = TextFile(f"{number:04}_{side}_{name}", log.file, ir.__str__, line) if ir else None
        root = _ROOT.search(text, opening.start(), stop)
        subject = opening["function"] or opening["module"] or (root[1] if root else "block")
        yield _LoggedIR(message["thread"], subject, message["origin"], name, side == "before", file)


def _whole_ir(text: str) -> str | None:
    """The IR in a message, up to its last unindented brace; None if that leaves braces open. A launcher has none."""
    if "{" not in text:
        return "".join(text.splitlines(keepends=True)[:2])
    ir = text[: text.rfind("\n}") + 2]
    return ir + "\n" if ir.count("{") == ir.count("}") > 0 else None
