"""Finds the op that one of MLIR's error messages is about."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from irstep.errors import InputError
from irstep.formats.mlir.reports.debug_log.numbering import GenericNumbering
from irstep.formats.mlir.reports.debug_log.syntax import GENERIC_OP
from irstep.ir import Operation
from irstep.ir.diagnostics import Diagnostics

_LATER_ERROR = re.compile(r"\n\S.*\berror: ")
_CURRENT_OP = re.compile(r"see current operation:\s*(.*)")
_OPERATOR = re.compile(r"'([\w$-]+\.[\w.$-]+)' op\b|operation '([\w.$-]+)'")


class MlirDiagnostics(Diagnostics):
    locations_switch = "--mlir-print-debuginfo"

    def ops_named_in(self, message: str, ops: Sequence[Operation]) -> list[Operation]:
        """The ops with the message's operator. Each further clue narrows them, unless it would leave none.

        A pass may change an op before it complains of it, so a clue need not fit any op of a dump.
        """
        message = _LATER_ERROR.split(message)[0]
        note, named = _CURRENT_OP.search(message), _OPERATOR.search(message.partition("\n")[0])
        printed = GENERIC_OP.match(note[1]) if note else None
        operator = printed["name"] if printed else named and (named[1] or named[2])
        if not operator:
            return super().ops_named_in(message, ops)
        found = [op for op in ops if op.name == operator]
        found = super().ops_named_in(message, found) or found
        for fits in _clues(printed, found[0]) if printed and found[1:] else ():
            found = list(filter(fits, found)) or found
        return found


def _clues(printed: re.Match[str], example: Operation) -> list[Callable[[Operation], bool]]:
    """Tests of an op against the first line of its generic form: types, attributes, and the numbers of values."""
    format, numbering = example.module.format, cache(GenericNumbering)
    try:
        read = [op for op in format.read(printed[0]).ops() if op.name == example.name]
    except InputError:
        read = []

    def has_its_types(op: Operation) -> bool:
        return bool(op.regions) or all((value.type or "") in printed["rest"] for value in (*op.operands, *op.results))

    def has_its_attributes(op: Operation) -> bool:
        return any(format.signature(op) == format.signature(one) or format.forms.align(op, one) for one in read)

    def has_its_symbol(op: Operation) -> bool:
        return op.meaning.function and f'sym_name = "{op.label[1:]}"' in printed["rest"]

    return [has_its_symbol, has_its_types, has_its_attributes, lambda op: numbering(op.function).fits(op, printed)]


DIAGNOSTICS = MlirDiagnostics()
