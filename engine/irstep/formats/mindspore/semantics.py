"""How MindSpore's operators use storage. Type inference gives the type `Ref` to tensors that are written in place."""

import re

from irstep.formats.mindspore.meanings import CONTAINERS, FORWARD_FIRST_OPERAND, MAY_BE_VIEWS
from irstep.formats.mindspore.text.types import monad_of
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Module, Operation, Value
from irstep.ir.semantics import Semantics, StorageUse, all_aliases

_WRITES_FIRST_OPERAND = re.compile(r"Assign(?:Add|Sub)?$|Inplace(?!\w*MatmulAdd)")
_MAY_HOLD_REFERENCE = re.compile(r"Ref\[|<Func|List\[|Dictionary|<null>|<Any")
_UNTOUCHED = StorageUse()
_LITERAL = Kind.LITERAL  # looking a member up in an enum is slow
_FUSED_GRAPH = re.compile(r"@fused_\d+")


class MindSporeSemantics(Semantics):
    runs_in_text_order = False
    has_closures = True
    has_fixed_operand_types = False

    def has_mutable_values(self, module: Module) -> bool:
        return True

    def is_reference(self, value: Value) -> bool:
        if value.kind in (Kind.LITERAL, Kind.SYMBOL) or monad_of(value):
            return False
        return value.type is None or _MAY_HOLD_REFERENCE.search(value.type) is not None

    def possible_callees(self, value: Value) -> list[Operation]:
        from irstep.formats.mindspore.checks.accesses import graphs_in

        return graphs_in(value)

    def storage_use(self, op: Operation) -> StorageUse:
        name, operands, results = op.name, op.operands, op.results
        if name == "UpdateState" or (op.links and (callee := callee_of(op)) and callee.kind is Kind.SYMBOL):
            return _UNTOUCHED
        if name in FORWARD_FIRST_OPERAND:
            return StorageUse(aliases=all_aliases(results, operands[:1]))
        if name == "Partial":
            return StorageUse(aliases=all_aliases(results, list(filter(self.is_reference, operands))))
        tensors = [value for value in operands if value.kind is not _LITERAL and not monad_of(value)]
        if name in CONTAINERS:  # a list can be changed in place, so two equal ones are not the same
            return StorageUse(tensors if "list" in name.lower() else (), (), all_aliases(results, tensors))
        meaning = op.meaning
        if name.endswith("View") or (name in MAY_BE_VIEWS and not meaning.writes):
            return StorageUse(tensors, (), all_aliases(results, operands[:1]))
        if meaning.known and not meaning.writes:
            return StorageUse(tensors)
        if _WRITES_FIRST_OPERAND.match(name):
            return StorageUse(tensors, operands[:1], all_aliases(results, operands[:1]))
        written = list(filter(self.is_reference, op.inputs)) or (tensors if meaning.writes else [])
        return StorageUse(tensors, written, all_aliases(list(filter(self.is_reference, results)), written))

    def is_kernel(self, op: Operation) -> bool:
        return _FUSED_GRAPH.fullmatch(op.label) is not None


SEMANTICS = MindSporeSemantics()
