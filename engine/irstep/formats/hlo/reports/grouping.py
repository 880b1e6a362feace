"""Replays XLA's instruction fusion as fused groups, each of which grows by one producer at a time."""

from collections.abc import Iterator, Sequence
from itertools import count

from irstep.formats.hlo.reports.copying import DumpCopier
from irstep.formats.hlo.reports.events import Event, Fusion, Instruction, RefusedFusion
from irstep.formats.hlo.reports.fusions import describe_kind, find_fused_ops, outline_fusion
from irstep.formats.hlo.reports.operands import OpMaker
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, Rewrite
from irstep.textutil import counted

FUSE = "fuse"
TITLE = "Fuse"


def refusal(event: RefusedFusion) -> FailedTry:
    """The report of a refused fusion.

    Its nodes are the consumer and the producer, then the ops inside a fused consumer that use the producer.
    """
    consumer, producer = event.consumer.op, event.producer.op
    inside: list[Operation] = []
    if consumer and producer and consumer.group is not None:
        inside = [user for user in producer.users if user.group == consumer.group and user is not consumer]
    elif (
        consumer
        and producer
        and consumer.name == "fusion"
        and consumer.links
        and isinstance(body := consumer.links[0].owner, Operation)
    ):
        passed = zip(consumer.operands, consumer.module.format.matching.parameters(body), strict=False)
        inside = [user for operand, parameter in passed if operand.op is producer for user in parameter.users]
    return FailedTry(FUSE, event.reason, [op for op in (consumer, producer, *inside) if op])


class FusionGroups:
    """While a fusion grows, its ops stay where they are, in a group whose last op is the fusion's instruction."""

    def __init__(self, events: Sequence[Event], rewriter: Rewriter, copier: DumpCopier, maker: OpMaker) -> None:
        self._rewriter, self._copier, self._maker = rewriter, copier, maker
        self._last_event = {event.fusion: event for event in events if isinstance(event, Fusion)}
        self._copies = count(1)

    def fuse(self, event: Fusion) -> Iterator[Rewrite]:
        """The step of a fusion. After the last producer, a second step makes the group XLA's `fusion` op."""
        producer, root = event.producer.op, event.consumer.op
        members = self._members(root) if root and root.alive else []
        users = [user for user in producer.users if user in members] if producer else []
        if not (root and producer and users) or producer in members:
            yield Rewrite(FUSE)
            return
        if root.group is None:
            self._rewriter.regroup([root], root.id)
        joining = self._members(producer)
        others = [user for user in producer.users if user not in members]
        if others:
            joining = self._duplicate(joining, users)
        else:
            event.producer.op = None
        self._rewriter.regroup(joining, root.group)
        self._maker.adopt(event.fusion, root)
        name = f"%{event.fusion.name}"
        where = (
            f"its consumer {root.label}, so that one kernel computes both. This starts {name}"
            if len(members) == 1
            else f"{name}, where {users[0].label} uses it"
        )
        note = f"{producer.name} {producer.label} is fused into {where}."
        if others:
            note += f" It is duplicated, because it has {counted(len(others), 'other user')}."
        roles = {"producer": [joining[-1]], "consumer": users[:1], "original": [producer] * bool(others)}
        yield Rewrite(FUSE, roles=roles, note=note, title=TITLE)
        if self._last_event[event.fusion] is event:
            yield from self._outline(event.fusion, root)

    def extend(self, fusion: Instruction, root: Operation) -> Rewrite:
        """The step in which a fusion starts at `root`, or takes in `root` as its consumer, and will grow further."""
        producer = fusion.op
        self._rewriter.regroup([root], producer.group if producer else root.id)
        self._maker.adopt(fusion, root)
        what = (
            f"starts the fusion %{fusion.name}" if producer is None else f"is fused into %{fusion.name}, its producer"
        )
        roles = {"producer": [producer] if producer else [], "consumer": [root]}
        return Rewrite(FUSE, roles=roles, note=f"{root.name} {root.label} {what}.", title=TITLE)

    def take_in(self, producer: Operation) -> Rewrite:
        """The step in which an op joins the group that has all its users."""
        user = producer.users[0]
        self._rewriter.regroup([producer], user.group)
        note = f"{producer.name} {producer.label} is fused into its consumer {user.label}."
        return Rewrite(FUSE, roles={"producer": [producer], "consumer": [user]}, note=note, title=TITLE)

    def dissolve(self) -> Iterator[Rewrite]:
        """End the groups that could not be found in the dump."""
        for members in [list(members) for members in self._rewriter.module.groups.values()]:
            self._rewriter.regroup(members, None)
            note = "XLA has finished this fusion. What it made of these ops follows among the observed steps."
            yield Rewrite("ungroup", members[0], is_inferred=True, note=note)

    def _members(self, op: Operation) -> list[Operation]:
        return [op] if op.group is None else sorted(op.module.groups[op.group], key=Operation.position)

    def _duplicate(self, ops: list[Operation], users: list[Operation]) -> list[Operation]:
        """Copy a producer, or the ops of a fusion that is one, for these users alone."""
        copies: dict[Operation | None, Operation] = {}
        for op in ops:
            operands = [copies[value.op].result if value.op in copies else value for value in op.operands]
            name = f"{op.result.name}.copy{next(self._copies)}"
            copies[op] = self._copier.instruction(op.module.format.fill(op), operands, ops[-1], name)
        for user, index in ops[-1].result.uses:
            if user in users:
                self._rewriter.set_operand(user, index, copies[ops[-1]])
        return list(copies.values())

    def _outline(self, instruction: Instruction, root: Operation) -> Iterator[Rewrite]:
        members = self._members(root)
        fused = find_fused_ops(instruction.final, root) if instruction.final else None
        if fused and set(fused.members) == set(members):
            fusion = outline_fusion(fused, self._rewriter, self._copier)
            self._maker.adopt(instruction, fusion)
            note = f"The group is complete. Its {len(members)} ops move into a computation that {fusion.label} calls."
            note += describe_kind(fusion)
            yield Rewrite("outline", fusion, is_inferred=True, note=note)
