"""Finds the structure of a log: which dumps are nested, which belong to one run of a pass, and which to the inliner."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.placing import most_similar
from irstep.formats.mlir.reader import MODULE
from irstep.formats.mlir.text.lexing import symbols_in
from irstep.ir.dumps import TextFile

_MODULE_LINE = re.compile(r'^"?(?:builtin\.)?module\b.*', re.M)
_INNER_MODULE = re.compile(r'\n[ \t]+"?(?:builtin\.)?module\b')
_FUNCTION = re.compile(r'(?:\.func (?:\w+ )*@|sym_name = ")([\w$.]+)[("]')


def function_names(text: str) -> Iterator[str]:
    """The names of a module's functions, in order and without `@`."""
    return (found[1] for found in _FUNCTION.finditer(text))


def nested_dumps(dumps: list[Dump], first: TextFile | None) -> set[Dump]:
    """The dumps that hold less than the whole module. That of an inner module lacks the last blank line."""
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


def pair_sides(dumps: list[Dump]) -> dict[Dump, Dump]:
    """Each `Before` dump with the `After` dump of the same run of its pass, and the other way round."""
    waiting: dict[tuple[str, str], list[Dump]] = {}
    partners: dict[Dump, Dump] = {}
    # Threads may run a pass on several ops of one name at once. But with `after-change`, a lone `Before` is over.
    has_all_sides = 2 * sum(dump.before for dump in dumps) == len(dumps)
    for dump in dumps:
        key = dump.name, dump.target or ((dump.symbol or dump.operator) if dump.operator != MODULE else "")
        if not dump.text and waiting:
            key = next((other for other in reversed(waiting) if other[0] == dump.name), key)
        befores = waiting.pop(key, [])
        if dump.before:
            befores = [*befores, dump] if has_all_sides else [dump]
        elif befores:
            before = most_similar(dump, befores) if len(befores) > 1 else befores[0]
            partners[before], partners[dump] = dump, before
            befores.remove(before)
        if befores:
            waiting[key] = befores
    return partners


INLINER = "inline"
_INNER_PASS = "canonicalize"


class Inlining(NamedTuple):
    """One run of the inliner, of which only one side is dumped."""

    inliner: Dump
    inner: list[Dump]
    """The dumps next to it that can be its own, in order."""

    @property
    def is_certain(self) -> bool:
        """Whether the dumps are surely the inliner's. With `after-change`, the first may be another pass's."""
        functions = list(map(_function, self.inner))
        return self.inliner.before or len(set(functions)) < len(functions)


def find_inlinings(dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump]) -> dict[Dump, Inlining]:
    """Map the inliner's dump, and each dump that may hold its work, to that run of the inliner."""

    def is_inside(dump: Dump) -> bool:
        return dump not in partners and (dump in nested or bool(dump.target))

    found: dict[Dump, Inlining] = {}
    for number, dump in enumerate(dumps):
        if dump.name == INLINER and dump.text and dump not in partners and not is_inside(dump):
            outwards = list(takewhile(is_inside, dumps[number + 1 :] if dump.before else dumps[:number][::-1]))
            inner = list(_one_visit_each(list(takewhile(_is_inner_pass, outwards))))
            if inner:
                inlining = Inlining(dump, inner if dump.before else inner[::-1])
                found |= dict.fromkeys([dump, *filter(_is_inner_pass, outwards)], inlining)
    return found


def has_other_callees(old: str, new: str) -> bool:
    return symbols_in(old) != symbols_in(new)


def _is_inner_pass(dump: Dump) -> bool:
    return dump.name == _INNER_PASS


def _function(dump: Dump) -> str:
    return dump.target or dump.symbol


def _one_visit_each(outwards: list[Dump]) -> Iterator[Dump]:
    """The dumps that fit the inliner, which visits each function once, and again after inlining into it."""
    unseen = set(map(_function, outwards))
    for last, dump in pairwise([*outwards[:1], *outwards]):
        if not unseen and not (_function(last) == _function(dump) and has_other_callees(last.text, dump.text)):
            return
        unseen.discard(_function(dump))
        yield dump
