"""The casts between converted and unconverted ops, as in MLIR's dialect conversion."""

from irstep.formats.mlir.reports.debug_log.order import CAST
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Block, Operation, Rewriter, Value


class Casts:
    """Replaces values by those of other types, and keeps a cast for each user that still expects the old type."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self.logged_types: dict[Value, str | None] = {}
        """The types of values whose ops do not show them in their custom form."""
        self._made: set[Operation] = set()
        self._maybe_unused: list[Operation | None] = []

    def type_of(self, value: Value) -> str | None:
        return self.logged_types.get(value) or value.type

    def as_type(self, value: Value, type: str | None, before: Operation) -> Value:
        """The value itself, or a cast of it just before an op."""
        module, own = self._rewriter.module, self.type_of(value)
        if not (type and own) or self.is_same(own, type):
            return value
        result = Value(module, f"%cast_{len(self._made)}", type)
        text = f"{indent_of(before.text)}{result.name} = {CAST} %0 : {own} to {type}\n"
        cast = self._rewriter.insert(Operation(module, CAST, [value], [result], text), before)
        self._made.add(cast)
        self._maybe_unused.append(cast)
        return result

    def replace(self, old: Value, new: Value, before: Operation | Block) -> bool:
        """Give the uses of one value to another. Returns whether that took a cast, which goes before `before`."""
        for cast in [user for user in old.users if user in self._made]:
            if self.is_same(cast.result.type or "", self.type_of(new) or ""):
                self._rewriter.replace(cast.result, new)
                self._rewriter.remove(cast)
        place = before.first if isinstance(before, Block) else before
        typed = self.as_type(new, self.type_of(old), place) if old.use_set and place else new
        self._rewriter.replace(old, typed)
        return typed is not new

    def source(self, value: Value) -> Value:
        """The value that one of these casts converts, or else the value itself."""
        return value.op.operands[0] if value.op and value.op in self._made else value

    def erase_unused(self, operands: list[Value]) -> None:
        """Erase the casts that are left without a use, after ops with these operands have gone."""
        pending, self._maybe_unused = [*self._maybe_unused, *(value.op for value in operands)], []
        while pending:
            if (op := pending.pop()) and op in self._made and op.alive and not op.is_used:
                self._rewriter.remove(op)
                pending.append(op.operands[0].op)

    def is_same(self, one: str, other: str) -> bool:
        return self._rewriter.module.format.same_type(one, other)
