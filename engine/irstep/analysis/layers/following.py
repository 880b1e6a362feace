"""The layers of a graph at a cursor, at the cost of the steps between visits instead of the graph's size.

A large graph is divided into layers at an anchor: an offset that follows from the trace and the step. From there on,
each op stays in its layers, and a new op joins those of its host. All figures and edges are exact, and the layers of a
step are the same by whatever way the cursor came to it. They may differ from those that `layers_of` finds there.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from irstep.analysis.layers.edited_layer import EditedLayer
from irstep.analysis.layers.flow_edits import EditedFlow
from irstep.analysis.layers.hosts import Hosts
from irstep.analysis.layers.layer import Layer
from irstep.analysis.layers.paths import WrittenNames
from irstep.analysis.layers.touched import Touched, touched_since
from irstep.analysis.layers.tree import find_layers, layers_of
from irstep.ir import Analysis, Module, Operation
from irstep.ir.edits import Insert, Move, Remove
from irstep.trace import Cursor, Trace
from irstep.trace.history import steps_touching

_FEWEST_FOLLOWED = 200
"""The layers of a smaller graph are found again, which takes a few milliseconds."""
_KEPT_ANCHORS = 6


def followed_layers(graph: Operation) -> Layer:
    """The layer that is a whole graph. Ask again after the cursor has moved, which may change it in place."""
    return _Followed.of(graph.module).layers_of(graph)


class _Anchor:
    """The layers that were found for a graph at one offset, and what later steps make of them."""

    def __init__(self, found: Layer, offset: int) -> None:
        """The cursor must be at the offset."""
        self.found, self.offset = found, offset
        self.touched: Touched | None = None
        """The ops that have changed since the layers were last asked for."""
        self._edited: EditedLayer | None = None
        found.read_all_facts()

    def layers_at(self, cursor: Cursor, came: Sequence[int]) -> Layer:
        """The layers at the cursor. `came` has the journal entries up to there that put ops into the graph."""
        found = self.found
        if cursor.offset == self.offset:
            return found
        if self._edited is None:
            flow = EditedFlow(found.flow, Hosts(found.flow, cursor.trace.journal, self.offset, came))
            self._edited = EditedLayer(flow, found, found.members, found.divide)
        root = self._edited
        if root.flow.has_outdated_costs:
            root.flow.forget_costs()
            root.forget_costs()
        if self.touched:
            root.flow.update(self.touched, cursor.offset, root)
            self.touched = None
        return root


class _Followed(Analysis):
    """The layers of each graph that was asked for. It learns of changes from the journal."""

    depends_on = ("discarded",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._trace: Trace | None = None
        self._offset = 0
        self._current: dict[Operation, Layer] = {}
        self._anchors: defaultdict[Operation, dict[int, _Anchor]] = defaultdict(dict)
        self._placements = _Placements(module)

    def layers_of(self, graph: Operation) -> Layer:
        cursor = self.module.cursor
        if cursor is None or not cursor.trace.journal:
            root = layers_of(graph)
            if len(root.members) >= _FEWEST_FOLLOWED:
                self._anchors[graph] = {0: _Anchor(root, 0)}
            return root
        if self._trace not in (None, cursor.trace):
            self.invalidate()
            return followed_layers(graph)
        self._trace = cursor.trace
        if cursor.offset != self._offset:
            self._move_to(cursor)
        if graph not in self._current:
            self._current[graph] = self._follow(graph, cursor)
        return self._current[graph]

    def _follow(self, graph: Operation, cursor: Cursor) -> Layer:
        """The layers from the graph's anchor. If some ops do not fit them, the step that caused that is the anchor."""
        offset = self._placements.anchor_offset(graph, cursor)
        while offset is not None:
            anchor = self._anchor(graph, offset, cursor)
            if anchor.found.flow.has_cycle:  # its layers' backward edges could not be told from false ones
                break
            root = anchor.layers_at(cursor, self._placements.came[graph])
            if not (isinstance(root, EditedLayer) and (root.flow.unplaced or root.misfits)):
                return root
            cause = _cause_of_misfit(root, cursor)
            offset = cause if cause > offset else None
        return find_layers(graph)

    def _move_to(self, cursor: Cursor) -> None:
        touched = touched_since(cursor, self._offset) if self._current or self._anchors else {}
        self._offset = cursor.offset
        self._current = {
            graph: root
            for graph, root in self._current.items()
            if not (graph in touched or graph in self._anchors or root.flow.has_outdated_costs)
        }
        for graph in touched.keys() & self._anchors.keys():
            for anchor in self._anchors[graph].values():
                anchor.touched = anchor.touched or Touched()
                anchor.touched.add(touched[graph])

    def _anchor(self, graph: Operation, offset: int, cursor: Cursor) -> _Anchor:
        anchors = self._anchors[graph]
        if (anchor := anchors.pop(offset, None)) is None:
            with cursor.at(offset):
                anchor = _Anchor(find_layers(graph), offset)
            anchor.touched = touched_since(cursor, offset).get(graph)
        anchors[offset] = anchor
        if len(anchors) > _KEPT_ANCHORS:
            del anchors[next(iter(anchors))]
        return anchor


def _cause_of_misfit(root: EditedLayer, cursor: Cursor) -> int:
    """The offset after the last step that brought in a new scope, or else that changed an op on a false cycle."""

    def last_step(op: Operation) -> int:
        steps = (step for step, _ in steps_touching(cursor.trace, op.module, op))
        return max((step for step in steps if step <= cursor.number), default=0)

    scope_of = WrittenNames.of(cursor.module).of_op
    # Each scope keeps the earliest of its steps.
    by_scope = {scope_of(op): last_step(op) for op in sorted(root.flow.unplaced, key=last_step, reverse=True)}
    return cursor.trace.offsets[max(by_scope.values() or map(last_step, map(root.flow.ops.__getitem__, root.misfits)))]


class _Placements:
    """For each graph, the journal entries at which an op came into it, and those at which one left."""

    def __init__(self, module: Module) -> None:
        self._nodes: Sequence[Any] = module.nodes
        self._read_to = 0
        self.came: defaultdict[Operation, list[int]] = defaultdict(list)
        self._left: defaultdict[Operation, list[int]] = defaultdict(list)
        self._first_sizes: dict[Operation, int] = {}

    def anchor_offset(self, graph: Operation, cursor: Cursor) -> int | None:
        """Where the layers that a graph has at the cursor are found; None for a small graph.

        It is the last offset at which the count of ops that came reached a multiple of a stride. That is a power
        of two, between a quarter and a half of the graph's size. So most ops are still those that were divided.
        """
        self._read(cursor)
        came = bisect_left(self.came[graph], cursor.offset)
        growth = came - bisect_left(self._left[graph], cursor.offset)
        if graph not in self._first_sizes:
            self._first_sizes[graph] = sum(len(list(block)) for block in graph.blocks) - growth
        if (size := self._first_sizes[graph] + growth) < _FEWEST_FOLLOWED:
            return None
        reached = came - came % (1 << max(size.bit_length() - 2, 0))
        return self.came[graph][reached - 1] + 1 if reached else 0

    def _read(self, cursor: Cursor) -> None:
        nodes, journal = self._nodes, cursor.trace.journal
        for at in range(self._read_to, cursor.offset):
            for edit in journal[at]:
                if type(edit) is Remove:
                    self._left[nodes[edit.block].parent].append(at)
                elif type(edit) is Insert:
                    self.came[nodes[edit.block].parent].append(at)
                elif type(edit) is Move:
                    self._left[nodes[edit.old_block].parent].append(at)
                    self.came[nodes[edit.block].parent].append(at)
        self._read_to = max(self._read_to, cursor.offset)
