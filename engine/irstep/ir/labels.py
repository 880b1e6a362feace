"""The part of a format that labels its ops in pictures: branches, layouts, parameters and lines of a program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from irstep.ir.nodes import Operation, Value

TRUE_FALSE = ("true", "false")
LOOP = ("condition", "body")
_MOST_LISTED = 12


class BranchLabels(NamedTuple):
    """When control takes each way out of an op, such as `true` or `case 3`.

    Each field follows the op's list of the same name. It may be shorter, and an empty string is not a label.
    """

    successors: Sequence[str] = ()
    regions: Sequence[str] = ()
    operands: Sequence[str] = ()
    links: Sequence[str] = ()

    def of_input(self, index: int) -> str:
        """The label of an operand, or of link `~index`."""
        labels, at = (self.operands, index) if index >= 0 else (self.links, ~index)
        return labels[at] if at < len(labels) else ""


def numbered_cases(count: int) -> list[str]:
    """The labels of a branch by index, which takes its last case for any index out of range."""
    return [f"case {number}" + ", default" * (number == count - 1) for number in range(count)]


class Layout(NamedTuple):
    """How a value is arranged in memory or spread over threads, such as HLO's `{1,0}` or one of Triton's encodings."""

    name: str
    fields: tuple[tuple[str, str], ...] = ()
    """Its parameters, each as a name and a value."""

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(map(' '.join, self.fields))}" if self.fields else self.name

    def change_to(self, new: Layout) -> str:
        """The change in few words, such as `blocked: warps 4×1 → 2×2`. It lists only the fields that differ."""
        if self.name != new.name:
            return f"{self.name or 'no layout'} → {new.name or 'no layout'}"
        was, now = dict(self.fields), dict(new.fields)
        keys = [key for key in was | now if was.get(key) != now.get(key)]
        return f"{self.name}: " + ", ".join(f"{key} {was.get(key, 'none')} → {now.get(key, 'none')}" for key in keys)


NO_LAYOUT = Layout("")


def listed(values: Sequence[Value]) -> str:
    """The names of values, with commas between them. The end of a long list is left out."""
    format = next((value.maker.module.format for value in values[:_MOST_LISTED] if value.maker), None)
    names: Iterable[str] = (value.label for value in values[:_MOST_LISTED])
    return ", ".join(map(format.short_leaf, names) if format else names) + ", …" * (len(values) > _MOST_LISTED)


class Importance(IntEnum):
    """How much an operator says about the fusion or layer that holds it. Titles name the most important ones."""

    NONE = 0
    """A parameter, constant, tuple or terminator."""
    RESHAPING = 1
    DATA_MOVEMENT = 2
    ARITHMETIC = 3
    REDUCTION = 4
    MATRIX_PRODUCT = 5


class Labels:
    """What pictures say about ops beyond `Format.detail`. The defaults suit a dataflow graph."""

    def operator(self, name: str) -> str:
        """An operator's name as the title of a node, without a prefix that nearly all operators share."""
        return name

    def bare_operator(self, name: str) -> str:
        """An operator's name without its dialect, as the title of a fusion lists it."""
        return name.partition(".")[2] or name

    def importance(self, name: str) -> Importance:
        """How much the operator of this name says about the group of ops that holds it."""
        return Importance.ARITHMETIC

    def is_fusion(self, name: str) -> bool:
        """Whether the operator of this name is one fused kernel, which the overview does not divide into layers."""
        return False

    def branches(self, op: Operation) -> BranchLabels:
        """The labels of an op's branches. Give none for an op whose branches are not known."""
        return BranchLabels()

    def layout(self, op: Operation, type: str) -> Layout:
        """The layout in the type of one of the op's operands or results."""
        return NO_LAYOUT

    def changes_layout(self, op: Operation) -> bool:
        """Whether it is the op's job to change a layout, so that pictures always show it."""
        return False

    def source_type(self, op: Operation) -> str:
        """The type whose layout such an op changes; empty if it is not known."""
        return (op.operands[0].type or "") if op.operands else ""

    def type_family(self, type: str) -> str:
        """One plural word for values of this type, such as `tensors` or `buffers`; empty for most types."""
        return ""

    def parameter_name(self, value: Value) -> str:
        """The name that the user gave a parameter; empty if the text has none beside the value's own."""
        return ""

    def body(self, op: Operation) -> Operation | None:
        """For a fusion, call or dispatch, the op whose regions hold what it runs: its callee, or the op itself."""
        if len(op.links) != 1 or op.module.format.link_role(op, 0) != "callee":
            return None
        callee = op.links[0].owner
        return callee if isinstance(callee, Operation) and callee.regions else None

    def is_imperative(self, op: Operation) -> bool:
        """Whether the op loops, branches or uses memory, so that its function reads best as a program."""
        return bool(op.successors) or not op.module.format.has_values

    def loop_variable(self, op: Operation) -> Value | None:
        """The counter of a loop, by which a sentence tells the loop from others."""
        return None

    def searchable(self, text: str) -> str:
        """What Find looks through for a node with this `text`, which a format may hold in an encoded form."""
        return text

    def line(self, op: Operation) -> str:
        """The op as a short line of a program, without its result types. For an op with regions, its header."""
        format = op.module.format
        if not format.has_values:
            return format.summary(op)
        if op.regions and op.meaning.function:
            return f"{op.label}({listed(op.blocks[0].arguments if op.blocks else ())})"
        results = f"{listed(op.results)} = " if op.results else ""
        return f"{results}{op.name}({listed(op.operands)}) {format.detail(op)}".rstrip()
