"""Puts the dumps that several threads wrote into the order that one thread gives, so that runs can be compared."""

from collections.abc import Iterator
from itertools import groupby

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.placing import same_named_runs
from irstep.formats.mlir.logs.structure import find_inlinings, function_names, pair_sides
from irstep.ir.dumps import TextFile


def in_one_thread(dumps: list[Dump], nested: set[Dump], first: TextFile | None) -> list[Dump]:
    """The dumps, with those of each nested pipeline function by function. Each function keeps the order of its own."""
    if len({dump.symbol for dump in nested}) < 2:
        return dumps
    movable = set(_of_nested_pipelines(dumps, nested))
    ordered: list[Dump] = []
    for is_movable, group in groupby(dumps, movable.__contains__):
        stretch, start = list(group), len(ordered)
        if is_movable and len({dump.symbol for dump in stretch}) > 1:
            neighbours = [*dumps[max(start - 1, 0) : start], *dumps[start + len(stretch) : start + len(stretch) + 1]]
            whole = next((dump.text for dump in neighbours if dump.text and dump not in nested), "")
            whole = whole or (first.read() if first and not start else "")
            stretch = _by_function(stretch, list(function_names(whole)))
        ordered += stretch
    return ordered


def _of_nested_pipelines(dumps: list[Dump], nested: set[Dump]) -> Iterator[Dump]:
    """The dumps of single functions, except those of passes that another pass runs inside itself."""
    partners = pair_sides(dumps)
    inlinings, running = find_inlinings(dumps, nested, partners), 0
    for dump in dumps:
        if dump in nested and dump.operator.endswith("func"):
            if not running and dump not in inlinings:
                yield dump
        elif dump in partners:
            running += 1 if dump.before else -1


def _by_function(dumps: list[Dump], names: list[str]) -> list[Dump]:
    """The dumps in the order of the module's function `names`, if they show one pipeline that ran on each function."""
    own: dict[str, list[Dump]] = {}
    for dump in dumps:
        own.setdefault(dump.symbol[1:], []).append(dump)
    pipelines = {tuple((dump.name, dump.before) for dump in each) for each in own.values()}
    if len(pipelines) > 1 or len(set(names)) < len(names) or any(dump.diagnostic for dump in dumps):
        return dumps
    is_whole = own.keys() <= set(names)
    # Passes that repeat may be those of several functions of one name, or have undumped passes between them.
    if not (is_whole and len({dump.name for dump in dumps}) > 1) and same_named_runs(dumps, set(dumps)):
        return dumps
    return [dump for name in (names if is_whole else own) for dump in own.get(name, ())]
