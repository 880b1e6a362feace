"""Cuts in MLIR. A `func.func` changes its signature only once nothing calls it."""

import re
from collections.abc import Sequence
from itertools import count

from irstep.analysis.reduce.editor import OP_CUTS, UNWRAP, Cut, Editor, Target, body_of, without
from irstep.errors import IrstepError
from irstep.formats.mlir.compose import location_suffix, type_of
from irstep.formats.mlir.lexing import indent_of, quote, spell_symbol
from irstep.formats.mlir.name_slots import dissect
from irstep.formats.mlir.printer import generic_text
from irstep.formats.mlir.types import function_type
from irstep.ir import Kind, Module, Operation, Value

_RETURN = "func.return"
_OWN_SYMBOL = re.compile(r'sym_name = "([^"]+)"|@([\w$.-]+)')
_ALIAS = re.compile(r"^([#!][\w$.-]+) = .*\n", re.MULTILINE)
_ALIAS_USE = re.compile(r"[#!][\w$.-]+")


class MlirEditor(Editor):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        taken = {node.name for node in module.nodes if isinstance(node, Value)}
        self._names = (name for number in count() if (name := f"%arg{number}") not in taken)
        self._resigned: set[Operation] = set()

    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        function = user.function
        # An unknown op may isolate its regions from the function's arguments.
        around = next(outer for outer in user.ancestors() if outer is function or not outer.meaning.known)
        if around is not function or not _is_free(function):
            return None
        try:
            type = type_of(like)
        except IrstepError:
            return None
        self._resigned.add(function)
        return body_of(function).add_argument(Value(self.module, next(self._names), type, Kind.ARGUMENT))

    def may_remove(self, op: Operation) -> bool:
        if op.parent is self.module.root and op.regions:
            return False
        if not op.results and op.function is self.module.root and (own := _OWN_SYMBOL.search(op.text)):
            name = f"@{own[1] or own[2]}"  # a global or a mesh, which its users name without a link
            return not any(name in other.text for other in self.module.ops() if other is not op)
        return super().may_remove(op)

    def returned(self) -> list[Target]:
        ends = (_returns(function) for function in self.module.functions() if _is_free(function))
        return [(end[0].id, place) for end in ends if end for place in range(len(end[0].operands))]

    def shorten_returns(self, targets: Sequence[Target]) -> None:
        for first, dropped in self.places_by_op(targets):
            for end in _returns(first.function):
                self.rewriter.set_list(end, "operands", without(end.operands, dropped))
                names, types = [value.name for value in end.operands], list(map(type_of, end.operands))
                custom = f"return {', '.join(names)} : {', '.join(types)}" if names else "return"
                words = generic_text(end, "", types) if _is_generic(end) else custom
                end.text = f"{indent_of(end.text)}{words}{location_suffix(end)}\n"
            self._resigned.add(first.function)

    def with_unused_arguments(self) -> list[Target]:
        free = filter(_is_free, self.module.functions())
        return [
            (function.id, 0) for function in free if not all(value.use_set for value in body_of(function).arguments)
        ]

    def drop_arguments(self, targets: Sequence[Target]) -> None:
        self._resigned.update(self.ops_of(targets))

    def finish(self) -> str:
        for function in self._resigned:
            if function.alive:
                self._write_signature(function)
        return _without_unused_aliases(super().finish())

    def _write_signature(self, function: Operation) -> None:
        """Without the attributes, which may describe arguments that are gone."""
        body, indent = body_of(function), indent_of(function.text)
        self.rewriter.set_list(body, "arguments", [value for value in body.arguments if value.use_set])
        arguments = ", ".join(f"{value.name}: {value.type}" for value in body.arguments)
        types = [type_of(value) for end in _returns(function)[:1] for value in end.operands]
        if _is_generic(function):
            type = function_type([value.type for value in body.arguments], types)
            head = f'"func.func"() <{{function_type = {type}, sym_name = {quote(function.label[1:])}}}> ('
            body.text, tail = f"{indent}{body.name or '^entry'}({arguments}):\n" if arguments else "", ") : () -> ()"
            body.name = body.name or "^entry"
        else:
            results = function_type([], types).removeprefix("()") if types else ""
            head, body.text, tail = f"func.func {spell_symbol(function.label)}({arguments}){results} ", "", ""
        function.text, function.regions[0].text = f"{indent}{head}{{\n", f"{indent}}}{tail}\n"

    cuts = (*OP_CUTS, Cut(returned, shorten_returns), Cut(with_unused_arguments, drop_arguments), UNWRAP)


def _is_free(function: Operation) -> bool:
    return function.name == "func.func" and bool(function.blocks) and not function.is_used


def _is_generic(op: Operation) -> bool:
    return dissect(op.text)[1].generic


def _returns(function: Operation) -> list[Operation]:
    return [block.last for block in function.blocks if block.last and block.last.name == _RETURN]


def _without_unused_aliases(text: str) -> str:
    definitions: dict[str, str] = {}
    for line in _ALIAS.finditer(text):
        definitions[line[1]] = definitions.get(line[1], "") + line[0].removeprefix(line[1])
    queue = list(set(_ALIAS_USE.findall(_ALIAS.sub("", text))))
    used = set(queue)
    for name in queue:
        more = set(_ALIAS_USE.findall(definitions.get(name, ""))) - used
        used |= more
        queue += more
    return _ALIAS.sub(lambda line: line[0] if line[1] in used else "", text)
