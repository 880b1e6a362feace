"""Builds a `ViewGraph` from chosen ops: their nodes, edges and frames, with each node assigned to a row."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from irstep.ir import Block, Kind, Operation, Value
from irstep.textutil import counted
from irstep_viewer.picture.content.chips import name_roles, operand_chips, users_chip
from irstep_viewer.picture.content.contents import callee_fold, unfoldable_callee
from irstep_viewer.picture.content.labels import block_node, folded_node, op_node, successor_labels, value_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, FrameBuilder, side_of, visible_ops
from irstep_viewer.picture.content.order import ordered_pairs
from irstep_viewer.picture.content.uses import OperandUse, uses_from_outside, uses_of
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.layout.rows import ViewGraph, assign_rows
from irstep_viewer.picture.metrics import measure
from irstep_viewer.picture.scene import Chip, Edge, SceneNode, Side

_MOST_ON_A_SCREEN = 24
_WIDEST_ROW = 640
_NARROWER_LINES = (180, 126)
"""In a picture that may fit a small screen, the nodes of a row that is too wide wrap their chips at these widths."""


class NodeSpec(NamedTuple):
    """The ops that one node shows."""

    ops: list[Operation]
    title: str = ""
    """The title of a folded group."""
    fold: Hashable = None


class Seams(NamedTuple):
    """Edges are drawn from `above` to `first`, and from `last` to `below`. The bands on both sides agree on that."""

    above: Collection[Operation] = ()
    first: Collection[Operation] = ()
    last: Collection[Operation] = ()
    below: Sequence[Operation] = ()


def build_graph(
    specs: Sequence[NodeSpec], graph: Operation | None, marks: Marks, folding: Folding, seams: Seams | None = None
) -> Incremental[ViewGraph]:
    """Build the graph of the given nodes. No frame is drawn for `graph` itself."""
    builder = _GraphBuilder(specs, graph, marks, folding, seams or Seams())
    yield
    built = builder.add_edges()
    yield
    assign_rows(built)
    yield
    builder.add_chips(built)
    return built


class _GraphBuilder:
    def __init__(
        self, specs: Sequence[NodeSpec], graph: Operation | None, marks: Marks, folding: Folding, seams: Seams
    ) -> None:
        self.marks, self.folding, self.seams = marks, folding, seams
        self.frames = FrameBuilder(graph, marks, folding)
        self.nodes: dict[int, SceneNode] = {}
        self.edges: dict[Hashable, Edge] = {}
        self.node_of: dict[Operation, SceneNode] = {}
        """The node that shows or hides each op."""
        self.below: list[tuple[int, int]] = []
        if folding.toggled:
            specs = list(self._with_callees(specs, {spec.ops[0].function for spec in specs}))
        self.specs = [(spec, self._add(spec)) for spec in specs]
        firsts = {spec.ops[0].block: spec.ops[0] for spec in specs}
        self.opened = {outer for op in firsts.values() for outer in op.ancestors()}
        """The ops whose regions hold a node."""
        self.near = {*self.node_of, *seams.above}
        """The ops from which an edge can be drawn."""
        self.uses: dict[int, list[tuple[OperandUse, list[Edge]]]] = {}

    def add_edges(self) -> ViewGraph:
        heads = {node.key: self._move_into_frame(spec.ops[0], node) for spec, node in self.specs if len(spec.ops) == 1}
        incoming = [(node, self._uses(spec, node)) for spec, node in self.specs]
        for node, uses in incoming:
            self.uses[node.key] = [(use, self._edges_for_use(use, node)) for use in uses]
        self._add_exit_edges()
        self._add_control_flow()
        self._mark_path()
        self._add_effect_order()
        framed = {key: frame for key, frame in heads.items() if frame is not None}
        edges = sorted(
            self.edges.values(), key=lambda edge: bool(edge.label)
        )  # so that no edge is painted over a label
        return ViewGraph(list(self.nodes.values()), edges, self.frames.all, framed, self.below)

    def add_chips(self, built: ViewGraph) -> None:
        drawn = {id(edge) for edge in built.edges}
        targets: dict[int, set[int]] = {}
        arriving = dict.fromkeys(self.nodes, 0)
        for edge in built.edges:
            value, user = (edge.target, edge.source) if "call" in edge.classes else (edge.source, edge.target)
            targets.setdefault(value, set()).add(user)
            arriving[edge.target] = arriving.get(edge.target, 0) + 1
        for spec, node in self.specs:
            uses = [(use, bool(edges) and not drawn.isdisjoint(map(id, edges))) for use, edges in self.uses[node.key]]
            node.chips[:0] = operand_chips(uses, node.side, self.marks, self.folding)
            if "folded" not in node.classes:
                self._label_branch_inputs(spec.ops[0], node)
            reached = targets.get(node.key, set())
            results = [result for op in spec.ops for result in op.results] if spec.ops[1:] else spec.ops[0].results
            users = self.marks.users(results)
            far = [
                user
                for user in users
                if (at := self.node_of.get(user)) is not node and (at.key if at else user.id) not in reached
            ]
            if far:
                node.chips.append(users_chip(far, bool(reached)))
        name_roles((chip for node in built.nodes if node.classes for chip in node.chips), self.marks)
        sources = {edge.source for edge in built.edges}
        rows: dict[int, list[SceneNode]] = {}
        for node in built.nodes:
            measure(node, arriving[node.key], node.key in sources)
            rows.setdefault(built.rows[node.key], []).append(node)
        for row in rows.values() if len(built.nodes) <= _MOST_ON_A_SCREEN else ():
            for line_width in _NARROWER_LINES:
                if sum(node.width for node in row) > _WIDEST_ROW:
                    for node in row:
                        measure(node, arriving[node.key], node.key in sources, line_width)

    def _label_branch_inputs(self, op: Operation, node: SceneNode) -> None:
        """Say on their edges and chips which operands and callees are the op's branches."""
        branches = op.module.format.labels.branches(op)
        if not (branches.operands or branches.links):
            return
        for chip in node.chips:
            if chip.index is not None and (label := branches.of_input(chip.index)):
                chip.text = f"{label}: {chip.text}"
        for edge in (edge for _, edges in self.uses[node.key] for edge in edges):
            edge.label = ", ".join(filter(None, map(branches.of_input, edge.indexes)))

    def _with_callees(self, specs: Iterable[NodeSpec], shown: set[Operation]) -> Iterator[NodeSpec]:
        """The nodes, with the ops of each unfolded callee after its call. No function is shown twice."""
        folding = self.folding
        for spec in specs:
            yield spec
            call = spec.ops[0]
            callee = unfoldable_callee(call) if callee_fold(call) in folding.toggled and not spec.ops[1:] else None
            if callee and callee not in shown:
                shown.add(callee)
                self.frames.callers[callee] = call
                inside = (op for op in visible_ops(callee, folding) if not op.module.format.is_marker(op))
                yield from self._with_callees((NodeSpec([op]) for op in inside if not folding.is_chip(op)), shown)

    def _add(self, spec: NodeSpec) -> SceneNode:
        first, marks = spec.ops[0], self.marks
        if spec.title or spec.ops[1:]:
            node = folded_node(spec.ops, marks, spec.title)
        else:
            node = op_node(first, marks, with_tooltip=marks.needs_tooltip(first))
        node.fold = spec.fold or (callee_fold(first) if not spec.ops[1:] and unfoldable_callee(first) else None)
        node.frames = self.frames.around(first, grouped=not spec.title)
        block = first.block
        if block and block.region and len(block.region.blocks) > 1:
            if block.id not in self.nodes:
                self.nodes[block.id] = block_node(block)
                self.nodes[block.id].frames = self.frames.around_block(block)
            self.below.append((block.id, node.key))
        self.nodes[node.key] = node
        for op in spec.ops:
            self.node_of[op] = node
        return node

    def _move_into_frame(self, op: Operation, node: SceneNode) -> int | None:
        """Put an op at the head of the frame around its regions, if any op in them is shown."""
        frame = self.frames.of_owner.get(op)
        if frame is None:
            return None
        frame.title, path = "", [frame.key]
        while (parent := self.frames.all[path[-1]].parent) is not None:
            path.append(parent)
        node.frames = tuple(reversed(path))
        return frame.key

    def _uses(self, spec: NodeSpec, node: SceneNode) -> list[OperandUse]:
        first, marks = spec.ops[0], self.marks
        if "folded" in node.classes:
            return list(uses_from_outside(spec.ops, set(spec.ops), marks))
        uses = list(uses_of(first, marks, None if self.folding.leaves else self.near))
        if first.regions and first not in self.opened and len(inside := list(first.walk())) > 1:
            node.fold = first.id
            node.chips.append(Chip(f"▸ {counted(first.module.size_inside(first), 'op')}", "fold", (first.id,)))
            self.node_of.update(dict.fromkeys(inside, node))
            known = {use.value for use in uses}
            captured = uses_from_outside(inside[1:], set(inside), marks)
            uses += [use for use in captured if use.value.op is not None and use.value not in known]
        elif first.regions and not marks.module.format.has_values and not first.meaning.function:
            from irstep.analysis.variables import captures

            known = {use.value for use in uses}
            uses += [
                OperandUse(found.value, None, node.side, "capture")
                for found in captures([first])
                if found.value not in known
            ]
        return uses

    def _edges_for_use(self, use: OperandUse, node: SceneNode) -> list[Edge]:
        """The edges for a use: one, or one for each candidate of an ambiguous reference."""
        value, edges = use.value, []
        if self.folding.leaves and value.kind in (Kind.ARGUMENT, Kind.LITERAL) and use.operand is not None:
            return [self._edge(self._value_node(value, node).key, node.key, use.classes, use.side, use.operand)]
        for source in use.sources if use.kind != "capture" else ():
            source_node = self.node_of.get(source)
            if source_node is None:
                if use.operand is not None and source in self.seams.above and self._op(node) in self.seams.first:
                    edges.append(self._edge(source.id, node.key, use.classes, use.side, use.operand))
            elif use.kind == "callee" and source in self.frames.of_owner:
                # The chip names the callee. An arrow is drawn too only if the step changed the call.
                if use.side != "both":
                    self._edge(node.key, source.id, (*use.classes, "call"), use.side)
            else:
                edges.append(self._edge(source_node.key, node.key, use.classes, use.side, use.operand))
        return edges

    def _add_exit_edges(self) -> None:
        for user in self.seams.below:
            for use in uses_of(user, self.marks, self.seams.last):
                for source in use.sources:
                    if source in self.seams.last:
                        self._edge(source.id, user.id, use.classes, use.side, use.operand)

    def _add_control_flow(self) -> None:
        seams, in_block = self.seams, dict[Block | None, list[SceneNode]]()
        for spec, node in self.specs:
            op = spec.ops[0]
            siblings = in_block.setdefault(op.block, [])
            if op.next is None and op.alive and (op.successors or not op.operands) and op.meaning.terminator:
                self.below += [(sibling.key, node.key) for sibling in siblings]
            siblings.append(node)
            for block, label in successor_labels(op).items() if op.successors else ():
                if block.id in self.nodes:
                    self._edge(node.key, block.id, ("branch",), node.side).label = label
                elif block.first:
                    node.chips.append(Chip(f"{label} ↓ {block.name}".lstrip(), "users", (block.first.id,)))
        for block in filter(None, in_block):
            if block.id in self.nodes and block.region:
                ends = (other.last for other in block.region.blocks if other.last and block in other.last.successors)
                if far := [end.id for end in ends if end not in self.node_of]:
                    self.nodes[block.id].chips.append(Chip(f"↑ {counted(len(far), 'jump')}", "far", tuple(far)))
        if not self.marks.module.format.has_values:
            for op in (*(spec.ops[0] for spec, _ in self.specs), *seams.below):
                earlier, here = op.previous, op in self.node_of
                crosses = (earlier in seams.above and op in seams.first) if here else earlier in seams.last
                if earlier and not op.meaning.function and (crosses or (here and earlier.id in self.nodes)):
                    sides = {side_of(self.marks.status.get(end)) for end in (earlier, op)} - {"both"}
                    if len(sides) < 2 and (earlier.id, op.id, ()) not in self.edges:
                        self._edge(earlier.id, op.id, ("sequence",), sides.pop() if sides else "both")

    def _add_effect_order(self) -> None:
        """Put ops with side effects in program order, and join them where no path of edges does so already."""
        node_of = {op: node for spec, node in self.specs for op in spec.ops}
        pairs = {
            (node_of[earlier].key, node_of[later].key): (earlier, later)
            for earlier, later in ordered_pairs(node_of, self.marks)
            if node_of[earlier] is not node_of[later]
        }
        self.below += pairs
        sources: dict[int, list[int]] = {}
        for source, target in (*((edge.source, edge.target) for edge in self.edges.values()), *pairs) if pairs else ():
            sources.setdefault(target, []).append(source)
        for (upper, lower), ops in pairs.items():
            if not ops[1].meaning.terminator and _is_only_path(upper, lower, sources):
                moved: Side = "both" if self.marks.old_block.keys().isdisjoint(ops) else "after"
                self._edge(upper, lower, ("order",), min(self.nodes[upper].side, self.nodes[lower].side, moved))

    def _mark_path(self) -> None:
        """Mark the hops of a path. A hop that is not an edge, as through a group or a region, is dotted.

        The edge between the two candidates of a fusion is marked as matched.
        """
        between: dict[tuple[int, int], list[Edge]] = {}
        for edge in (
            self.edges.values() if self.marks.path or (self.marks.regrouped and len(self.marks.roles) == 2) else ()
        ):
            between.setdefault((edge.source, edge.target), []).append(edge)
        for hop in pairwise(self.marks.path):
            source, target = (self.node_of[op].key if op in self.node_of else op.id for op in hop)
            if source != target and (source, target) not in between and source in self.nodes and target in self.nodes:
                sides = {self.nodes[source].side, self.nodes[target].side} - {"both"}
                between[source, target] = [self._edge(source, target, ("implied",), min(sides, default="both"))]
            for edge in between.pop((source, target), ()):
                edge.classes += ("cycle",)
        for (source, target), edges in between.items():
            if all(key in self.nodes and "matched" in self.nodes[key].classes for key in (source, target)):
                for edge in edges:
                    edge.classes += ("matched",)

    def _edge(self, source: int, target: int, classes: tuple[str, ...], side: Side, index: int | None = None) -> Edge:
        edge = self.edges.get((source, target, classes))
        if edge is None:
            edge = self.edges[source, target, classes] = Edge(source, target, classes, side)
        if index is not None and len(edge.indexes) < 8:
            edge.indexes += (index,)
        return edge

    def _value_node(self, value: Value, user: SceneNode) -> SceneNode:
        if value.id not in self.nodes:
            node = self.nodes[value.id] = value_node(value, self.marks)
            own = self.frames.around_block(value.owner) if isinstance(value.owner, Block) else user.frames
            node.frames = own if own == user.frames[: len(own)] else ()
        return self.nodes[value.id]

    def _op(self, node: SceneNode) -> Operation:
        return self.marks.module.op(node.key)


def _is_only_path(source: int, target: int, sources: dict[int, list[int]]) -> bool:
    """Whether one direct link is the only path from a node to another."""
    pending, seen = list(sources[target]), set[int]()
    pending.remove(source)
    while pending:
        if (key := pending.pop()) not in seen:
            seen.add(key)
            pending += sources.get(key, ())
    return source not in seen
