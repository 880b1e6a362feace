"""The merges that are unsafe whatever the policy says, apart from those that would close a cycle."""

from collections.abc import Callable, Iterable

from irstep.analysis.storage import Storage
from irstep.ir import Analysis, Module, Operation
from irstep.ir.snippets import may_be_used_outside
from irstep.rewrite import Miss


def is_safe_to_fuse(producer: Operation, consumer: Operation) -> bool | Miss:
    """Whether the two ops may be part of one fused computation. A `Miss` holds a plain sentence, without captures."""
    for op in (producer, consumer):
        if reason := _why_fixed(op):
            return Miss(f"{op.label} cannot move into a fused computation: {reason}", [op])
    effects = _UnorderedEffects.of(producer.module)
    source = effects.before.get(consumer)
    if source and (producer not in effects.before or producer in effects.after):
        reason = (
            f"{consumer.label} depends on {source.label}, whose order among the effects the graph does not give yet"
        )
        return Miss(f"{producer.label} stays apart from {consumer.label}: {reason}", [consumer, source])
    return True


def _why_fixed(op: Operation) -> str | None:
    if any(map(may_be_used_outside, op.results)):
        return "ops that the snippet leaves out may use it"
    if operand := Storage.of(op.module).unordered_read(op):
        return f"{operand.label} may be overwritten, and the graph does not say when it is read here"
    return op.module.format.semantics.why_not_outlined(op)


class _UnorderedEffects(Analysis):
    """The ops around the effects that neither the text nor a token orders.

    The compiler orders such effects later, by the source program, and those edges could close a cycle through a group.
    They cannot if no member of the group depends on such an effect, or if none feeds one.
    """

    depends_on = Storage.depends_on

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        effects = self._find()
        self.before = _spread(effects, lambda op: op.users)
        """For each op that depends on such an effect, one of those effects."""
        self.after = _spread(effects, lambda op: (value.op for value in op.operands if value.op))
        """For each op that such an effect depends on, one of those effects."""

    def _find(self) -> list[Operation]:
        module, format = self.module, self.module.format
        if format.semantics.runs_in_text_order:
            return []
        without_token = [op for op in module.ops() if not op.regions and not any(map(format.is_effect, op.operands))]
        if not any(meaning.writes or meaning.io for meaning in map(format.meaning, without_token)):
            return []
        meanings = zip(without_token, map(Storage.of(module).meaning, without_token), strict=True)
        return [op for op, meaning in meanings if meaning.reads or meaning.writes or meaning.io or not meaning.known]


def _spread(starts: list[Operation], step: Callable[[Operation], Iterable[Operation]]) -> dict[Operation, Operation]:
    """Every op that steps lead to, with the start that they lead from."""
    found, pending = {op: op for op in starts}, starts.copy()
    while pending:
        op = pending.pop()
        for other in step(op):
            if other not in found:
                found[other] = found[op]
                pending.append(other)
    return found
