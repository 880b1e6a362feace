"""Finds the dumps that come from inside the inliner, in a log that shows only one side of each pass."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from irstep.formats.mlir.lexing import symbols_in
from irstep.formats.mlir.logs.dumps import Dump

INLINER = "inline"
_INNER_PASS = "canonicalize"


class Inlining(NamedTuple):
    """One run of the inliner, of which only one side is dumped."""

    inliner: Dump
    inner: list[Dump]
    """The dumps next to it that can be its own, in order."""

    @property
    def is_certain(self) -> bool:
        """With `after-change`, a function has one dump at most, and those before the first inlining may be anyone's."""
        functions = list(map(_function, self.inner))
        return self.inliner.before or len(set(functions)) < len(functions)


def find_inlinings(dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump]) -> dict[Dump, Inlining]:
    """By each dump that may hold the inliner's work, and by its own."""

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
    """The inliner visits each function once, and again after inlining into it. Beyond that is the user's pipeline."""
    unseen = set(map(_function, outwards))
    for last, dump in pairwise([*outwards[:1], *outwards]):
        if not unseen and not (_function(last) == _function(dump) and has_other_callees(last.text, dump.text)):
            return
        unseen.discard(_function(dump))
        yield dump
