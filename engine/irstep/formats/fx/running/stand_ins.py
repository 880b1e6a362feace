"""Calls whose code irstep does not have: a submodule, or an operator of the user's own.

Such a call gets made-up results, the same in every IR, and its operands are compared like results. That checks the
rewrites around it, for as long as none changes the call itself.
"""

import re
from typing import Any

from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.ir import Kind, Operation, Value
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import parse_array_type

_OWN_OPERATOR = re.compile(r"torch\.ops\.(?!(?:aten|prims|inductor|mkl|mkldnn|onednn|quantized\w*|higher_order)\.)")
_ITEM = "operator.getitem"


def needs_stand_in(op: Operation) -> bool:
    return not op.links and (op.name == calls.CALL_MODULE or _OWN_OPERATOR.match(op.name) is not None)


def callee(op: Operation) -> str:
    return f"the module {syntax.call_of(op).member}" if op.name == calls.CALL_MODULE else op.name


def calls_in(entry: Operation) -> dict[str, object]:
    """What each such call says apart from its operands, by its node's name and in the order of the names."""
    ops = sorted(filter(needs_stand_in, entry.blocks[0]), key=lambda op: op.label)
    return {
        op.label: (syntax.call_of(op), [value.kind is Kind.LITERAL and value.name for value in op.operands])
        for op in ops
    }


def results_of(op: Operation) -> Any:
    """The type of the call's result, or those of its tuple's items by their indexes."""
    if op.result.type:
        return _described(op.result, op)
    items = {}
    for user in op.result.users:
        index = syntax.call_of(user).args[-1] if user.name == _ITEM else ""
        if not index.isdecimal():
            raise _untyped(op)
        items[index] = _described(user.result, op) if user.is_used or user.result.type else None
    return {"items": items}


def _described(value: Value, call: Operation) -> dict[str, Any]:
    tensor = tensor_type(value.type)
    sizes = calls.split_items(tensor.sizes) if tensor else []
    type = tensor and parse_array_type("bool" if tensor.element == "b8" else tensor.element)
    if not type or not all(size.isdecimal() for size in sizes):
        raise _untyped(call)
    return {"element": type.element, "shape": list(map(int, sizes))}


def _untyped(op: Operation) -> NotRunnableError:
    return NotRunnableError(f"{op.label} calls {callee(op)}, and the text has neither its code nor its result's sizes")
