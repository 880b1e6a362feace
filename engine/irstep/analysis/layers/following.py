"""Keeps the layers of a large graph from step to step, instead of finding them again.

Each op stays in its layers, and a new op joins those of a near op with the same scope. All figures and edges are exact.
A layer is divided anew where an edge would run backwards or a stack has lost its likeness. So the division is always
true, but it may differ from the one that `layers_of` finds at the same step.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from irstep.analysis.layers.costs import Estimate, OpCosts
from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.flow_edits import FlowEdit, OpChange, UnknownLayerError
from irstep.analysis.layers.layer import Layer
from irstep.analysis.layers.structure import MOST_OPS, has_large_body
from irstep.analysis.layers.tree import find_layers
from irstep.ir import Analysis, Block, Module, Node, Notice, Operation, Region, Value

_FEWEST_FOLLOWED = 200
"""The layers of a smaller graph are found again, which takes a few milliseconds."""
_MOST_TOUCHED_SHARE = 1 / 8
"""Following an op takes about as long as finding the layers of eight."""
_MOST_NOTICES = 30_000
_FEW_MEMBERS = 8
_VERSIONS = count()
_Key = TypeVar("_Key")


def followed_layers(graph: Operation) -> Layer:
    """The layer that is a whole graph. Ask again after the cursor has moved, which may change it in place."""
    return _Followed.of(graph.module).layers_of(graph)


def layers_version(module: Module) -> int:
    """A number that changes when a followed layer is renamed or divided anew. Until then, a step's layers are the same
    on every visit."""
    followed = _Followed.of(module)
    followed.catch_up()
    return followed.version


class _Followed(Analysis):
    """The layers of each graph that was asked for, which are updated as the module changes."""

    depends_on = ("inserted", "removed", "inputs", "structure", "name", "type", "text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._roots: dict[Operation, Layer] = {}
        self._noticed: dict[Node, None] = {}
        self._retyped: dict[Value, None] = {}
        self._left: dict[tuple[Operation, Operation | None], None] = {}
        """The ops that were taken out of a block, each with the op that held it."""
        self._reshaped: set[Operation] = set()
        """The ops that have had other blocks since their layers were asked for."""
        self._place = self._cursor_place()
        self.version = next(_VERSIONS)

    def update(self, notice: Notice, node: Node) -> None:
        if type(node) is Value and notice != "discarded":
            if notice == "type":
                self._retyped[node] = None
        elif notice == "discarded" or len(self._noticed) > _MOST_NOTICES:
            self.invalidate()  # which also spares the other views the cost of listening
        else:
            self._noticed[node] = None
            if notice == "removed" and type(node) is Operation:
                self._left[node, node.parent] = None
            elif notice == "structure" and (owner := _owner(node)) and owner in self._roots:
                self._reshaped.add(owner)

    def layers_of(self, graph: Operation) -> Layer:
        self.catch_up()
        if graph not in self._roots:
            self._roots[graph] = find_layers(graph)
        return self._roots[graph]

    def catch_up(self) -> None:
        """Bring the layers of each graph up to date, or forget them."""
        place, self._place = self._place, self._cursor_place()
        if not (self._noticed or self._retyped):
            return
        for graph in [graph for graph, root in self._roots.items() if root.flow.has_outdated_costs]:
            del self._roots[graph]
            self.version = next(_VERSIONS)
        touched = self._touched_ops() if place is None or place != self._place else {}  # or it was only away and back
        for graph in self._reshaped & self._roots.keys():
            touched.setdefault(graph, {}).update(dict.fromkeys(_read_blocks(self._roots[graph].flow)))
        self._noticed, self._retyped, self._left, self._reshaped = {}, {}, {}, set()
        for graph, ops in touched.items():
            root, outcome = self._roots[graph], _Outcome()
            if root.found_size < _FEWEST_FOLLOWED:
                del self._roots[graph]
            elif ops and not ((graph.alive or graph is self.module.root) and _follow(root, ops, outcome)):
                del self._roots[graph]
                outcome.has_other_layers = True
            if outcome.has_other_layers:
                self.version = next(_VERSIONS)

    def _cursor_place(self) -> object:
        cursor = self.module.cursor
        return cursor and (id(cursor.trace), cursor.offset)

    def _touched_ops(self) -> dict[Operation, dict[Operation, None]]:
        """For each graph with layers, its changed ops and those that hold or call one."""
        touched: dict[Operation, dict[Operation, None]] = {}
        changed = [node.parent if isinstance(node, Block) else _owner(node) for node in self._noticed]
        changed += [
            op for op in OpCosts.of(self.module).loops if op.alive
        ]  # a trip count may follow from any op before the loop
        changed += [op for value in self._retyped for op in (value.maker, *value.users)]
        pending = [*self._left, *((op, op.parent) for op in changed if op)]
        seen = set(pending)
        for op, graph in pending:
            if graph in self._roots:
                touched.setdefault(graph, {})[op] = None
            callers = op.users if op.regions and op.meaning.function else ()
            for outer in filter(None, (graph, *callers)):
                if (found := (outer, outer.parent)) not in seen:
                    seen.add(found)
                    pending.append(found)
        return touched


@dataclass
class _Outcome:
    """What applying one set of changes has done so far."""

    holds: dict[Layer, bool] = field(default_factory=dict)
    """For each layer that has them, whether the layer around it can keep its division."""
    has_other_layers: bool = False


def _owner(node: Node) -> Operation | None:
    return node.owner if isinstance(node, Region) else node if isinstance(node, Operation) else None


def _read_blocks(flow: Dataflow) -> list[Operation]:
    """Note a graph's blocks, and return the ops that have come or gone with one."""
    flow.blocks = {block: at for at, block in enumerate(flow.graph.blocks)}
    present = {op for block in flow.blocks for op in block if flow.has(op)}
    return sorted(present ^ {*map(flow.ops.__getitem__, flow.numbers.values()), *flow.carriers}, key=lambda op: op.id)


def _follow(root: Layer, touched: dict[Operation, None], outcome: _Outcome) -> bool:
    """Bring a graph's layers up to date. False if they have to be found again."""
    flow = root.flow
    if len(touched) > _MOST_TOUCHED_SHARE * len(root.members) or root.division is None:
        return False
    if flow.has_cycle:  # its backward edge would outlast it
        return False
    name_counts = flow.name_counts
    try:
        changes = FlowEdit(flow).apply(touched)
    except UnknownLayerError:
        return False
    _recount(name_counts, _names(changes))
    return _absorb(root, changes, outcome) and root.division is not None


def _absorb(layer: Layer, changes: Sequence[OpChange], outcome: _Outcome) -> bool:
    """Apply the changes of its ops to a layer and those in it. False if the layer around it must be divided anew."""
    done = outcome.holds
    if layer not in done:
        has_other_operators = _update_figures(layer, changes)
        division = None if layer.copies else layer.division
        places = layer.places if division else {}  # before the parts change, which the division may share
        done[layer] = _pass_on(layer.parts, layer.places_in_parts, changes, outcome) if layer.parts else True
        if not (division and _pass_on(division, places, changes, outcome)):
            may_be_divided = len(layer.members) > MOST_OPS or any(
                has_large_body(layer.flow.ops[c.number]) for c in changes
            )
            outcome.has_other_layers |= bool(division) or (division is not None and may_be_divided)
            layer.forget_division()
        has_calls = any(layer.flow.ops[change.number].links for change in changes)  # callees give names too
        done[layer] &= _keeps_its_title(layer)
        if layer.naming and layer.members and done[layer] and (has_other_operators or has_calls or layer.is_group):
            former, layer.name = layer.name, layer.naming(layer)
            outcome.has_other_layers |= layer.name != former
    return done[layer]


def _pass_on(layers: Sequence[Layer], places: dict[int, int], changes: Sequence[OpChange], outcome: _Outcome) -> bool:
    """Apply changes to the layers that share their ops. False if that is no longer a true division."""
    shares: dict[int, list[OpChange]] = {}
    for change in changes:
        if change.host not in places:
            return False
        shares.setdefault(places.setdefault(change.number, places[change.host]), []).append(change)
    holds = True
    for at, own in shares.items():
        holds &= _absorb(layers[at], own, outcome)
        sources = (source for change in own for source, more in change.uses.items() if more > 0)
        holds &= all(places.get(source, at) <= at for source in sources)
    return holds


def _keeps_its_title(layer: Layer) -> bool:
    """Whether a numbered part still exists, and each repeat of a stack is still about as large as it was found."""
    sizes = ((len(copy.members), copy.found_size) for copy in layer.copies)
    return (bool(layer.members) or not layer.part) and all(was <= 2 * now <= 4 * was for now, was in sizes)


def _update_figures(layer: Layer, changes: Sequence[OpChange]) -> bool:
    """Correct a layer's members and the figures that it has cached. Returns whether it has other operators now."""
    members, known = layer.member_set, vars(layer)
    layer.revision += 1
    old, new = [change.old for change in changes if change.old], [change.new for change in changes if change.new]
    if "operators" not in known:  # the dataflow has the new names already
        layer.operators = Counter(map(layer.flow.names.__getitem__, members - {change.number for change in changes}))
        layer.operators.update(facts.name for facts in old)
    has_other_operators = _recount(layer.operators, _names(changes))
    gone = {change.number for change in changes if change.old and not change.new}
    came = dict.fromkeys(change.number for change in changes if change.new and not change.old)
    kept = list(layer.members) if len(gone) <= _FEW_MEMBERS else [n for n in layer.members if n not in gone]
    for number in gone if len(gone) <= _FEW_MEMBERS else ():
        kept.remove(number)
    is_first = kept and min(came, default=kept[0]) < kept[0]  # an op that returns names its box again
    layer.members, layer.is_sorted = [*sorted(came), *kept] if is_first else [*kept, *came], False
    if "inputs" in known:
        uses = (use for change in changes for use in change.uses.items())
        if _recount(layer.inputs, (use for use in uses if use[0] not in members and use[0] not in came)):
            layer.fed_by.clear()
    members -= gone
    members.update(came)
    if "ops" in known:
        layer.ops += sum(facts.size for facts in new) - sum(facts.size for facts in old)
    for figure in ("flops", "bytes"):
        if (name := f"{figure}_estimate") in known:
            went, added = (Estimate.of(getattr(facts, figure) for facts in side) for side in (old, new))
            known[name] = Estimate(
                *(now - less + more for now, less, more in zip(known[name], went, added, strict=True))
            )
    for name in ("operations", "ids"):
        known.pop(name, None)
    return has_other_operators


def _names(changes: Sequence[OpChange]) -> Iterator[tuple[str, int]]:
    return ((facts.name, more) for change in changes for facts, more in ((change.old, -1), (change.new, 1)) if facts)


def _recount(counts: Counter[_Key], additions: Iterable[tuple[_Key, int]]) -> bool:
    """Add to some counts or subtract from them, and return whether a key has come or gone."""
    net: dict[_Key, int] = {}
    for key, more in additions:
        net[key] = net.get(key, 0) + more
    has_other_keys = False
    for key, more in net.items():
        if more:
            has_other_keys |= key not in counts or counts[key] == -more
            counts[key] += more
            if not counts[key]:
                del counts[key]
    return has_other_keys
