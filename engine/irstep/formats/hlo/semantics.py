"""How HLO's instructions use storage.

HLO's values never change until the module is scheduled. By then XLA has inserted the copies that let some instructions
update an operand's buffer in place, and both those copies and the order of the text must be kept.
"""

from functools import lru_cache

from irstep.formats.hlo.syntax import PREAMBLE, split_attributes
from irstep.ir import Module, Operation
from irstep.ir.semantics import Semantics, StorageUse, all_aliases

_FORWARDING = frozenset({"tuple", "get-tuple-element", "bitcast", "opt-barrier", "add-dependency", "domain"})
_CONTROL_FLOW = frozenset({"call", "conditional", "while"})


def is_scheduled(module: Module) -> bool:
    """Whether the order of the text is the order in which the instructions run."""
    return _says_scheduled(module.root.text)


@lru_cache(maxsize=4)
def _says_scheduled(preamble: str) -> bool:
    attributes = split_attributes(PREAMBLE.parts(preamble)[2] or "") if "is_scheduled" in preamble else ()
    return any(attribute[:2] == ("is_scheduled", "true") for attribute in attributes)


class HloSemantics(Semantics):
    def has_mutable_values(self, module: Module) -> bool:
        return is_scheduled(module)

    def storage_use(self, op: Operation) -> StorageUse:
        name, operands = op.name, op.operands
        if name in _FORWARDING:
            return StorageUse(aliases=all_aliases(op.results, operands))
        if not is_scheduled(op.module):
            return StorageUse()
        if name in ("while", "dynamic-update-slice"):
            written = operands[:1]
        elif name == "scatter":  # the arrays, their indices, and an update for each array
            written = operands[: len(operands) // 2]
        elif name in ("custom-call", "fusion"):
            written = operands if "output_to_operand_aliasing" in op.attributes else []
        else:
            meaning = op.meaning
            written = operands if meaning.io or not meaning.known else []
        return StorageUse(operands, written, all_aliases(op.results, written))

    def may_trap(self, op: Operation) -> bool:
        """Always False: XLA defines a result for a division by zero, and clamps indices."""
        return False

    def may_not_return(self, op: Operation) -> bool:
        """Always False: only edges order HLO's loops, so no instruction can rely on a loop to guard it."""
        return False

    def is_fusion_pass(self, name: str) -> bool:
        return name in ("fusion", "priority-fusion")

    def is_kernel(self, op: Operation) -> bool:
        return any(user.name not in _CONTROL_FLOW for symbol in op.results for user, _ in symbol.use_set)


SEMANTICS = HloSemantics()
