"""A base for analyses in which what holds for an op follows from the ops before it, as its shape does."""

from typing import ClassVar, Generic, Self, TypeVar

from irstep.ir.listeners import Analysis, Notice
from irstep.ir.module import Module
from irstep.ir.nodes import Node, Operation, Value

_Fact = TypeVar("_Fact")


class Inference(Analysis, Generic[_Fact]):
    """A fact for each op that was asked about.

    It is kept while the changed ops have the same facts as before. Otherwise any later op may have another too, and
    `of` returns a new object.
    """

    depends_on: ClassVar[tuple[Notice, ...]] = (
        "inserted",
        "removed",
        "inputs",
        "structure",
        "type",
        "text",
        "discarded",
    )

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.facts: dict[Operation, _Fact] = {}
        self._changed: dict[Operation, None] = {}

    @classmethod
    def of(cls, module: Module) -> Self:
        found = super().of(module)
        while found._changed:
            op, _ = found._changed.popitem()
            if found.facts.pop(op) != found.fact_of(op):
                found.invalidate()
                return super().of(module)
        return found

    def fact_of(self, op: Operation) -> _Fact:
        """The op's fact. It is stored in `facts`, as are those of the ops that it follows from."""
        raise NotImplementedError

    def update(self, notice: Notice, node: Node) -> None:
        op = node.op if isinstance(node, Value) else node
        if notice == "discarded" or op is None or op is self.module.root:
            self.invalidate()
        elif isinstance(op, Operation) and notice != "removed":
            # An op's fact may follow from its operands' types, and that of an op with a body from what that yields.
            near = op, op.parent if op.next is None else None, *(node.users if isinstance(node, Value) else ())
            self._changed.update((each, None) for each in near if each is not None and each in self.facts)
