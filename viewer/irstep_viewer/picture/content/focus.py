"""Chooses what Focus shows: the marked ops, with repeats folded, and their nearest neighbours."""

from collections.abc import Hashable, Iterator, Sequence
from heapq import nsmallest
from itertools import islice

from irstep.ir import Operation, Value
from irstep.textutil import counted
from irstep_viewer.picture.content.labels import folded_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, Frames, Unit, graph_of
from irstep_viewer.picture.content.sketch import Item, sketch
from irstep_viewer.picture.layout.rows import Sketch, assign_rows
from irstep_viewer.picture.metrics import measure
from irstep_viewer.picture.scene import Node
from irstep_viewer.picture.stages import finished

_FEWEST_NODES = 8
_NEIGHBOURS = 4
_NEIGHBOURS_EACH = 3
_GROUP_MATES = 6
_FOLDING_STAGES = ((14, 5), (36, 2))
"""Past so many nodes, so many repeats are folded."""
_MOST_NODES = 64
_SWEEPING = 100
_MOST_FOLDED_NODES = 24
"""A step that marks more than `_SWEEPING` ops is summarised, unless it folds to so few nodes."""
_ROWS_ON_A_SCREEN = 8
_UNFOLDED = 24
_PATH_ENDS = 10
_SUMMARY_KINDS = 9


def has_focus(marks: Marks) -> bool:
    return bool(_seeds(marks))


def focus(marks: Marks, folding: Folding) -> Sketch:
    items = _folded(_seeds(marks), marks, folding)
    most = _MOST_NODES if len(marks.lit) < _SWEEPING else _MOST_FOLDED_NODES
    if len(items) > most + _UNFOLDED * len(folding.toggled):
        return _summary(marks, folding)
    # Neighbours give way where they would make the picture too tall to read.
    neighbours = _neighbours(items, marks, folding) if len(marks.lit) < _SWEEPING else []
    made = _sketch(items, neighbours, marks, folding)
    if neighbours and max(made.rows.values()) >= _ROWS_ON_A_SCREEN:
        own = [made.rows[item.ops[0].id] for item in items]
        spare = max(_ROWS_ON_A_SCREEN - 1 - max(own) + min(own), 0)
        rows = range(min(own) - spare // 2, max(own) + (spare + 1) // 2 + 1)
        made = _sketch(items, [op for op in neighbours if made.rows[op.id] in rows], marks, folding)
    if neighbours and max(made.rows.values()) >= _ROWS_ON_A_SCREEN:
        made = min(made, _sketch(items, [], marks, folding), key=lambda one: max(one.rows.values()))
    return made


def _sketch(items: Sequence[Item], neighbours: Sequence[Operation], marks: Marks, folding: Folding) -> Sketch:
    items = sorted((*items, *(Item([op]) for op in neighbours)), key=lambda item: text_order(item.ops[0]))
    functions = {graph_of(item.ops[0]) or marks.module.root for item in items}
    is_inside = len(functions) == 1 and all(item.ops[0] not in functions for item in items)
    return finished(sketch(items, functions.pop() if is_inside else None, marks, folding))


def text_order(op: Operation) -> tuple[bool, int, int]:
    """Erased ops have no place in a block, so lines stand in for it."""
    return not op.line, op.line, op.id


def _seeds(marks: Marks) -> list[Operation]:
    values = [node for node in (*marks.centre, *marks.blamed, *marks.roles) if isinstance(node, Value)]
    return list(marks.lit) or _first(marks.users(values), _FEWEST_NODES)


def _folded(seeds: Sequence[Operation], marks: Marks, folding: Folding) -> list[Item]:
    items = []
    if len(seeds) > _FOLDING_STAGES[0][0]:
        seeds = [op for op in seeds if not _goes_with_its_owner(op, marks)]
    if len(middle := list(dict.fromkeys(marks.path[_PATH_ENDS:-_PATH_ENDS]))) > 2:
        items.append(Item(middle, f"hops {_PATH_ENDS + 1} to {len(marks.path) - _PATH_ENDS:,}"))
        seeds = sorted(set(seeds).difference(middle), key=text_order)
    repeats: dict[Hashable, Unit] = {}
    for op in seeds:
        apart = op in marks.hops or op in marks.blamed or op in marks.centre
        kind = op.id if apart else (op.name, marks.status.get(op), marks.roles.get(op), op.block, op.group)
        repeats.setdefault(kind, []).append(op)
    least, size = len(seeds) + 1, len(seeds)
    for most, fewest in _FOLDING_STAGES:
        if size > most:
            least, size = fewest, sum(1 if len(ops) >= fewest else len(ops) for ops in repeats.values())
    for ops in repeats.values():
        ops.sort(key=text_order)
        while len(ops) >= least and ("repeats", ops[0].id) in folding.toggled:
            items += [Item([op]) for op in ops[:_UNFOLDED]]
            ops = ops[_UNFOLDED:]
        items += [Item(ops, fold=("repeats", ops[0].id))] if len(ops) >= least else [Item([op]) for op in ops]
    return items


def _goes_with_its_owner(op: Operation, marks: Marks) -> bool:
    """An op in a region that is erased or created as a whole."""
    status, parent = marks.status.get(op), op.parent
    whole = status in ("replaced", "created") and parent is not None and marks.status.get(parent) == status
    return whole and op not in marks.roles and op not in marks.blamed and op not in marks.hops


def _neighbours(items: Sequence[Item], marks: Marks, folding: Folding) -> list[Operation]:
    ring = [item.ops[0] for item in items if len(item.ops) == 1]
    seen = {op for item in items for op in item.ops}
    groups = dict.fromkeys(op.group for op in ring if op.group is not None)
    mates = (mate for group in groups for mate in marks.module.groups[group] if mate not in seen)
    found = list(islice(mates, _GROUP_MATES + 1))
    if len(found) > _GROUP_MATES:  # some of a large group would be a random some
        found = []
    seen.update(found)
    most = len(found) + max(_NEIGHBOURS, _FEWEST_NODES - len(items))
    ring.sort(key=lambda op: op not in marks.status)
    for _ in range(2 if len(items) < 3 else 1):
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


def _summary(marks: Marks, folding: Folding) -> Sketch:
    """For a step that is too large to draw: its ops by kind, under what became of them."""
    frames, nodes, below = Frames(None, marks, folding), list[Node](), list[tuple[int, int]]()
    kinds: dict[str, dict[str, Unit]] = {"replaced": {}, "created": {}, "changed": {}, "matched": {}}
    for op in marks.lit:
        kinds[marks.status.get(op, "matched")].setdefault(op.name, []).append(op)
    for status, by_name in kinds.items():
        units = sorted(by_name.values(), key=len, reverse=True)
        made = [folded_node(unit, marks) for unit in units[:_SUMMARY_KINDS]]
        if rest := [op for unit in units[_SUMMARY_KINDS:] for op in unit]:
            made.append(folded_node(rest, marks, counted(len(units) - _SUMMARY_KINDS, "other kind")))
        for node in made:
            node.frames = frames.summary(status, f"{counted(sum(map(len, units)), 'op')} {status}")
            node.badge = node.badge[:1] if status != "matched" else ""
            node.subtitle = "" if node.op else node.subtitle
            measure(node, 0, False)
        below += [(upper.key, lower.key) for upper in nodes for lower in made]
        nodes += made
    summary = Sketch(nodes, [], frames.all, below=below)
    assign_rows(summary)
    return summary
