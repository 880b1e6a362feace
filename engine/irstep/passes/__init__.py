"""irstep's own passes, and finding a pass by its name."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pkgutil import resolve_name

from irstep.errors import InputError, IrstepError
from irstep.passes.user_rules import load_rules
from irstep.plugins import installed
from irstep.rewrite import Pass, Pipeline

_BUILT_IN = (
    "irstep.formats.mindspore.updatestate:PASSES",
    "irstep.passes.fusion:PASSES",
    "irstep.passes.dce:PASSES",
    "irstep.passes.cse:PASSES",
    "irstep.formats.cinn.outline_parallel:PASSES",
)


def all_passes(rule_files: Sequence[str] = ()) -> Iterator[Pass | Pipeline]:
    """The passes of the user's files, then the built-in ones, then those of installed packages."""
    for file in rule_files:
        yield from load_rules(file)
    for name in _BUILT_IN:
        yield from resolve_name(name)
    yield from installed("irstep.passes")


def find_passes(names: Sequence[str], rule_files: Sequence[str] = (), asked_for: str = "") -> list[Pass | Pipeline]:
    """`asked_for` is the input, which an error names."""
    known: dict[str, Pass | Pipeline] = {}
    available = all_passes(rule_files)
    for name in names:
        while name not in known:
            entry = next(available, None)
            if entry is None:
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}? " if close else ""
                cause = f"unknown pass {name}; {hint}`irstep passes` lists them"
                raise InputError(asked_for, 1, cause) if asked_for else IrstepError(cause)
            known = dict.fromkeys((entry.name, *entry.aliases), entry) | known
    return [known[name] for name in names]
