"""Replays a logged pattern on a module. A later pattern may erase the ops that it makes, so no dump need have them."""

from collections.abc import Sequence

from irstep.formats.pir import printer, syntax
from irstep.formats.pir.reports.log import PatternLog, PatternOp, PatternTry, root_ops
from irstep.ir import Operation, Rewriter, Value
from irstep.ir.reports import Rewrite
from irstep.textutil import splice
from irstep.trace.templates import name_nodes

_NO_TENSOR = "_none_tensor@__"


def id_of(op: Operation) -> int | None:
    """The `[id:n]` in an op's text."""
    id = syntax.OPERATION.parts(op.text)[3] if printer.is_printed_op(op) else None
    return int(id) if id else None


class Replay:
    """Follows the patterns of one pass by their definitions, which give the operands of each new op."""

    def __init__(self, log: PatternLog, offset: int, rewriter: Rewriter, before: Operation, after: Operation) -> None:
        self._log, self._offset, self._rewriter = log, offset, rewriter
        self.ops, self._dumped = (
            {id - offset: op for op in top.walk() if (id := id_of(op)) is not None} for top in (before, after)
        )

    def apply(self, attempt: PatternTry) -> Rewrite | None:
        """Make a rewrite's edits and return its report. None, with no edits, unless a definition fits the log."""
        if not all(number in self.ops for number in (*attempt.roots, *attempt.erased)):
            return None
        roots = [self.ops[number] for number in attempt.roots]
        for source, result in self._log.patterns.get(attempt.name, ()):
            tensors = _bind(source, roots)
            if tensors is not None and (created := self._rewrite(attempt, source, result, tensors)) is not None:
                return self._report(attempt, roots[0], created)
            self._rewriter.rollback()
        return None

    def _report(self, attempt: PatternTry, root: Operation, created: dict[int, Operation]) -> Rewrite:
        self.ops.update(created)
        erased = [self.ops[number] for number in attempt.erased]
        note = ""
        if passing := [op for number, op in created.items() if number not in self._dumped]:
            new = " and ".join(f"{op.name} {op.label}" for op in created.values())
            note = f"{new} replaces {name_nodes(erased[::-1])}. No dump has the attributes of {name_nodes(passing)}."
        return Rewrite(attempt.name, root, erased, note=note)

    def _rewrite(
        self, attempt: PatternTry, source: Sequence[PatternOp], result: Sequence[PatternOp], tensors: dict[str, Value]
    ) -> dict[int, Operation] | None:
        rewriter, erased = self._rewriter, [self.ops[number] for number in attempt.erased]
        last = max((self.ops[number] for number in attempt.roots), key=Operation.position)
        calls, old = list(result), dict(tensors)
        created: dict[int, Operation] = {}
        for number in attempt.created:
            operator = self._log.operators[number]
            # Paddle adds ops of its own for attributes that are operands.
            call = calls.pop(0) if calls and calls[0].operator == operator else PatternOp(operator, [], [])
            op = self._create(number, call, tensors, created, last)
            if op is None:
                return None
            created[number] = op
            tensors.update(zip(call.outputs, op.results, strict=False))
        for name, was in old.items():
            if was.op in erased and any(user not in erased for user in was.users):
                now = tensors[name] if tensors[name] is not was else _only_input(source, old, was)
                if now is None:
                    return None
                rewriter.replace(was, now)
        for op in erased:
            if any(user not in erased for user in op.users):
                return None
            rewriter.remove(op)
        is_in_order = all(
            user.block is not op.block or op.position() < user.position()
            for op in created.values()
            for user in op.users
        )
        return created if is_in_order and not calls else None

    def _create(
        self, number: int, call: PatternOp, tensors: dict[str, Value], created: dict[int, Operation], at: Operation
    ) -> Operation | None:
        rewriter, dumped = self._rewriter, self._dumped.get(number)
        null = rewriter.literal(syntax.NULL_VALUE, syntax.NULL_TYPE)
        operands = [null if name.endswith(_NO_TENSOR) else tensors.get(name) for name in call.inputs]
        helpers = [op.result for op in created.values() if len(op.results) == 1 and op.result not in tensors.values()]
        operands += [value for value in helpers if not value.use_set] if call.outputs else []
        if None in operands or (dumped and len(dumped.operands) != len(operands)):
            return None
        types = [tensors[name].type if name in tensors else None for name in call.outputs] or [None]
        types = [value.type for value in dumped.results] if dumped else types
        op = rewriter.create(call.operator, *filter(None, operands), types=types, like=at, at=at)
        text = syntax.OPERATION.parts(op.text)
        after_name = text.end(2) + 1
        changes = [((after_name, after_name), f" [id:{number + self._offset}]")]
        if dumped:
            changes.append((text.span(5), printer.attribute_text(dumped)))
        rewriter.set_field("text", [(op, splice(op.text, changes))])
        return op


def _bind(source: Sequence[PatternOp], roots: Sequence[Operation]) -> dict[str, Value] | None:
    """The value of each tensor of a pattern, going back from its last ops. None if the ops are others."""
    makers = {name: call for call in source for name in call.outputs if not name.endswith(_NO_TENSOR)}
    last = root_ops(source)
    by_operator = {op.name: op for op in roots}
    if not len(last) == len(roots) == len(by_operator):
        return None
    tensors: dict[str, Value] = {}
    pairs = [(call, by_operator.get(call.operator)) for call in last]
    for call, op in pairs:
        if op is None or (op.name, len(op.operands)) != (call.operator, len(call.inputs)):
            return None
        tensors.update(zip(call.outputs, op.results, strict=False))
        for name, value in zip(call.inputs, op.operands, strict=True):
            if name in makers and name not in tensors:
                pairs.append((makers[name], value.op))
            tensors[name] = value
    return tensors


def _only_input(source: Sequence[PatternOp], tensors: dict[str, Value], old: Value) -> Value | None:
    """The input that replaces a result, if no new op does. The log omits that, so it must be the only choice."""
    inputs = {name for call in source for name in call.inputs} - {name for call in source for name in call.outputs}
    found = {tensors[name] for name in inputs if tensors[name].type == old.type}
    return found.pop() if len(found) == 1 else None
