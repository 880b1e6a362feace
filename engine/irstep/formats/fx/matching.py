"""What two FX graphs may differ in besides their signatures: strides, devices and the weights of `.pt2` files."""

from collections.abc import Mapping

from irstep.formats.fx.text import tensor_types
from irstep.ir import Module, Operation
from irstep.ir.matching import MatchingHints


class FxMatching(MatchingHints):
    def uncompared(self, old: Module, new: Module, old_of: Mapping[Operation, Operation]) -> Mapping[Operation, str]:
        found = {}
        if old.data and new.data:
            from irstep.formats.fx.pt2.archive import uncompared

            if reason := uncompared(old, new):
                found[new.format.entry(new)] = reason
        for now, was in old_of.items():
            for before, after in zip(was.defined_values, now.defined_values, strict=False):
                if change := tensor_types.layout_change(before.type, after.type):
                    found.setdefault(now, f"{after.name} has {change}")
        return found

    def has_other_weights(self, old: Module, new: Module) -> bool:
        if not (old.data and new.data):
            return False
        from irstep.formats.fx.pt2.archive import has_other_weights

        return has_other_weights(old, new)


HINTS = FxMatching()
