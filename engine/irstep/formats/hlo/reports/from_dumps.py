"""Steps that two dumps show without a log: one for each new fusion, and one for each copy that changes a layout."""

from collections.abc import Iterator

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.copying import DumpCopier, instructions_by_name
from irstep.formats.hlo.reports.fusions import describe_fusion, find_fused_ops, outline_fusion
from irstep.ir import Operation, Rewriter, Value
from irstep.ir.reports import Rewrite
from irstep.textutil import counted
from irstep.trace.templates import name_nodes


def infer_steps(rewriter: Rewriter, after: Operation) -> Iterator[Rewrite]:
    """Make these changes, as far as the ops around them have kept their names."""
    if {"fusion", "copy"}.isdisjoint([op.name for op in after.walk()]):
        return
    own, theirs = instructions_by_name(rewriter.module.root), instructions_by_name(after)
    new = {op for name, op in theirs.items() if name not in own}
    partners = {op: own[name] for name, op in theirs.items() if name in own and own[name].name == op.name}
    if any(op.name == "fusion" for op in new):
        yield from _fusions(rewriter, after, set(partners.values()))
    elif copies := [op for op in theirs.values() if op in new and op.name == "copy"]:
        yield from _copies(rewriter, DumpCopier(rewriter, after), partners, copies)


def locate_fusions(module: Operation, after: Operation, copier: DumpCopier) -> dict[Operation, Operation]:
    """Maps the op that each new fusion replaces to that fusion in the dump.

    A fusion's user tells which op it replaces, and its body then tells the same for its operands.
    """
    own = instructions_by_name(module)
    found: dict[Operation, Operation] = {}
    for computation in (op for op in after.blocks[0] if op.regions and copier.own_computation(op.result.name)):
        replaced: dict[Operation | None, Value] = {}
        for op in reversed(list(computation.blocks[0])):
            same_named = own.get(syntax.bare(op.results[0].name)) if op.results else _partner(op, {}, copier)
            operands = same_named.operands if same_named else []
            root = replaced[op].op if op in replaced and not same_named else None
            if root and (fused := find_fused_ops(op, root)):
                found.setdefault(root, op)
                operands = [value for _, value in sorted(fused.operands.items())]
            for theirs, ours in zip(op.operands, operands, strict=False) if len(operands) == len(op.operands) else ():
                replaced.setdefault(theirs.op, ours)
    return found


def _fusions(rewriter: Rewriter, after: Operation, kept: set[Operation]) -> Iterator[Rewrite]:
    """Make the new fusions.

    Consumers come first, as in XLA, since they may need copies of the ops that become other fusions.
    """
    copier = DumpCopier(rewriter, after)
    located = locate_fusions(rewriter.module.root, after, copier)
    for root in sorted(located, key=lambda root: (root.function.id, -root.position())):
        if root.alive and root not in kept and (fused := find_fused_ops(located[root], root)):
            note = describe_fusion(fused)
            yield Rewrite("fuse", outline_fusion(fused, rewriter, copier, kept), is_inferred=True, note=note)


def _copies(
    rewriter: Rewriter, copier: DumpCopier, partners: dict[Operation, Operation], copies: list[Operation]
) -> Iterator[Rewrite]:
    format = rewriter.module.format
    layouts = {own: op.result.type for op, own in partners.items() if _has_other_layout(own.result, op.result)}
    if layouts:
        first = next(iter(layouts))
        example = f"{first.label} goes from {first.result.type} to {layouts[first]}"
        rewriter.set_field("type", [(op.result, type) for op, type in layouts.items()])
        rewriter.touched += [op.id for op in layouts]
        note = (
            f"{counted(len(layouts), 'op')} get another layout; for example, {example}."
            if len(layouts) > 1
            else f"{example}."
        )
        yield Rewrite("assign_layouts", first, is_inferred=True, note=note)
    for copy in copies:
        source = partners.get(copy.operands[0].op) if copy.operands[0].op else None
        uses = [(_partner(user, partners, copier), index) for user, index in copy.result.uses]
        users = {(user, index): None for user, index in uses if user and source and _takes(user, index, source)}
        if source and users:
            first_user = min((user for user, _ in users), key=Operation.position)
            own = partners[copy] = copier.instruction(copy.text, [source.result], first_user)
            for user, index in users:
                rewriter.set_operand(user, index, own)
            was, now = (format.labels.layout(op, op.result.type or "") for op in (source, own))
            change = f" from layout {was} to {now}" * (source.result.type != own.result.type and bool(was and now))
            named = name_nodes(list({user: None for user, _ in users}))
            yield Rewrite(
                "insert_copy", own, is_inferred=True, note=f"{own.label} copies {source.label}{change}, for {named}."
            )


def _partner(op: Operation, partners: dict[Operation, Operation], copier: DumpCopier) -> Operation | None:
    own = copier.own_computation(op.function.result.name) if op.name == syntax.ROOT else None
    return own.blocks[0].last if own else partners.get(op)


def _takes(user: Operation, index: int, source: Operation) -> bool:
    return 0 <= index < len(user.operands) and user.operands[index].op is source


def _has_other_layout(old: Value, new: Value) -> bool:
    assert old.op is not None
    short_type = old.op.module.format.short_type
    return old.type != new.type and short_type(old.type or "") == short_type(new.type or "")
