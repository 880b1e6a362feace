"""How PIR's ops use storage. Every value is a tensor, or a list of tensors, that an in-place op may overwrite."""

from irstep.formats.pir import meanings, syntax
from irstep.ir import Module, Operation
from irstep.ir.semantics import Semantics, StorageUse, all_aliases

_CONTROL_FLOW = frozenset({"pd_op.if", syntax.WHILE})


class PirSemantics(Semantics):
    def has_mutable_values(self, module: Module) -> bool:
        return True

    def storage_use(self, op: Operation) -> StorageUse:
        name, operands, results = syntax.unlowered(op.name), op.operands, op.results
        if meanings.writes_in_place(name):
            return _in_place(op, name)
        if name in meanings.LISTS:
            return StorageUse(aliases=all_aliases(results, operands))
        if name.removesuffix("_grad") in meanings.VIEWS:
            return StorageUse(operands, (), all_aliases(results, operands if name.endswith("_grad") else operands[:1]))
        if name == "builtin.set_parameter":
            return StorageUse(operands, stores_globally=operands)
        if name == "builtin.shadow_output":  # it renames the variable, so a second name would take away the first
            return StorageUse(operands, exports=operands)
        if name == "cf.stack_create":  # the stack, its inlet and its outlet are one container
            return StorageUse(aliases=all_aliases(results, results))
        if name == "cf.tuple_push":
            return StorageUse(operands, operands[:1], all_aliases(operands[:1], operands[1:]))
        if name in meanings.RANDOM:  # it writes the generator's state, which is not an operand
            return StorageUse(operands)
        return super().storage_use(op)

    def may_trap(self, op: Operation) -> bool:
        """Whether the op may raise, as Paddle does on an index out of range or an integer division by zero."""
        name, meaning = syntax.unlowered(op.name), op.meaning
        return name in meanings.DIVISIONS or not (meaning.fusible or meaning.constant or name in meanings.LISTS)

    def may_not_return(self, op: Operation) -> bool:
        return op.meaning.io or not op.meaning.known

    def is_kernel(self, op: Operation) -> bool:
        return op.name not in _CONTROL_FLOW and not op.meaning.function


def _in_place(op: Operation, name: str) -> StorageUse:
    if name != op.name:  # a lowered op is named after its kernel, which several operators may share
        name = op.attributes.get("op_name", "").strip('"')
    places = meanings.written_operands(name, len(op.operands))
    written = [value for place, value in enumerate(op.operands) if place in places]
    results = op.results[1:3] if meanings.is_batch_norm(name) else op.results
    return StorageUse(op.operands, written, all_aliases(results, written))


SEMANTICS = PirSemantics()
