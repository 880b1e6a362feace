"""Tells the dumps of a function or an inner module from those of the whole module."""

import re
from itertools import chain

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.reader import MODULE
from irstep.ir.dumps import TextFile

_MODULE_LINE = re.compile(r'^"?(?:builtin\.)?module\b.*', re.M)
_INNER_MODULE = re.compile(r'\n[ \t]+"?(?:builtin\.)?module\b')


def nested_dumps(dumps: list[Dump], first: TextFile | None) -> set[Dump]:
    """Those that hold less than the whole module. An inner module's dump lacks the whole one's last blank line."""
    modules = [dump for dump in dumps if dump.text and dump.operator == MODULE]
    openings = {_opening(dump) for dump in modules if dump.closes_file}

    def is_inner(dump: Dump) -> bool:
        is_unlike_the_whole = bool(openings) and dump is not dumps[-1] and _opening(dump) not in openings
        return is_unlike_the_whole or not _INNER_MODULE.search(dump.text)

    inner = [dump for dump in modules if not dump.closes_file and is_inner(dump)]
    known = chain((dump.text for dump in modules), [first.read()] if first and inner else [])
    if inner and not any(map(_INNER_MODULE.search, known)):
        inner = []
    return {*inner, *[dump for dump in dumps if dump.text and dump.operator != MODULE]}


def _opening(dump: Dump) -> str:
    line = _MODULE_LINE.search(dump.text)
    return line[0] if line else ""
