"""Shrinks a PIR program, whose inputs are `pd_op.data` ops."""

import re

from irstep.analysis.reduce.reducer import REMOVE_OPS, UNWRAP, Reducer, body_of
from irstep.formats.pir.syntax import DTYPES
from irstep.ir import Operation, Value

_TENSOR = re.compile(r"(?:builtin\.)?tensor<((?:-?\d+x)*)(\w+)>")


class PirReducer(Reducer):
    strategies = (*REMOVE_OPS, UNWRAP)

    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        tensor = _TENSOR.fullmatch(like.type or "")
        if tensor is None or tensor[2] not in DTYPES or (like.op is user and not user.operands and not user.regions):
            return None
        attributes = {
            "dtype": DTYPES[tensor[2]],
            "name": f'"cut_{self.rewriter.fresh_number()}"',
            "place": "Place(undefined:0)",
            "shape": f"[{tensor[1][:-1].replace('x', ',')}]",
            "stop_gradient": "[true]",
        }
        first = body_of(user.function).first
        return self.rewriter.create("pd_op.data", types=[like.type], attributes=attributes, at=first).result

    def finish(self) -> str:
        for op in [op for op in self.module.ops() if op.meaning.parameter and not op.is_used]:
            self.rewriter.erase(op)
        return super().finish()
