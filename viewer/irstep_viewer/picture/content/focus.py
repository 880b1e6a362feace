"""Chooses what Focus shows: the marked ops, with repeats folded, and their nearest neighbours."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import chain, islice

from irstep.ir import Operation, Value
from irstep.textutil import counted
from irstep_viewer.picture.content.acyclic import split_acyclic
from irstep_viewer.picture.content.builder import NodeSpec, build_graph
from irstep_viewer.picture.content.contents import callee_fold
from irstep_viewer.picture.content.fitting import SMALL_SCREEN, fit, rows_to_fold, usual_height
from irstep_viewer.picture.content.labels import folded_node, op_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, FrameBuilder, graph_of, step_fold
from irstep_viewer.picture.content.order import ProgramOrder
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.layout.rows import ViewGraph, assign_rows
from irstep_viewer.picture.metrics import measure
from irstep_viewer.picture.scene import SceneNode, Size

_FEWEST_NODES = 8
_NEIGHBOURS = 4
_NEIGHBOURS_EACH = 3
_GROUP_MEMBERS = 6
_FOLD_THRESHOLDS = ((14, 5), (36, 2))
"""Pairs (nodes, repeats): with more than so many nodes, ops that repeat so many times are folded."""
_MOST_NODES = 64
_LARGE_STEP = 100
_MANY_OPS = 1_200
_MOST_FOLDED_NODES = 24
"""A step that marks more than `_LARGE_STEP` ops is summarised, unless it folds to so few nodes."""
_SPARE_ROWS = (0, 2)
"""How many rows more than seems needed are folded in each attempt to fit a step, before all are."""
_UNFOLDED = 24
_PATH_ENDS = 10
_SUMMARY_KINDS = (9, 5, 2)


def has_focus(marks: Marks) -> bool:
    return bool(_marked_ops(marks))


def focus(marks: Marks, folding: Folding) -> Incremental[ViewGraph]:
    """The graph of a step. To fit the screen it loses its neighbours, gets flat nodes, and is folded, in that order."""
    most = _MOST_NODES if len(marks.marked) < _LARGE_STEP else _MOST_FOLDED_NODES
    specs = _folded(
        _without_chip_constants(_marked_ops(marks), marks, folding),
        marks,
        folding,
        most + _UNFOLDED * len(folding.toggled),
    )
    room = folding.room or SMALL_SCREEN
    if specs is None:
        return _fitted_summary(marks, folding, room)
    built = yield from _with_neighbours(specs, marks, folding, room)
    if fit(built, room):
        return built
    if len(built.nodes) > len(specs):
        built = yield from _build_with(specs, [], marks, folding)
        if fit(built, room):
            return built
    if folding.room_for(marks) is None or any(_is_unfolded(spec, folding) for spec in specs):
        return (yield from _build_with(specs, [], marks, folding))
    kept = {spec.ops[0].id for spec in specs if _stands_alone(spec.ops[0], marks) or spec.ops[0].id in built.heads}
    attempts = [rows_to_fold(built, room, kept, spare) for spare in _SPARE_ROWS]
    for runs in filter(None, [*attempts, [list(built.rows.values())]]):
        run_of = {row: number for number, run in enumerate(runs) for row in run}
        foldable = {key: run_of[row] for key, row in built.rows.items() if row in run_of and key not in kept}
        folded = yield from _build_with(_merged(specs, foldable, marks), [], marks, folding)
        if fit(folded, room):
            return folded
    is_small = len(specs) <= _FOLD_THRESHOLDS[0][0]  # its summary would say less than the part of it that is in view
    return built if is_small else _fitted_summary(marks, folding, room, step_fold(marks))


def _stands_alone(op: Operation, marks: Marks) -> bool:
    return op in marks.blamed or op in marks.centre or op in marks.subjects


def _is_unfolded(spec: NodeSpec, folding: Folding) -> bool:
    """Whether the user has unfolded a node, and so wants to see more than fits."""
    return not folding.toggled.isdisjoint([("repeats", spec.ops[0].id), callee_fold(spec.ops[0])])


def _merged(specs: Sequence[NodeSpec], runs: Mapping[int, int], marks: Marks) -> list[NodeSpec]:
    """The nodes, with those in one run of rows folded into one for each thing that the step did to them."""
    alike: dict[Hashable, list[NodeSpec]] = {}
    for spec in specs:
        op = spec.ops[0]
        place = None if op in marks.hops else (op.group, marks.old_group.get(op))
        kind = (runs[op.id], marks.status.get(op), op in marks.roles, op.block, place) if op.id in runs else op.id
        alike.setdefault(kind, []).append(spec)
    groups = [[op for spec in same for op in spec.ops] for same in alike.values()]
    merged = []
    for same, parts in zip(alike.values(), split_acyclic(groups, marks), strict=True):
        is_same = not same[1:] and not parts[1:]
        merged += same if is_same else [_stack(ops, marks) if ops[1:] else NodeSpec(ops) for ops in parts]
    return merged


def _stack(ops: list[Operation], marks: Marks) -> NodeSpec:
    """The node for several ops, titled by their hops if they are on a path."""
    if hops := sorted(marks.hops[op] for op in ops if op in marks.hops):
        return NodeSpec(ops, f"hops {hops[0]:,} to {hops[-1]:,}", step_fold(marks))
    return NodeSpec(ops, fold=step_fold(marks))


def _with_neighbours(specs: Sequence[NodeSpec], marks: Marks, folding: Folding, room: Size) -> Incremental[ViewGraph]:
    # Neighbours are left out where they would close a cycle through a stack, or make the picture too tall to read.
    neighbours = _neighbours(specs, marks, folding) if len(marks.marked) < _LARGE_STEP else []
    groups = [spec.ops for spec in specs] + [[op] for op in neighbours]
    if neighbours and any(parts[1:] for parts in split_acyclic(groups, marks)):
        neighbours = []
    built = yield from _build_with(specs, neighbours, marks, folding)
    while neighbours and usual_height(built) > min(room.height, SMALL_SCREEN.height):
        own = [built.rows[spec.ops[0].id] for spec in specs]
        rows = {op: built.rows[op.id] for op in neighbours}
        outermost = max(rows.values(), key=lambda row: (max(min(own) - row, row - max(own)), row))
        if min(own) <= outermost <= max(own):  # they are all beside the step, where they may still add rows
            return min(built, (yield from _build_with(specs, [], marks, folding)), key=usual_height)
        neighbours = [op for op in neighbours if rows[op] != outermost]
        built = yield from _build_with(specs, neighbours, marks, folding)
    return built


def _build_with(
    specs: Sequence[NodeSpec], neighbours: Sequence[Operation], marks: Marks, folding: Folding
) -> Incremental[ViewGraph]:
    key = ProgramOrder.at_step(marks).key
    specs = sorted((*specs, *(NodeSpec([op]) for op in neighbours)), key=lambda spec: key(spec.ops[0]))
    functions = {graph_of(spec.ops[0]) or marks.module.root for spec in specs}
    is_inside = len(functions) == 1 and all(spec.ops[0] not in functions for spec in specs)
    return build_graph(specs, functions.pop() if is_inside else None, marks, folding)


def _marked_ops(marks: Marks) -> list[Operation]:
    values = [node for node in (*marks.centre, *marks.blamed, *marks.roles) if isinstance(node, Value)]
    return list(marks.marked) or _first(marks.users(values), _FEWEST_NODES)


def _without_chip_constants(ops: list[Operation], marks: Marks, folding: Folding) -> list[Operation]:
    """The ops without the new constants that their users show as chips, unless the step is about those."""
    return [op for op in ops if not folding.stays_chip(op, marks)] or ops


def _folded(seeds: Sequence[Operation], marks: Marks, folding: Folding, most_nodes: int) -> list[NodeSpec] | None:
    """The nodes for the marked ops, with repeats folded into stacks; None if they are too many."""
    if len(seeds) > _FOLD_THRESHOLDS[0][0]:
        seeds = [op for op in seeds if not _goes_with_its_owner(op, marks)]
    middle = dict.fromkeys(marks.path[_PATH_ENDS:-_PATH_ENDS])
    middle = {op: None for op in middle if op not in marks.subjects}
    middle = middle if len(middle) > 2 else {}
    seeds = [op for op in seeds if op not in middle]
    repeats: dict[Hashable, list[Operation]] = {}
    for op in seeds:
        apart = op in marks.hops or _stands_alone(op, marks)
        kind = op.id if apart else (op.name, marks.status.get(op), marks.roles.get(op), op.block, op.group)
        repeats.setdefault(kind, []).append(op)
    least, size = len(seeds) + 1, len(seeds)
    for most, fewest in _FOLD_THRESHOLDS:
        if size > most:
            least, size = fewest, sum(1 if len(ops) >= fewest else len(ops) for ops in repeats.values())
    groups = [group for ops in repeats.values() for group in ([ops] if len(ops) >= least else ([op] for op in ops))]
    groups += [list(middle)] if middle else []
    if len(groups) > most_nodes or _splits_too_often(groups, marks, most_nodes):
        return None
    specs = []
    for ops in chain.from_iterable(split_acyclic(groups, marks, most_nodes)):
        if ops[0] in middle and ops[1:]:
            hops = sorted(marks.hops[op] for op in ops)
            specs.append(NodeSpec(ops, f"hops {hops[0]:,} to {hops[-1]:,}"))
            continue
        while ops[1:] and ("repeats", ops[0].id) in folding.toggled:
            specs += [NodeSpec([op]) for op in ops[:_UNFOLDED]]
            ops = ops[_UNFOLDED:]
        specs += [NodeSpec(ops, fold=("repeats", ops[0].id))] if ops[1:] else [NodeSpec([op]) for op in ops]
    return specs if len(specs) <= most_nodes else None


def _splits_too_often(groups: Sequence[Sequence[Operation]], marks: Marks, most: int) -> bool:
    """Whether the first ops of some large groups already make too many parts, which is quick to tell."""
    if sum(map(len, groups)) < _MANY_OPS:
        return False
    firsts = [group[: _MANY_OPS // 4 // len(groups) + 1] for group in groups]
    return sum(map(len, split_acyclic(firsts, marks, most))) > most


def _goes_with_its_owner(op: Operation, marks: Marks) -> bool:
    """Whether the op is only marked because its whole region was erased or created."""
    status, parent = marks.status.get(op), op.parent
    whole = status in ("replaced", "created") and parent is not None and marks.status.get(parent) == status
    return whole and not any(op in named for named in (marks.roles, marks.blamed, marks.hops, marks.subjects))


def _neighbours(specs: Sequence[NodeSpec], marks: Marks, folding: Folding) -> list[Operation]:
    ring = [spec.ops[0] for spec in specs if len(spec.ops) == 1]
    seen = {op for spec in specs for op in spec.ops}
    groups = dict.fromkeys(op.group for op in ring if op.group is not None)
    mates = (mate for group in groups for mate in marks.module.groups[group] if mate not in seen)
    found = sorted(islice(mates, _GROUP_MEMBERS + 1), key=lambda op: op.id)
    if len(found) > _GROUP_MEMBERS:  # a part of a large group would be an arbitrary one
        found = []
    seen.update(found)
    most = len(found) + max(_NEIGHBOURS, _FEWEST_NODES - len(specs))
    ring.sort(key=lambda op: op not in marks.status)
    for _ in range(2 if len(specs) < 3 else 1):
        start = len(found)
        for op in ring:
            fresh = (other for other in _adjacent(op, marks) if other not in seen and not folding.is_chip(other))
            for other in islice(fresh, min(_NEIGHBOURS_EACH, most - len(found))):
                seen.add(other)
                found.append(other)
        ring = found[start:]
    return found


def _adjacent(op: Operation, marks: Marks) -> Iterator[Operation]:
    if not marks.module.format.has_values and not op.meaning.function:
        yield from (other for other in (op.previous, op.next) if other and other.alive)
    users = _first(marks.users(result for result in op.results if result.op), 2 * _NEIGHBOURS_EACH)
    yield from users[:1]
    for value in (*op.operands, *marks.inputs_before(op).operands):
        if value.op and value.op.alive:
            yield value.op
    yield from users[1:]


def _first(ops: set[Operation], most: int) -> list[Operation]:
    return nsmallest(most, ops, key=lambda op: op.id)


def _fitted_summary(marks: Marks, folding: Folding, room: Size, fold: Hashable = None) -> ViewGraph:
    """The summary with as many kinds of op as fit. `fold` is what opening one of them unfolds."""
    for kinds in _SUMMARY_KINDS:
        if fit(summary := _summary(marks, folding, kinds, fold), room) or not folding.room:
            break
    return summary


def _summary(marks: Marks, folding: Folding, most_kinds: int, fold: Hashable) -> ViewGraph:
    """A step that is too large to draw: the ops that it is about, then the rest by operator and by what happened."""
    frames, nodes, below = FrameBuilder(None, marks, folding), list[SceneNode](), list[tuple[int, int]]()
    kinds: dict[str, dict[str, list[Operation]]] = {"replaced": {}, "created": {}, "changed": {}, "matched": {}}
    for op in marks.subjects:
        nodes.append(op_node(op, marks))
        measure(nodes[-1], 0, False)
    for op in marks.marked:
        if op not in marks.subjects:
            kinds[marks.status.get(op, "matched")].setdefault(op.name, []).append(op)
    for status, by_name in kinds.items():
        by_size = sorted(by_name.values(), key=len, reverse=True)
        built = [folded_node(ops, marks) for ops in by_size[:most_kinds]]
        if rest := [op for ops in by_size[most_kinds:] for op in ops]:
            built.append(folded_node(rest, marks, counted(len(by_size) - most_kinds, "other kind")))
        noun = "more op" if any(marks.status.get(op, "matched") == status for op in marks.subjects) else "op"
        for node in built:
            node.frames = frames.summary(status, f"{counted(sum(map(len, by_size)), noun)} {status}")
            node.badge = node.badge[:1] if status != "matched" else ""
            node.fold = fold
            node.subtitle = "" if node.op else node.subtitle
            measure(node, 0, False)
        below += [(upper.key, lower.key) for upper in nodes for lower in built]
        nodes += built
    summary = ViewGraph(nodes, [], frames.all, below=below)
    assign_rows(summary)
    return summary
