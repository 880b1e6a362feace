"""Finds a log's op in an IR by the numbers that MLIR's generic form gives its result and operands."""

import re
from bisect import bisect_left, insort
from collections import defaultdict

from irstep.formats.mlir.reports.debug_log.events import Visit
from irstep.formats.mlir.reports.debug_log.syntax import GENERIC_OP
from irstep.ir import Kind, Operation, Value

_OPERAND = re.compile(r"%(\d+)|%arg|<<")
_MOST_CANDIDATES = 200


class GenericNumbering:
    """The numbers of the values inside an op. The log's are greater by the number of values outside it."""

    def __init__(self, top: Operation, shift: int = 0) -> None:
        self._numbers: dict[Value, int] = {}
        self._ops: list[Operation | None] = []
        """By number. A block argument has None."""
        self._erased: list[int] = []
        self._named: dict[str, list[Operation]] = defaultdict(list)
        self.shift = shift
        regions = list(top.regions)
        while regions:  # the printer takes the last region first
            blocks = regions.pop().blocks
            for block in blocks:
                for argument in block.arguments if block is not blocks[0] else ():
                    self._add([argument], None)
                for op in block:
                    self._named[op.name].append(op)
                    regions += op.regions
                    if op.results and op.results[0].kind is Kind.RESULT:
                        self._add(list(op.results), op)

    def _add(self, values: list[Value], op: Operation | None) -> None:
        self._numbers.update(dict.fromkeys(values, len(self._ops)))
        self._ops.append(op)

    def erase(self, op: Operation) -> None:
        """Renumber the values for an op that is about to be erased."""
        for value in (inner.results[0] for inner in op.walk() if inner.results):
            if (number := self._number(value)) is not None:
                del self._ops[number]
                insort(self._erased, self._numbers[value])

    def find(self, visit: Visit, likely: Operation | None) -> Operation | None:
        """The visited op. `likely` is the op that had its address, and wins unless the numbers contradict that."""
        printed = GENERIC_OP.match(visit.text)
        named = self._named.get(visit.op.name, [])
        if printed is None:
            return likely or (named[0] if len(named) == 1 and named[0].alive else None)
        place = int(printed["number"][:9] or 0) - self.shift if printed["number"] else -1
        at_number = self._ops[place] if 0 <= place < len(self._ops) else None
        if at_number and self._shift_of(at_number, printed) == self.shift:
            is_shifted = likely and likely.operands and self._shift_of(likely, printed) is not None
            return likely if is_shifted else at_number
        if likely and likely.operands and (shift := self._shift_of(likely, printed)) is not None:
            self.shift = shift
        if likely or len(named) > _MOST_CANDIDATES:
            return likely
        shifts = {op: shift for op in named if op.alive and (shift := self._shift_of(op, printed)) is not None}
        fitting = [op for op, shift in shifts.items() if shift == self.shift] or list(shifts)
        if len(fitting) != 1:
            return None
        self.shift = shifts[fitting[0]] if fitting[0].operands else self.shift
        return fitting[0]

    def fits(self, op: Operation, printed: re.Match[str]) -> bool:
        """Whether the op has the numbers of a match of `GENERIC_OP`."""
        return self._shift_of(op, printed) == self.shift

    def _shift_of(self, op: Operation, printed: re.Match[str]) -> int | None:
        """By how much the printed numbers exceed the op's, if that is the same for all. Otherwise None."""
        operands = _OPERAND.findall(printed["operands"])
        if op.name != printed["name"] or len(operands) != len(op.operands) or not _has_value(op, printed["rest"]):
            return None
        theirs = sorted(int(number[:9]) for number in operands if number)  # a custom form may reorder the operands
        ours = sorted(number for value in op.operands if (number := self._number(value)) is not None)
        if op.results and printed["number"] and (own := self._number(op.results[0])) is not None:
            theirs, ours = [*theirs, int(printed["number"][:9])], [*ours, own]
        if len(theirs) != len(ours):
            return None
        shifts = {one - other for one, other in zip(theirs, ours, strict=True)} or {self.shift}
        return shifts.pop() if len(shifts) == 1 else None

    def _number(self, value: Value) -> int | None:
        first = self._numbers.get(value)
        return None if first is None else first - bisect_left(self._erased, first)


def _has_value(op: Operation, printed: str) -> bool:
    """False for a constant whose value is not the printed one."""
    value = "" if op.operands else op.attributes.get("value", "")
    number, _, type = value.partition(" : ")
    spelled = f"value = {number} : {type}" if type.isalnum() else f"value = {number}"  # other types may have aliases
    return not value or "__elided__" in printed or spelled in printed
