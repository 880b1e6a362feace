"""Passes and formats that other installed packages add."""

from functools import cache
from typing import Any

from irstep.errors import IrstepError


@cache
def installed(group: str) -> list[Any]:
    from importlib.metadata import entry_points  # slow to import, and most runs need no plug-in

    found = []
    for entry in entry_points(group=group):
        try:
            found.append(entry.load())
        except Exception as error:
            raise IrstepError(f"the plug-in {entry.value} does not load: {error!r}") from error
    return found
