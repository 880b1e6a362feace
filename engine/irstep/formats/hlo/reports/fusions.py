"""Turns the ops that XLA fused into the `fusion` and the computation that the next dump has for them."""

from collections.abc import Container
from dataclasses import dataclass, field

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.copying import DumpCopier
from irstep.ir import Block, Operation, Rewriter, Value

_MOST_NAMED = 3
_KINDS = {
    "kLoop": "it is compiled to one loop",
    "kInput": "it is compiled to one kernel that loops over its input",
    "kOutput": "it is compiled to one kernel that writes the finished result",
    "kCustom": "it is handed to a library or a special code generator",
}


@dataclass
class FusedOps:
    """Where a fusion of the next dump lies in the module."""

    final: Operation
    """The `fusion` in the dump."""
    root: Operation
    sources: dict[Operation, Operation] = field(default_factory=dict)
    """For each instruction in the dump's computation, the module's op that it is, or is a copy of."""
    operands: dict[int, Value] = field(default_factory=dict)
    """The module's value for each parameter."""

    @property
    def members(self) -> list[Operation]:
        return list(dict.fromkeys(self.sources.values()))


def find_fused_ops(final: Operation, root: Operation) -> FusedOps | None:
    """Follows the fusion's computation and the module side by side from their roots. None if they differ."""
    body = _body_of(final)
    if not body or body[-1].name != syntax.ROOT:
        return None
    fused = FusedOps(final, root)
    pending = [(body[-1].operands[0].op, root.result)]
    while pending:
        inner, value = pending.pop()
        op = value.op
        if inner is None or op is None:
            return None
        if inner.name == "parameter":
            fused.operands.setdefault(int(inner.attributes["number"]), value)
        elif inner not in fused.sources:
            if inner.name != op.name or len(inner.operands) != len(op.operands):
                return None
            fused.sources[inner] = op
            pending += [(theirs.op, ours) for theirs, ours in zip(inner.operands, op.operands, strict=True)]
    is_whole = len(fused.sources) + len(fused.operands) == len(body) - 1 and len(fused.operands) == len(final.operands)
    return fused if is_whole and fused.sources else None


def outline_fusion(
    fused: FusedOps, rewriter: Rewriter, copier: DumpCopier, kept: Container[Operation] = ()
) -> Operation:
    """Replace the root by the fusion. An op moves into it unless something else uses it or it is `kept`."""
    root, final = fused.root, fused.final
    original = final.links[0].owner
    assert isinstance(original, Operation)
    body = copier.empty_computation(original, root.function).blocks[0]
    fusion = copier.instruction(final.text, [fused.operands[number] for number in range(len(final.operands))], root)
    rewriter.replace(root.result, fusion)
    for op in fused.members:
        if op.group is not None:
            rewriter.regroup([op], None)
    leaving: set[Operation] = set()
    for op in sorted(fused.members, key=Operation.position, reverse=True):
        if op not in kept and all(user in leaving for user in op.users):
            leaving.add(op)
    values: dict[Value, Value] = {}
    for inner in original.blocks[0]:
        operands, source = [values[value] for value in inner.operands], fused.sources.get(inner)
        if not inner.results:
            copier.end_body(body, operands[0])
        elif source in leaving and source and not any(link.op for link in source.links):
            leaving.remove(source)
            values[inner.result] = _move(source, inner, operands, rewriter, body)
        else:
            values[inner.result] = copier.instruction(inner.text, operands, body).result
    return fusion


def describe_fusion(fused: FusedOps) -> str:
    """A sentence on the step that outlines these ops."""
    members = sorted(fused.members, key=Operation.position)
    named = [f"{op.name} {op.label}" for op in members]
    if len(members) > _MOST_NAMED:
        subject = f"{named[-1]} and {len(members) - 1} ops that feed it"
    else:
        subject = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    verb, fusion = "go" if members[1:] else "goes", fused.final
    return f"{subject} {verb} into the new fusion {fusion.label}.{describe_kind(fusion)}"


def describe_kind(fusion: Operation) -> str:
    """A further sentence on what a fusion of this kind is for; empty for an unknown kind."""
    kind = fusion.attributes.get("kind", "")
    return f" As a {kind} fusion, {_KINDS[kind]}." if kind in _KINDS else ""


def _move(op: Operation, inner: Operation, operands: list[Value], rewriter: Rewriter, body: Block) -> Value:
    rewriter.move(op, body)
    for index, value in enumerate(operands):
        rewriter.set_operand(op, index, value)
    rewriter.set_field("name", [(op.result, inner.result.name)])
    return op.result


def _body_of(fusion: Operation) -> list[Operation]:
    computation = fusion.links[0].owner if fusion.name == "fusion" and fusion.links else None
    return list(computation.blocks[0]) if isinstance(computation, Operation) and computation.regions else []
