"""The attributes after a call's operands, and those above a graph."""

import re
from functools import lru_cache

from irstep.formats.mindspore.text.syntax import one_line, split_list
from irstep.formats.mindspore.text.types import ADDRESS
from irstep.formats.scanning import Regex

_GROUP = Regex(r"(?:^ |(?<=\}) )(?:(\w+)_attrs: )?\{")
_GRAPH_ATTRIBUTE = Regex(r"^(\w++) ?: (\S*+)[ \t]*$", re.MULTILINE)
_COUNTERS = " cnode_primal_attrs: "
_NAMES_ONLY = ("instance name", "input_names", "output_names")


def all_attributes(text: str) -> dict[str, str]:
    return {name: value for _, name, value in _entries(text)}


def graph_attributes(text: str) -> dict[str, str]:
    return dict(_GRAPH_ATTRIBUTE.findall(text))


def graph_flags(text: str) -> tuple[tuple[str, str], ...]:
    """A graph's attributes, sorted, without its timestamp and the cleared mark that type inference leaves behind."""
    flags = graph_attributes(text).items()
    return tuple(sorted(flag for flag in flags if flag[0] != "compile_phase" and flag != ("undeterminate", "0")))


def primitive_attributes(text: str) -> dict[str, str]:
    return {name: value for group, name, value in _entries(text) if group == "primitive"}


def semantic_attributes(text: str) -> tuple[tuple[str, str], ...]:
    """The attributes that say what the call does, sorted: the compiler prints them in no fixed order."""
    return _semantic(text.partition(_COUNTERS)[0])


@lru_cache(maxsize=4096)
def _semantic(text: str) -> tuple[tuple[str, str], ...]:
    entries = _entries(ADDRESS.sub("", text))
    return tuple(sorted((name, value) for _, name, value in entries if name not in _NAMES_ONLY))


def _entries(text: str) -> list[tuple[str | None, str, str]]:
    entries: list[tuple[str | None, str, str]] = []
    _, *parts = _GROUP.split(text.rstrip())
    for group, body in zip(parts[::2], parts[1::2], strict=True):
        for item in split_list(body.removesuffix("}")):
            name, colon, value = one_line(item).partition(":")
            if colon or not entries:
                entries.append((group, name, value.strip()))
            else:  # a comma in a string that is not quoted
                entries[-1] = (*entries[-1][:2], f"{entries[-1][2]}, {name}")
    return entries
