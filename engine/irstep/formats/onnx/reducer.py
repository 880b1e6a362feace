"""Shrinks an ONNX model. Only the main graph gains and loses inputs and outputs."""

from collections.abc import Sequence

from irstep.analysis.reduce.entry import EntryReducer
from irstep.analysis.reduce.reducer import REMOVE_OPS, Strategy, Target, body_of
from irstep.formats.onnx import schema
from irstep.formats.onnx.payloads import INITIALIZER, is_node, message, pack
from irstep.formats.onnx.text.values import parse_type
from irstep.ir import Kind, Operation, Value


class OnnxReducer(EntryReducer):
    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        """A new input, which needs a rank. A constant, such as a shape, gets none: made-up numbers would not run."""
        if user.function is not self.entry or not _can_declare(like) or user.meaning.constant:
            return None
        name = f"input_{self.rewriter.fresh_number()}_{len(body_of(self.entry).arguments)}"
        while any(value.name == name for value in body_of(self.entry).arguments):
            name += "_"
        return body_of(self.entry).add_argument(Value(self.module, name, like.type, Kind.ARGUMENT))

    def replacement(self, op: Operation, value: Value, bypass: bool) -> Value | None:
        """The usual replacement or, for an elementwise op without types, its first computed operand."""
        if found := super().replacement(op, value, bypass):
            return found
        is_like_operand = bypass and op.meaning.fusible == "elementwise" and op.name not in _OTHER_RESULT_TYPE
        computed = (each for each in op.operands if each.owner and not (each.op and each.op.meaning.constant))
        return next((each for each in computed if not (each.type and value.type)), None) if is_like_operand else None

    def results(self) -> list[Target]:
        ops = [op for op in body_of(self.entry) if is_node(op) and op.results and _can_declare(op.results[0])]
        return [(op.id, 0) for op in dict.fromkeys([*ops[len(ops) // 2 :][:1], *ops[-4:]])]

    def return_only(self, targets: Sequence[Target]) -> None:
        end, value = body_of(self.entry).last, self.ops_of(targets)[0].results[0]
        assert end is not None and value.type
        self.rewriter.set_list(end, "operands", [value])
        declared = next((info for info in message(end.text).output if info.name == value.name), None)
        declared = declared or schema.new("ValueInfo", name=value.name, type=parse_type(value.type))
        end.text = pack(schema.new("Graph", output=[declared]))
        for op in reversed(list(body_of(self.entry))):
            if is_node(op) and not op.is_used:
                self.rewriter.erase(op)

    def finish(self) -> str:
        self.drop_unreached()
        body = body_of(self.entry)
        for op in [op for op in body if op.name == INITIALIZER and not op.is_used]:
            self.rewriter.erase(op)
        body.arguments = [value for value in body.arguments if value.use_set]
        return super().finish()

    strategies = (*REMOVE_OPS, Strategy(results, return_only, singly=True))


_OTHER_RESULT_TYPE = frozenset(
    ["Cast", "CastLike", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual", "Where"]
)


def _can_declare(value: Value) -> bool:
    return value.type is not None and not value.type.endswith("[]")
