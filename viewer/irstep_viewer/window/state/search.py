"""The search behind Find, over the IR at the cursor and over ops elsewhere in the run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from irstep.ir import Kind, Module, Operation, Value
from irstep.trace import Cursor
from irstep.trace.search import SearchHit, search
from irstep_viewer.picture.content.contents import titled_caller

if TYPE_CHECKING:
    from irstep.analysis.layers import Layer

MOST_FOUND = 1_000
_MOST_CALLERS = 200
_SOURCE_PLACE = re.compile(r"(\S+\.\w+):(\d+)")


class Found(NamedTuple):
    """One result of Find: a node or a layer."""

    id: int
    first: SearchHit | None = None
    """Where it first appears, if the run's index found it."""
    layers: Sequence[Layer] = ()
    """For a layer, the path down to it. `id` is then its first op."""


def find(cursor: Cursor, query: str) -> list[Found]:
    """The nodes that match a query: first by name, then by operator, then by their text or source location.

    A fusion or call that is titled by the operator comes before the ops inside it.
    """
    query, module = query.strip(), cursor.module
    if not query:
        return []
    found = {id: Found(id) for id in islice(_named(module, query), MOST_FOUND)}
    if not (found and query.startswith("%")):
        hits = list(search(cursor.trace, module, query, MOST_FOUND))
        made = (module.op(hit.op) for hit in hits[:_MOST_CALLERS] if hit.op < len(module.nodes))
        named = (op for op in made if op.alive and op.name.endswith(query))
        found |= {caller.id: Found(caller.id) for caller in map(titled_caller, named) if caller}
        for hit in _likeliest_first(hits, query):
            found.setdefault(hit.op, Found(hit.op, hit))
    place = _SOURCE_PLACE.fullmatch(query)
    if not found and (place[1] if place else query) in cursor.trace.source.text:
        found = {op.id: Found(op.id) for op in islice(_by_source(module, query), MOST_FOUND)}
    return list(found.values())[:MOST_FOUND]


def _likeliest_first(hits: Sequence[SearchHit], query: str) -> list[SearchHit]:
    """The hits, ordered so that a few letters list all that they may mean, the likeliest first.

    `for` means `scf.for` before `transform.yield`, and the first op of each operator comes before any second.
    """
    wanted = query.casefold()
    firsts = {hit.operator: hit for hit in reversed(hits) if wanted in hit.operator.casefold()}

    def rank(hit: SearchHit) -> tuple[bool, ...]:
        operator = hit.operator.casefold()
        is_exact, starts_a_part = f".{operator}".endswith(f".{wanted}"), f".{wanted}" in f".{operator}"
        return operator != wanted, not is_exact, firsts.get(hit.operator) is not hit, not starts_a_part

    return sorted(hits, key=rank)


def _named(module: Module, query: str) -> Iterator[int]:
    names = {query, f"%{query}", f"@{query}", f"%{query.lstrip('%')}#0"}
    for value in [node for node in module.nodes if type(node) is Value and node.name in names]:
        if value.kind is Kind.ARGUMENT:
            yield value.id
        elif isinstance(value.owner, Operation) and value.owner.alive:
            yield value.owner.id


def _by_source(module: Module, query: str) -> Iterator[Operation]:
    """The ops whose location or scope matches, even if their own text only refers to it by an alias."""
    format, place = module.format, _SOURCE_PLACE.fullmatch(query)
    for op in module.ops():
        lines = format.location(op)
        if place:
            fits = any(line.file.endswith(place[1]) and str(line.line) == place[2] for line in lines)
        else:
            fits = any(query in text for text in chain(format.scope(op), *((line.file, line.code) for line in lines)))
        if fits:
            yield op
