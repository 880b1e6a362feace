"""Shrinks MLIR. A `func.func` changes its signature only once nothing calls it."""

import re
from collections.abc import Sequence
from itertools import count

from irstep.analysis.reduce.reducer import REMOVE_OPS, UNWRAP, Reducer, Strategy, Target, body_of, without
from irstep.errors import IrstepError
from irstep.formats.mlir.editing.compose import type_of
from irstep.formats.mlir.editing.signatures import can_change_signature, returns_of, set_returned, write_signature
from irstep.ir import Kind, Module, Operation, Value

_OWN_SYMBOL = re.compile(r'sym_name = "([^"]+)"|@([\w$.-]+)')
_ALIAS = re.compile(r"^([#!][\w$.-]+) = .*\n", re.MULTILINE)
_ALIAS_USE = re.compile(r"[#!][\w$.-]+")


class MlirReducer(Reducer):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        taken = {node.name for node in module.nodes if isinstance(node, Value)}
        self._names = (name for number in count() if (name := f"%arg{number}") not in taken)
        self._changed_signatures: set[Operation] = set()

    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        function = user.function
        # An unknown op may isolate its regions from the function's arguments.
        around = next(outer for outer in user.ancestors() if outer is function or not outer.meaning.known)
        if around is not function or not can_change_signature(function):
            return None
        try:
            type = type_of(like)
        except IrstepError:
            return None
        self._changed_signatures.add(function)
        return body_of(function).add_argument(Value(self.module, next(self._names), type, Kind.ARGUMENT))

    def may_remove(self, op: Operation) -> bool:
        if op.parent is self.module.root and op.regions:
            return False
        if not op.results and op.function is self.module.root and (own := _OWN_SYMBOL.search(op.text)):
            name = f"@{own[1] or own[2]}"  # a global or a mesh, which its users name without a link
            return not any(name in other.text for other in self.module.ops() if other is not op)
        return super().may_remove(op)

    def returned(self) -> list[Target]:
        ends = (returns_of(function) for function in self.module.functions() if can_change_signature(function))
        return [(end[0].id, place) for end in ends if end for place in range(len(end[0].operands))]

    def shorten_returns(self, targets: Sequence[Target]) -> None:
        for first, dropped in self.places_by_op(targets):
            for end in returns_of(first.function):
                set_returned(self.rewriter, end, without(end.operands, dropped))
            self._changed_signatures.add(first.function)

    def with_unused_arguments(self) -> list[Target]:
        free = filter(can_change_signature, self.module.functions())
        return [
            (function.id, 0) for function in free if not all(value.use_set for value in body_of(function).arguments)
        ]

    def drop_arguments(self, targets: Sequence[Target]) -> None:
        self._changed_signatures.update(self.ops_of(targets))

    def finish(self) -> str:
        for function in self._changed_signatures:
            if function.alive:
                body = body_of(function)
                self.rewriter.set_list(body, "arguments", [value for value in body.arguments if value.use_set])
                write_signature(self.rewriter, function)
        return _without_unused_aliases(super().finish())

    strategies = (
        *REMOVE_OPS,
        Strategy(returned, shorten_returns),
        Strategy(with_unused_arguments, drop_arguments),
        UNWRAP,
    )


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
