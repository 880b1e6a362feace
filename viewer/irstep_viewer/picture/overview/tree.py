"""The tree of layers as the overview and the Layers panel show it, with some layers open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from irstep.analysis.calls import callees
from irstep.analysis.layers import Layer
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.paths import DIRECTIONS
from irstep.analysis.layers.structure import single_ops
from irstep.ir import Operation
from irstep_viewer.picture.overview.choices import LayerChoices, LayerKey

MOST_BOXES = 30
MOST_ROWS = 9
"""The rows of boxes that fit a small screen."""
_DEEPEST = 24
_MOST_CALLERS = 32


class LayerEntry:
    """A layer at its place in the tree. Inside a stack, it is the layer of one repeat."""

    def __init__(self, layer: Layer, key: LayerKey = (), times: int = 1) -> None:
        self.layer, self.key = layer, key
        self.times = times
        """How often the stacks and loops around it repeat."""

    @cached_property
    def op(self) -> Operation | None:
        """The op, if the entry is just one op that no name covers."""
        layer = self.layer
        is_op = self.key and layer.basis == "structure" and len(layer.members) == 1
        return layer.flow.ops[layer.members[0]] if is_op else None

    @cached_property
    def body(self) -> Operation | None:
        """The graph that a call, fusion or loop opens into."""
        op = self.op
        if op is None or op.meaning.fusible or len(self.key) > _DEEPEST:
            return None
        return next((body for body in (op, *callees(op)) if any(block.first for block in body.blocks)), None)

    @property
    def runs(self) -> int:
        """The trip count, for a loop that has a known one; otherwise 1."""
        op = self.op
        return (op and self.body and op.module.format.costs.runs(op)) or 1

    @cached_property
    def is_plain_op(self) -> bool:
        """Whether it is drawn as in the other views. An op that holds much of the model is drawn as a layer."""
        return self.op is not None and not self.layer.flow.is_large(self.layer.members[0])

    @property
    def can_open(self) -> bool:
        return self.op is None or self.body is not None

    @property
    def first_op(self) -> Operation:
        return self.layer.flow.ops[self.layer.members[0]]


def overview_graph(graph: Operation, is_chosen: bool) -> Operation:
    """The function that the overview shows. A step in a callee, or one that empties it, is shown in the entry graph."""
    is_apart = not graph.is_used and any(block.first for block in graph.blocks)
    return graph if is_chosen or is_apart else graph.module.format.entry(graph.module)


class LayerTree:
    """The entries of one graph. It is valid until the cursor moves."""

    def __init__(self, graph: Operation, choices: LayerChoices, leads: Sequence[Operation] = ()) -> None:
        """The layers around the ops that a step is about are open unless the user closed them. The first op of
        `leads` decides which repeat a stack shows.
        """
        self.root, self.choices = LayerEntry(followed_layers(graph)), choices
        self._repeats = dict(choices.repeats)
        self._inner: dict[tuple[LayerKey, int, Layer], list[LayerEntry]] = {}
        """The layer is a part of the key, since each repeat of a stack has other layers under the same keys."""
        self._open = dict.fromkeys(self._open_at_first(), True)
        for lead in reversed(leads):
            self._open |= {entry.key: True for entry in self.around(lead)}
        self._repeats |= {key: number for key, number in choices.repeats if key == choices.selected_frame}
        self._open |= dict(choices.opened)

    def is_open(self, entry: LayerEntry) -> bool:
        return self._open.get(entry.key, False) and entry.can_open

    def repeat_of(self, entry: LayerEntry) -> int:
        """The number of the repeat that an open stack shows."""
        return min(self._repeats.get(entry.key, 0), entry.layer.repeats - 1)

    def inner(self, entry: LayerEntry) -> list[LayerEntry]:
        """What is inside an entry: layers, or else ops."""
        place = entry.key, self.repeat_of(entry), entry.layer
        if place not in self._inner:
            layer = entry.layer.copies[place[1]] if entry.layer.copies else entry.layer
            layer = followed_layers(body) if (body := entry.body) else layer
            is_graph = body or not entry.key
            layers = layer.layers if layer.layers and not (is_graph and _is_one_stretch(layer)) else single_ops(layer)
            layers = [layer] if layer.copies else layers
            seen: Counter[str] = Counter()
            entries = self._inner[place] = []
            for inner in layers:
                key = *entry.key, (inner.name, seen[inner.name])
                entries.append(LayerEntry(inner, key, entry.times * entry.layer.repeats * entry.runs))
                seen[inner.name] += 1
        return self._inner[place]

    def path(self, key: LayerKey) -> list[LayerEntry]:
        """The entries from the top down to a key; empty if there is no such layer at this step."""
        path = [self.root]
        for depth in range(len(key)):
            inner = self.inner(path[-1]) if path[-1].can_open else []
            path += [entry for entry in inner if entry.key[depth] == key[depth]]
        return path[1:] if path[-1].key == key else []

    def choices_showing(self, op: Operation) -> LayerChoices:
        """The choices with everything open that hides an op."""
        choices = self.choices.with_open([entry.key for entry in self.around(op)])
        for key, number in self._repeats.items():
            choices = choices.with_repeat(key, number)
        return choices

    def visible(self) -> Iterator[LayerEntry]:
        """The entries that no closed layer hides."""
        pending = self.inner(self.root)[::-1]
        while pending:
            yield (entry := pending.pop())
            pending += self.inner(entry)[::-1] if self.is_open(entry) else ()

    def around(self, op: Operation) -> list[LayerEntry]:
        """The entries around an op, from the top down. Each stack on the way is set to the repeat that has the op."""
        entry, path, callers = self.root, list[LayerEntry](), _with_callers(op)
        while True:
            flow = followed_layers(body).flow if (body := entry.body) else entry.layer.flow
            number = next((number for number in map(flow.number_of, callers) if number is not None), None)
            if number is None or not entry.can_open:
                return path
            if entry.layer.copies:
                self._repeats[entry.key] = [number in copy.member_set for copy in entry.layer.copies].index(True)
            path += [entry] if entry.key else []
            entry = next(inner for inner in self.inner(entry) if number in inner.layer.member_set)

    def _open_at_first(self) -> Iterator[LayerKey]:
        """Forward and Backward, or else a layer that is most of the graph, as far as they fit on one screen."""
        top = self.inner(self.root)
        boxes, rows = len(top), len(top) + 1
        directions = [entry for entry in top if entry.layer.name in DIRECTIONS]
        for entry in directions if len(directions) <= 3 else ():
            count = len(self.inner(entry))
            if count <= MOST_ROWS and boxes + count <= MOST_BOXES:
                boxes += count
                yield entry.key
                for call in (inner for inner in self.inner(entry) if inner.body and not inner.is_plain_op):
                    if count + len(self.inner(call)) <= MOST_ROWS:
                        count += len(self.inner(call))
                        boxes += len(self.inner(call))
                        yield call.key
        while not directions and top:
            entry = max(top, key=lambda entry: entry.layer.ops)
            is_most = 2 * entry.layer.ops > self.root.layer.ops and entry.can_open and not entry.is_plain_op
            if not is_most or (rows := rows + len(top := self.inner(entry))) > MOST_ROWS + 2:
                return
            yield entry.key


def _with_callers(op: Operation) -> list[Operation]:
    """The op, and then the ops that call its function, directly or not."""
    found = [op]
    for callee in found:
        if len(found) < _MOST_CALLERS:
            found += [user for user in callee.function.users[:_MOST_CALLERS] if user not in found]
    return found


def _is_one_stretch(graph: Layer) -> bool:
    """Whether a graph is too small to have layers, so that its one top layer only wraps its ops."""
    only, *others = graph.layers
    return not others and only.basis == "structure" and not only.layers and not only.copies
