"""Takes the folders of this machine out of a trace, before it is saved or exported."""

import re
from pathlib import PureWindowsPath

from msgspec.structs import replace

from irstep.trace.events import Event, Finding, PassEnd, PassStart, Step
from irstep.trace.trace import Trace

_TRACEBACK_FILE = re.compile(r'(?<=File ").*(?=", line \d)')
_MESSAGE_FILE = re.compile(r"^.*?(?=:\d+: )")
_QUOTED_PATH = re.compile(r"""(?<=['"(])(?:/|[A-Za-z]:\\)[^'"()\n]+(?=['")])""")


def without_folders(trace: Trace) -> Trace:
    """A copy of the trace in which irstep's mentions of files have no folders. The compiler's own text is kept."""
    source = replace(trace.source, file=_file_name(trace.source.file))
    return Trace(source, _relative(trace.name)).extend(map(_event_without_folders, trace.events))


def _event_without_folders(event: Event) -> Event:
    if isinstance(event, PassStart):
        rules = tuple(replace(rule, file=_file_name(rule.file)) for rule in event.rules)
        return replace(event, name=_relative(event.name), snapshot=_relative(event.snapshot), rules=rules)
    if isinstance(event, Step) and event.outcome == "error":
        return replace(event, note=_traceback_without_folders(event.note))
    if isinstance(event, PassEnd) and _TRACEBACK_FILE.search(event.diagnostic):
        return replace(event, diagnostic=_traceback_without_folders(event.diagnostic))
    if isinstance(event, Finding) and event.kind in ("unreadable", "error", "recording"):
        paths = _MESSAGE_FILE if event.kind == "unreadable" else _QUOTED_PATH
        return replace(event, message=_shorten_paths(paths, event.message))
    return event


def _traceback_without_folders(traceback: str) -> str:
    return _shorten_paths(_QUOTED_PATH, _shorten_paths(_TRACEBACK_FILE, traceback))


def _shorten_paths(paths: re.Pattern[str], text: str) -> str:
    return paths.sub(lambda path: _file_name(path[0]), text)


def _relative(name: str) -> str:
    """The name as it is, unless it is an absolute path. A dump's path inside its run is part of its name."""
    return _file_name(name) if PureWindowsPath(name).root else name


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # which splits at both kinds of slash
