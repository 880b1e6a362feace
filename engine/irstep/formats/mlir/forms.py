"""Relates an op's custom form to its generic form: the order of its operands, and what it leaves out."""

import re
from collections.abc import Sequence

from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.mlir.text.aliases import aliases_of
from irstep.formats.mlir.text.assembly_formats import SUBSCRIPT, map_of_subscripts
from irstep.formats.mlir.text.attributes import attribute_key, attributes, canonical, is_understood
from irstep.formats.mlir.text.lexing import SLOT
from irstep.formats.mlir.text.op_summary import code_of
from irstep.formats.mlir.text.types import named
from irstep.ir import Operation, Value
from irstep.ir.forms import FormPairing, PrintedForms

_UNTRANSLATED = "it is in custom form on one side and generic on the other, and irstep cannot translate all of it"
_MAYBE_DEFAULT = "its generic form has attributes that look like defaults, which the custom form would leave out"
_NO_BLOB = "one side lacks the data of its resource"

_IN_OPERAND_ORDER = ("stablehlo.", "chlo.", "mhlo.", "arith.", "math.", "func.", "cf.", "vector.transfer_")
"""Ops whose custom form is read in the order of the operands, even where irstep cannot translate their attributes."""
_SWAPPED = named({"llvm": "insertvalue insertelement intr.vector.insert intr.vacopy", "emitc": "assign"})
"""Ops whose custom form has the first two operands the other way round."""
_SUBSCRIPTED = named({"affine": "load store vector_load vector_store"})
_NO_BODY = named({"linalg": "yield index softmax pack unpack"})
_MAP = re.compile(r"affine_map<\(([^()]*)\)(?:\[[^]]*\])? -> \((.*)\)>")
_MAP_INPUT = re.compile(r"\b([ds])(\d{1,6})\b")
_LIKE_DEFAULT = re.compile(r'false|0 : \w+|""|\[\]|array<\w+>|#[\w.]+<(?:\w+ )?(?:none|DEFAULT)>')
_LITERAL = re.compile(r'[-\d"@]|dense|array<|true$|false$')


class MlirForms(PrintedForms):
    def operand_indexes(self, op: Operation) -> Sequence[int] | None:
        count = len(op.operands)
        if count < 2 or not op.text or _is_generic(op) or op.name.startswith(_IN_OPERAND_ORDER):
            return range(count)
        if op.name in _SWAPPED:
            return [1, 0, *range(2, count)]
        if not is_understood(op):
            return None
        return _subscript_indexes(op) if op.name in _SUBSCRIPTED else range(count)

    def hides_ops(self, op: Operation) -> bool:
        is_structured = op.name.startswith("linalg.") and op.name not in _NO_BODY and "winograd" not in op.name
        return is_structured and not op.regions

    def align(self, old: Operation, new: Operation) -> FormPairing | None:
        if old.name != new.name or old.name == UNREADABLE or len(old.results) != len(new.results):
            return None
        if _is_generic(old) == _is_generic(new):
            return FormPairing(old.operands, new.operands, True, (), _NO_BLOB) if _lacks_one_blob(old, new) else None
        types = [(was.type, now.type) for was, now in zip(old.results, new.results, strict=True)]
        if not all(was is None or now is None or old.module.format.same_type(was, now) for was, now in types):
            return None
        custom, generic = (new, old) if _is_generic(old) else (old, new)
        operands = self._generic_operands_as_written(custom, generic)
        if not is_understood(custom):
            if _contradict(custom, generic):
                return None
            caveat = _UNTRANSLATED
        elif _say_the_same(custom, generic):
            caveat = _UNTRANSLATED * any((was is None) != (now is None) for was, now in types)
        elif _adds_only_defaults(custom, generic):
            caveat = _MAYBE_DEFAULT
        else:
            return None
        lists = {custom: custom.operands, generic: generic.operands if operands is None else operands}
        return FormPairing(lists[old], lists[new], operands is not None, self._implied(custom, generic), caveat)

    def _generic_operands_as_written(self, custom: Operation, generic: Operation) -> list[Value] | None:
        """The generic op's operands in the order that the custom form has them; None if that is unknown."""
        if custom.name in _SUBSCRIPTED and (subscripts := _subscripts(generic)):
            return subscripts[1]
        indexes = self.operand_indexes(custom)
        if indexes is None or len(indexes) != len(generic.operands):
            return generic.operands if indexes is not None and is_understood(custom) else None
        return [generic.operands[index] for index in indexes]

    def _implied(self, custom: Operation, generic: Operation) -> list[Operation]:
        if self.hides_ops(custom):
            return list(generic.walk())[1:]
        if is_understood(custom):
            return []
        printed, whole = ([region for region in op.regions if region.blocks] for op in (custom, generic))
        ends = [(ours.blocks[0].last, theirs.blocks[0].last) for ours, theirs in zip(printed, whole, strict=False)]
        return [
            end
            for shown, end in ends
            if end and not (end.operands or end.results or end.regions) and (shown is None or shown.name != end.name)
        ]


FORMS = MlirForms()


def _is_generic(op: Operation) -> bool:
    return '"' in op.text and code_of(op)[0].generic


def _say_the_same(custom: Operation, generic: Operation) -> bool:
    if custom.name in _SUBSCRIPTED and (subscripts := _subscripts(generic)):
        ours, theirs = attributes(custom), attributes(generic) | {"map": subscripts[0]}
        return ours.keys() == theirs.keys() and all(canonical(ours[name]) == canonical(theirs[name]) for name in ours)
    return attribute_key(custom) == attribute_key(generic)


def _adds_only_defaults(custom: Operation, generic: Operation) -> bool:
    """Whether the generic op has the custom op's attributes, and otherwise only empty ones, as defaults are."""
    ours, theirs = attributes(custom), attributes(generic)
    return ours.keys() < theirs.keys() and all(
        canonical(ours[name]) == canonical(value) if name in ours else _LIKE_DEFAULT.fullmatch(value)
        for name, value in theirs.items()
    )


def _contradict(custom: Operation, generic: Operation) -> bool:
    """Whether an entry of the custom op's dictionary is a plain value, and the generic op has another."""
    ours, theirs, code = attributes(custom), attributes(generic), code_of(custom)[1]
    return any(
        _LITERAL.match(value) and _LITERAL.match(theirs[name]) and canonical(value) != canonical(theirs[name])
        for name, value in ours.items()
        if name in theirs and re.search(rf"\{{(?:[^{{}}]*, )?{re.escape(name)} =", code)
    )


def _lacks_one_blob(old: Operation, new: Operation) -> bool:
    """Whether the two name the same resources, and only one of the files has their data."""
    code = code_of(old)[1] if "dense_resource" in old.text else ""
    if not code or code != code_of(new)[1]:
        return False
    return aliases_of(old).resources.has_all(code) != aliases_of(new).resources.has_all(code)


def _subscript_indexes(op: Operation) -> list[int]:
    """The true index of each operand of an affine access.

    MLIR makes one operand of each value in the subscripts: first the dimensions, then the symbols.
    """
    inputs = SUBSCRIPT.findall(code_of(op)[1].partition("[")[2])
    fixed = len(op.operands) - len(inputs)
    keys = [(written != SLOT, value) for written, value in zip(inputs, op.operands[fixed:], strict=True)]
    order = sorted(dict.fromkeys(keys), key=lambda key: key[0])
    return [*range(fixed), *(fixed + order.index(key) for key in keys)]


def _subscripts(generic: Operation) -> tuple[str, list[Value]] | None:
    """The map and the operands of a generic load or store, with an input for each mention, as in custom form."""
    map = _MAP.fullmatch(attributes(generic).get("map", ""))
    if map is None:
        return None
    fixed, dimensions = 1 + generic.name.endswith("store"), map[1].count("d")
    indexes = [fixed + int(number) + dimensions * (kind == "s") for kind, number in _MAP_INPUT.findall(map[2])]
    if any(index >= len(generic.operands) for index in indexes):
        return None
    written = _MAP_INPUT.sub(lambda found: SLOT if found[1] == "d" else f"symbol({SLOT})", map[2])
    return map_of_subscripts(written), [*generic.operands[:fixed], *(generic.operands[index] for index in indexes)]
