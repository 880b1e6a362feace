"""The labels of MLIR's branches, layouts, parameters and dispatches."""

import re
from functools import lru_cache

from irstep.formats.mlir.text.aliases import Aliases, aliases_of
from irstep.formats.mlir.text.layouts import layout_in
from irstep.formats.mlir.text.lexing import STRING, unquote
from irstep.formats.mlir.text.op_summary import code_of, named_symbols, symbol_of
from irstep.formats.mlir.text.short_lines import short_line
from irstep.formats.operator_names import TensorLabels
from irstep.formats.scanning import Regex
from irstep.formats.user_names import dotted_path
from irstep.ir import Kind, Operation, Value
from irstep.ir.labels import LOOP, NO_LAYOUT, TRUE_FALSE, BranchLabels, Layout, numbered_cases

_CONDITIONAL_BRANCHES = frozenset({"cond_br", "BranchConditional", "brcond"})
_IFS = frozenset(
    {"scf.if", "affine.if", "stablehlo.if", "mhlo.if", "emitc.if", "fir.if", "cir.if", "tosa.cond_if", "tf.IfRegion"}
    | {"torch.prim.If", "sv.if"}
)
_WHILES = frozenset({"scf.while", "stablehlo.while", "mhlo.while", "tosa.while_loop", "tf.WhileRegion"})
_COUNTED_LOOPS = (".for", ".forall", ".parallel", ".do_loop")
_SWITCHES = {"cf.switch": "case_values", "llvm.switch": "case_values", "spirv.Switch": "literals"}
"""The attribute with the case values of each op whose first successor is the default."""
_CASE_OF_BLOCK = Regex(r"[\[,\n]\s*(-?\d\w*|true|false)\s*:\s*\^")
_CASE_OF_REGION = Regex(r"\b(case\s+-?\w+|default)\s*\{")
_VALUES = Regex(r"(?:dense<|array<\w+:?)([-\w\s,\[\]]*)>")
_LAYOUT_OPS = (".convert_layout", ".local_alloc", ".local_load", ".set_encoding", ".unset_encoding", ".to_layout")
_SOURCE_TYPE = Regex(r" : \(?((?:tensor|memref|!\w+\.memdesc)<.*>)\)? -> ")
_FUSED = (".dispatch", ".dispatch.region", ".dispatch.workgroups", "hlo.fusion")
_NO_BRANCHES = BranchLabels()
_IMPERATIVE = (
    "scf.",
    "cf.",
    "affine.",
    "memref.",
    "llvm.",
    "gpu.",
    "spirv.",
    "emitc.",
    "tt.",
    "ttg.",
    "vm.",
    "flow.dispatch.",
    "stream.cmd.",
    "hal.command_buffer.",
)
_TYPE_FAMILIES = {"tensor": "tensors", "!torch.vtensor": "tensors", "memref": "buffers", "vector": "vectors"}
_ARGUMENT = Regex(r"[(,]\s*%[\w$.-]+\s*:")
_ARGUMENT_NAME = Regex(
    r"(?:\b(?:jax\.arg_info|onnx\.name|ml_program\.identifier|tf_saved_model\.index_path) = \[?|\bloc\()"
    rf"(?:(?P<name>{STRING})(?!\s*:)|(?P<alias>#[\w$.-]+))"
)


class MlirLabels(TensorLabels):
    def branches(self, op: Operation) -> BranchLabels:
        if op.successors:
            return BranchLabels(successors=_successor_labels(op))
        return BranchLabels(regions=_region_labels(op)) if op.regions else _NO_BRANCHES

    def layout(self, op: Operation, type: str) -> Layout:
        return layout_in(aliases_of(op).expand(type)) if "," in type else NO_LAYOUT

    def changes_layout(self, op: Operation) -> bool:
        return op.name.endswith(_LAYOUT_OPS)

    def source_type(self, op: Operation) -> str:
        written = _SOURCE_TYPE.search(code_of(op)[1])
        return written[1] if written else super().source_type(op)

    def type_family(self, type: str) -> str:
        return _TYPE_FAMILIES.get(type.partition("<")[0], "")

    def parameter_name(self, value: Value) -> str:
        function = value.maker if value.kind is Kind.ARGUMENT else None
        if function is None or not (function.regions and function.meaning.function):
            return ""
        if value.owner not in function.regions[0].blocks[:1]:
            return ""
        names = _argument_names(aliases_of(function), function.regions[0].blocks[0].text or function.text)
        name = names[value.index] if value.index < len(names) else ""
        return "" if name == value.label[1:] else name

    def body(self, op: Operation) -> Operation | None:
        if not op.name.endswith(_FUSED) and op.name != "linalg.generic":
            return super().body(op) if op.links else None
        return op if op.regions else _dispatched_function(op)

    def is_imperative(self, op: Operation) -> bool:
        return bool(op.successors) or op.name.startswith(_IMPERATIVE) or any(map(_is_memory, op.operands[:4]))

    def loop_variable(self, op: Operation) -> Value | None:
        return next(iter(op.blocks[0].arguments), None) if op.name.endswith(_COUNTED_LOOPS) and op.blocks else None

    def line(self, op: Operation) -> str:
        return super().line(op) if op.regions and op.meaning.function else short_line(op)


def _is_memory(value: Value) -> bool:
    return (value.type or "").startswith(("memref<", "!llvm.ptr", "!fir.ref"))


def _dispatched_function(op: Operation) -> Operation | None:
    """The function that `@executable::@export` names. It is inside the executable, beside the export."""
    names, function = named_symbols(op)[1], op.function
    if len(names) < 2 or function.block is None:
        return None
    executable = next((other for other in function.block if other.regions and symbol_of(other) == names[0]), None)
    inside = executable.walk() if executable else ()
    return next((inner for inner in inside if inner.blocks and inner.label == names[-1]), None)


@lru_cache(maxsize=16)
def _argument_names(aliases: Aliases, header: str) -> list[str]:
    """The user's name for each argument in a function's header, from its attributes or its location."""
    names = []
    for argument in _ARGUMENT.split(header)[1:]:
        found = _ARGUMENT_NAME.search(argument)
        if found and found["alias"]:
            found = _ARGUMENT_NAME.match(aliases.value(found["alias"]))
        names.append(dotted_path(unquote(found["name"])) if found and found["name"] else "")
    return names


def _successor_labels(op: Operation) -> tuple[str, ...]:
    if op.name in _SWITCHES:
        count = len(op.successors) - 1
        cases = _CASE_OF_BLOCK.findall(code_of(op)[1]) or _values(op, _SWITCHES[op.name])
        return ("default", *(f"case {case}" for case in cases if len(cases) == count))
    if op.name == "llvm.invoke":
        return "normal", "unwind"
    return TRUE_FALSE if op.name.rpartition(".")[2] in _CONDITIONAL_BRANCHES and len(op.successors) == 2 else ()


def _region_labels(op: Operation) -> tuple[str, ...]:
    if op.name in ("scf.index_switch", "emitc.switch"):
        syntax, code = code_of(op)
        if syntax.generic:  # it has the default region first, and the custom form has it last
            labels = ["default", *(f"case {case}" for case in _values(op, "cases"))]
        else:
            labels = [" ".join(label.split()) for label in _CASE_OF_REGION.findall(code)]
        return tuple(labels) if len(labels) == len(op.regions) else ()
    if op.name in ("stablehlo.case", "mhlo.case"):
        return tuple(numbered_cases(len(op.regions)))
    return TRUE_FALSE if op.name in _IFS else LOOP if op.name in _WHILES else ()


def _values(op: Operation, attribute: str) -> list[str]:
    """The integers of a dense or array attribute; none if it is written in hexadecimal."""
    found = _VALUES.match(op.attributes.get(attribute, ""))
    return re.findall(r"-?\w+", found[1]) if found else []


LABELS = MlirLabels()
