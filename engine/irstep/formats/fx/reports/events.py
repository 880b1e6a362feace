"""The events in the log of a graph, which `recording/hooks/graph_log.py` writes.

A reference to a node is its name, after `PATH:` if it is in a subgraph.
"""

from typing import TypeAlias

import msgspec

from irstep.errors import InputError
from irstep.ir.dumps import TextFile


class LoggedNode(msgspec.Struct, array_like=True, tag_field="piece", tag="Node", gc=False):
    """One FX node, as the log has it."""

    path: str
    """The subgraph, which is empty for the main graph."""
    name: str
    op: str
    type: str
    code: str
    comment: str


class Kept(msgspec.Struct, array_like=True, tag_field="piece", gc=False):
    """A stretch of the nodes that the graph had before."""

    start: int
    stop: int


Nodes: TypeAlias = list[LoggedNode | Kept]
"""All the nodes of the graph and its subgraphs, in order."""


class LoggedMiss(msgspec.Struct, array_like=True, gc=False):
    """A pattern that was tried and did not apply."""

    rule: str
    closeness: int
    reason: str
    nodes: list[str]


class _Event(msgspec.Struct, tag_field="event", tag=lambda name: name.removesuffix("Event")):
    """One line of the log. Its `event` field is the name of its class without `Event`."""


class GraphEvent(_Event):
    """The graph as it is at the start. This is the first event."""

    kind: str
    nodes: Nodes
    sizes: dict[str, int] = {}
    """The value of each symbolic size when the graph was traced."""


class StartEvent(_Event):
    """The start of a pass."""

    name: str
    phase: str
    target: str


class EndEvent(_Event):
    """The end of a pass, with its error if it failed."""

    error: str


class ChangeEvent(_Event):
    """A change that no pattern made."""

    nodes: Nodes


class AppliedEvent(_Event):
    """A pattern that changed the graph."""

    rule: str
    source: tuple[str, int]
    matched: list[str]
    """The root first."""
    nodes: Nodes


class MissesEvent(_Event):
    """The patterns that did not apply."""

    misses: list[LoggedMiss]


class TypesEvent(_Event):
    """The path, name and type of nodes that were logged before they had a type."""

    types: list[tuple[str, str, str]]


class FusionsEvent(_Event):
    """The fusions that Inductor's scheduler made or refused."""

    ops: dict[str, list[str]]
    """For each op of the scheduler, the nodes that it computes. The one whose value it stores comes first."""
    decisions: list[tuple[str, str, str | None]]
    """Two ops or fusions of ops, and the reason for refusing them; None if they were fused."""


Event: TypeAlias = (
    GraphEvent | StartEvent | EndEvent | ChangeEvent | AppliedEvent | MissesEvent | TypesEvent | FusionsEvent
)
_DECODER = msgspec.json.Decoder(Event)


def read_events(log: TextFile) -> tuple[list[Event], tuple[str, int, str] | None]:
    """The events, and the place and cause if the last line is incomplete."""
    lines = log.read().split("\n")
    events: list[Event] = []
    for number, line in enumerate(lines, 1):
        try:
            events += [_DECODER.decode(line)] if line.strip() else []
        except msgspec.DecodeError as error:
            if number == len(lines):
                return events, (log.file, number, "the log ends within an event")
            raise InputError(log.file, number, f"this is not an event of a recorded graph: {error}") from error
    return events, None
