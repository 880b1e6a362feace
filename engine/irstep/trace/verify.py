"""Raises errors for a trace that failed, and for a stored trace whose edits do not fit its IR.

A file can hold anything. Edits that pass here keep the IR a tree with exact use lists, and can be undone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from irstep import limits
from irstep.errors import InputError, IrstepError
from irstep.ir import Block, Module, Node, Operation, Region, Value
from irstep.ir.edits import END, Define, Edit, Insert, Move, Regroup, Remove, SetField, SetInput, SetList
from irstep.ir.frozen import (
    require,
    require_kinds,
    require_own_children,
    require_owner,
    require_parsable,
    require_that,
    restore,
)
from irstep.ir.specs import OpSpec, RegionSpec, ids
from irstep.trace.cursor import Cursor
from irstep.trace.events import CheckSummary, Event, Finding, PassEnd, Source, Step

_MEMBERS = {"regions": Region, "successors": Block, "blocks": Block}
_CONTENTS: dict[str, type | tuple[type, ...]] = {"name": str, "text": str, "line": int, "type": (str, type(None))}


def require_readable(cursor: Cursor) -> None:
    """Raise if part of the input, or one of a run's dumps, could not be read."""
    cursor.module.require_whole()
    for finding in cursor.trace.findings:
        if finding.kind == "unreadable":
            raise IrstepError(finding.message)


def require_no_error(cursor: Cursor) -> None:
    """Raise if something could not be read, or if a rule raised an exception, which ends its run."""
    require_readable(cursor)
    trace = cursor.trace
    if trace.steps and trace.steps[-1].kind == "error":
        number, note = len(trace.steps), trace.steps[-1].note
        rule = trace.rule_of(number)
        lines = re.findall(rf'File "{re.escape(rule.file)}", line (\d+)', note)
        cause = f"the rule {rule.name} failed at step {number}: {note.strip().splitlines()[-1]}"
        raise InputError(rule.file or trace.source.file, int(lines[-1]) if lines else rule.line or 1, cause)


def damaged(file: str, detail: str) -> InputError:
    return InputError(file, 1, f"this trace is damaged: {detail}")


def restore_nodes(module: Module, source: Source) -> None:
    """Make a module, just read from a stored source, agree with the ids of its trace."""
    try:
        restore(module, source.nodes, source.text)
    except MemoryError:
        raise
    except Exception as error:
        raise damaged(source.stored_in, f"its first IR makes no sense ({error})") from error


def verified(module: Module, events: Iterable[Event], file: str) -> Iterator[Event]:
    """Move a freshly read module along the events. Each is checked and applied before it is yielded."""
    steps = 0
    try:
        for event in events:
            if isinstance(event, Step):
                steps += 1
                _apply(module, event.edits)
                require(module.nodes, [id for role in event.matched.values() for id in role], (Operation, Value))
                require(module.nodes, [id for pair in event.replaced for id in pair], Value)
                require(module.nodes, event.cycle + event.touched, Operation)
            elif isinstance(event, PassEnd):
                _apply(module, event.settle)
                for refusal in event.refusals:
                    require_that(0 <= refusal.step <= steps, "a refusal names a later step")
                    require(module.nodes, refusal.nodes, Operation)
            elif isinstance(event, Finding):
                require_that(0 <= event.step <= steps, "a finding names a later step")
                require(module.nodes, event.nodes + event.path, (Operation, Value))
            elif isinstance(event, CheckSummary):
                numbers = [*event.failed, *(number for number, _ in event.errors)]
                require_that(all(0 <= number <= steps for number in numbers), "a summary names a later step")
            yield event
    except MemoryError:
        raise
    except Exception as error:  # a format's code may raise anything for text that its reader would never leave
        raise damaged(file, f"step {steps} does not fit its IR ({error})") from error


def _apply(module: Module, edits: Sequence[Edit]) -> None:
    reshaped: dict[Any, None] = {}
    for edit in edits:
        reshaped.update(dict.fromkeys(_check(module, edit)))
        edit.apply(module)
        if isinstance(edit, Define):
            require_kinds(module.nodes, edit.specs)
    for value in {module.value(edit.new) for edit in edits if isinstance(edit, SetInput)}:
        require_owner(value)
    ops = {op for node in reshaped if (op := _op_around(node))}
    for block in {op.block for op in ops}:
        _require_finite_depth(block)
    for op in ops:
        if op.alive:
            require_own_children(op)
            require_parsable(op)


def _check(module: Module, edit: Edit) -> Iterable[Node | None]:
    """Check an edit against the IR before it. Gives the nodes whose place or shape must be checked afterwards."""
    nodes: Sequence[Any] = module.nodes
    match edit:
        case SetInput():
            require(nodes, [edit.new], Value)
            require_that(_op(nodes, edit.op).input(edit.index).id == edit.old, "an operand is not the one recorded")
        case Insert():
            require_that(not _op(nodes, edit.op).alive, "an op is inserted twice")
            _require_place(nodes, edit.block, edit.before)
            return [nodes[edit.op]]
        case Remove():
            _require_at(_op(nodes, edit.op), edit.block, edit.before)
        case Move():
            _require_at(_op(nodes, edit.op), edit.old_block, edit.old_before)
            _require_place(nodes, edit.block, edit.before)
            require_that(edit.before != edit.op, "an op moves before itself")
            return [nodes[edit.op]]
        case Define():
            require_that(edit.first == len(nodes), "new nodes are numbered wrongly")
            lists = [spec.regions if isinstance(spec, OpSpec) else spec.blocks for spec in _parents(edit)]
            return [_op_around(nodes[id]) for members in lists for id in members if id < edit.first]
        case SetField():
            require(nodes, edit.nodes, object)
            require_that(
                [getattr(nodes[id], edit.field) for id in edit.nodes] == edit.old, "a text is not the one recorded"
            )
            require_that(all(isinstance(new, _CONTENTS[edit.field]) for new in edit.new), "a text is of the wrong kind")
            return [nodes[id] for id in edit.nodes] if edit.field == "text" else ()
        case SetList():
            require(nodes, [edit.node], object)
            require(nodes, edit.new, _MEMBERS.get(edit.field, Value))
            require_that(ids(getattr(nodes[edit.node], edit.field)) == edit.old, "a list is not the one recorded")
            adopted = edit.new if edit.field in ("regions", "blocks") else ()
            return [nodes[edit.node], *(_op_around(nodes[id]) for id in adopted)]
        case Regroup():
            require_that(all(_op(nodes, id).group == edit.old for id in edit.ops), "a group is not the one recorded")
    return ()


def _parents(edit: Define) -> list[OpSpec | RegionSpec]:
    return [spec for spec in edit.specs if isinstance(spec, OpSpec | RegionSpec)]


def _op(nodes: Sequence[Any], id: int) -> Operation:
    op = nodes[id]
    require_that(id > 0 and isinstance(op, Operation), "a node is of the wrong kind")
    return op  # type: ignore[no-any-return]


def _op_around(node: Node | None) -> Operation | None:
    if isinstance(node, Block):
        return node.parent
    return node.owner if isinstance(node, Region) else node if isinstance(node, Operation) else None


def _require_at(op: Operation, block: int, before: int) -> None:
    here = op.alive and op.block is not None and op.block.id == block and (op.next.id if op.next else END) == before
    require_that(here, "an op is not at its recorded place")


def _require_place(nodes: Sequence[Any], block: int, before: int) -> None:
    require(nodes, [block], Block)
    if before != END:
        require_that(_op(nodes, before).alive and nodes[before].block is nodes[block], "a place is not in its block")


def _require_finite_depth(block: Block | None) -> None:
    for _ in range(2 * limits.MAX_NESTING):
        if block is None or block.parent is None:
            return
        block = block.parent.block
    raise ValueError("an op is inside itself")
