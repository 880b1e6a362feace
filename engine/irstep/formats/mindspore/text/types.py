"""Types, which the text writes as `<Tensor[Float32], (2, 3)>`: the kind, the shape, then notes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from irstep.formats.mindspore.text.syntax import split_list
from irstep.formats.scanning import Regex
from irstep.ir import Kind, Value
from irstep.textutil import counted

_MEMORY, _IO = "<UMonad, NoShape>", "<IOMonad, NoShape>"
MONADS = {"UMonad[U]": _MEMORY, "U": _MEMORY, "IOMonad[IO]": _IO, "IO": _IO}
"""The type of each spelling of an initial state."""

ADDRESS = Regex(r"0x[0-9a-f]{6,}|(?<=::)\d{9,}")

_LONGEST_UNTYPED_CHAIN = 1_000
_BOOKKEEPING = Regex(r", (?:sequence_nodes|elements_use_flags)=.*", re.DOTALL)
_OLD_SHAPE = Regex(r"x\[const vector\]\[([^\]]*)\]")
_TENSOR = Regex(r"(?:Ref\[)?Tensor[\[(](\w+)[\])]\]?")
_REF = Regex(r"Ref\[(Tensor[\[(]\w+[\])])\]")
_REPEAT = Regex(r"\*(\d{1,9})$")
_SCALAR = Regex(r"(B?F)loat(?=\d)|(I)nt(?=\d)|(U)Int(?=\d)|(C)omplex(?=\d)")
_SHORT = {
    "UMonad": "U",
    "IOMonad": "IO",
    "Func": "graph",
    "Object:EnvType": "env",
    "Object:SymbolicKey": "key",
    "String": "string",
    "None": "None",
}


def monad_of(value: Value) -> str | None:
    """`U` for a memory state, `IO` for an input and output state."""
    type = value.type or _type_of_state(value)
    return ("U" if type[1] == "U" else "IO") if type.startswith(("<UMonad", "<IOMonad")) else None


def _type_of_state(value: Value) -> str:
    """The type of the state that an untyped chain of UpdateStates starts from; empty if that is not known."""
    for _ in range(_LONGEST_UNTYPED_CHAIN):
        op = None if value.type else value.op
        if op is None or op.name != "UpdateState" or not op.operands:
            break
        value = op.operands[0]
    return value.type or (MONADS.get(value.name, "") if value.kind is Kind.LITERAL else "")


@lru_cache(maxsize=4096)
def stable(type: str) -> str:
    """The type without the addresses and counters that change from dump to dump."""
    return ADDRESS.sub("", _BOOKKEEPING.sub(">", type))


@lru_cache(maxsize=4096)
def kind_and_shape(type: str) -> tuple[str, str]:
    inside = _OLD_SHAPE.sub(r", (\1)", stable(type).removeprefix("<").removesuffix(">"))
    kind, shape, *_ = [*split_list(inside), "NoShape", "NoShape"]
    return kind, shape


def interchangeable(old: str, new: str) -> bool:
    """Whether one type may replace the other: a variable its value, and an unknown shape any other."""
    (old_kind, old_shape), (new_kind, new_shape) = kind_and_shape(old), kind_and_shape(new)
    if "null" in (old_kind, new_kind) or "unknown" in (old_kind, new_kind):
        return True
    same_shape = old_shape == new_shape or "-" in old_shape or "-" in new_shape
    return same_shape and item_runs(_REF.sub(r"\1", old_kind)) == item_runs(_REF.sub(r"\1", new_kind))


@lru_cache(maxsize=4096)
def short(type: str) -> str:
    kind, shape = kind_and_shape(type)
    if tensor := _TENSOR.fullmatch(kind):
        sizes = shape.strip("()").replace(" ", "").replace("-1", "?").replace("-2", "*").replace("NoShape", "*")
        return f"{'ref ' * kind.startswith('Ref')}{_scalar(tensor[1])}[{sizes}]"
    if kind.startswith(("Tuple[", "List[")):
        count = sum(count for _, count in item_runs(kind))
        return counted(count, "item")
    return _SHORT.get(kind) or _scalar(kind.partition("[")[0])


def tuple_of(items: Sequence[Value]) -> str | None:
    """The type of a MakeTuple, as the compiler spells it."""
    parts = [kind_and_shape(item.type) for item in items if item.type]
    if len(parts) < len(items):
        return None
    runs = [(kind, len(list(run))) for kind, run in groupby(kind for kind, _ in parts)]
    kinds = ",".join(kind if count == 1 else f"{kind}*{count}" for kind, count in runs)
    return f"<Tuple[{kinds}], TupleShape({', '.join(shape for _, shape in parts)})>"


def item_runs(kind: str) -> list[tuple[str, int]]:
    """A sequence's runs of equal kinds, with their lengths. Any other kind is one run."""
    if not kind.startswith(("Tuple[", "List[")):
        return [(kind, 1)]
    runs: list[tuple[str, int]] = []
    for item in filter(None, split_list(kind.partition("[")[2][:-1].replace(",", ", "))):
        repeat = _REPEAT.search(item)
        name, count = (item[: repeat.start()], int(repeat[1])) if repeat else (item, 1)
        runs.append((name, count + (runs.pop()[1] if runs and runs[-1][0] == name else 0)))
    return runs


def _scalar(name: str) -> str:
    return _SCALAR.sub(lambda found: "".join(filter(None, found.groups())), name).lower()
