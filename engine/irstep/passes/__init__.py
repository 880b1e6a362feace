"""The passes that work on any format, and finding a pass by its name."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pkgutil import resolve_name

from irstep.errors import InputError, IrstepError
from irstep.ir import Format
from irstep.passes.user_rules import load_rules
from irstep.plugins import installed
from irstep.registry import all_formats
from irstep.rewrite import Pass, Pipeline

_GENERIC = {"fuse": "irstep.passes.fusion:PASSES", "dce": "irstep.passes.dce:PASSES", "cse": "irstep.passes.cse:PASSES"}


def all_passes(
    rule_files: Sequence[str] = (), likely: Sequence[str] = (), only_for: Format | None = None
) -> Iterator[Pass | Pipeline]:
    """The passes of the user's files, then the built-in ones, then those of installed packages.

    Each is imported when it is reached, so the generic passes named in `likely` come early. With `only_for`,
    the passes of the other formats are left out.
    """
    for file in rule_files:
        yield from load_rules(file)
    yield from (found for name, path in _GENERIC.items() if name in likely for found in resolve_name(path))
    for format in [only_for] if only_for else all_formats():
        yield from format.passes
    yield from (found for name, path in _GENERIC.items() if name not in likely for found in resolve_name(path))
    yield from installed("irstep.passes")


def find_passes(names: Sequence[str], rule_files: Sequence[str] = (), asked_for: str = "") -> list[Pass | Pipeline]:
    """The passes with these names. An error for an unknown name points at the input `asked_for`."""
    known: dict[str, Pass | Pipeline] = {}
    available = all_passes(rule_files, likely=names)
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
