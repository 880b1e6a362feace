"""What comparing asks of one module again and again."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Generic, TypeVar

from irstep.ir import Kind, Module, Node, Operation, Value

_Fact = TypeVar("_Fact")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{10,16}\b|(?<=::)\d{9,}")


class Facts(dict[Operation, _Fact], Generic[_Fact]):
    """Something known of each op, worked out when first asked for."""

    def __init__(self, find: Callable[[Operation], _Fact]) -> None:
        self._find = find

    def __missing__(self, op: Operation) -> _Fact:
        fact = self[op] = self._find(op)
        return fact


class Snapshot:
    """A module as it stands, or one function or inner module of it. It is out of date after the next edit."""

    def __init__(self, module: Module, top: Operation | None = None, stand_ins: Mapping[Node, Node] = {}) -> None:
        format = module.format
        self.module = module
        self.top = top or module.root
        self.stand_ins = stand_ins
        """For nodes outside the function that this one is compared with, their likes here."""
        self.ops = list(self.top.walk())
        self.position = {op: position for position, op in enumerate(self.ops)}
        self.signatures = Facts(lambda op: hash((op.name, format.signature(op))))
        self.names = Facts(format.stable_name)
        self.names[module.root] = None

    def with_callers(self, dump: "Snapshot") -> "Snapshot":
        """Widen both sides by the outside ops that the dump has stand-ins for, since their callees may change."""
        callers = {old: new for old, new in dump.stand_ins.items() if isinstance(old, Operation)}
        if not callers:
            return self
        wider = Snapshot(self.module, self.top)
        wider.signatures = self.signatures
        for old, new in callers.items():
            assert isinstance(new, Operation)
            wider._include(old)
            if new not in dump.position:
                dump._include(new)
                dump.signatures[new] = wider.signatures[old]  # the stand-in lacks the aliases that its text uses
        return wider

    def _include(self, op: Operation) -> None:
        self.position[op] = len(self.ops)
        self.ops.append(op)
        self.names[op] = None

    @cached_property
    def has_open_references(self) -> bool:
        return any(value.kind is Kind.UNRESOLVED for op in self.ops for value in op.inputs)


def spelling(value: Value) -> str | None:
    """What an ownerless value is compared by: a constant's text, or nothing for a reference that is left open."""
    if value.kind is Kind.LITERAL:
        name = value.name
        return _ADDRESS.sub("", name) if "0x" in name or "::" in name else name
    return "" if value.kind is Kind.UNRESOLVED else None
