"""What PyTorch's operator schemas say, from the table that scripts/torch_operators.py writes."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from irstep.formats.fx.text.calls import METHOD

FUNCTIONAL = "torch.nn.functional."
_OPS = "torch.ops."
_WRAPPERS = (
    METHOD,
    FUNCTIONAL,
    "torch.functional.",
    *(f"torch._C.{module}." for module in ("_nn", "_linalg", "_fft", "_special")),
    "torch.",
)

ELEMENTWISE = "e"
REDUCTION = "r"
RANDOM = "?"
VIEW = "v"
COMPOSITE = "c"
"""The operator is made of others, so its result may be a view though its schema does not say so."""
NO_RESULT = "0"


class Schema(NamedTuple):
    """What an operator's schema says of its parameters and effects."""

    traits: frozenset[str]
    parameters: tuple[str, ...]
    """The positional ones. For a function with several overloads, as far as those agree."""
    written: frozenset[int]
    """The places of the parameters that it overwrites."""


@cache
def _table() -> dict[str, dict[str, str]]:
    """For each `namespace.name`, the rest of the line of each overload."""
    table: dict[str, dict[str, str]] = {}
    for line in Path(__file__).with_name("operators.txt").read_text(encoding="utf-8").splitlines()[1:]:
        name, _, rest = line.partition(" ")
        packet, _, overload = name.rpartition(".")
        table.setdefault(packet, {})[overload] = rest
    return table


@lru_cache(maxsize=4096)
def base_name(operator: str) -> str:
    """`add` for `torch.ops.aten.add.Tensor`, `torch.add`, the method and `operator.add`; else empty."""
    if operator.startswith((f"{_OPS}aten.", f"{_OPS}prims.")):
        return operator.split(".")[3]
    prefix = next((prefix for prefix in (*_WRAPPERS, "operator.") if operator.startswith(prefix)), None)
    name = operator.removeprefix(prefix) if prefix else ""
    return "" if "." in name else name


@lru_cache(maxsize=4096)
def schema_of(operator: str) -> Schema | None:
    """The schema of an overload; for a Python function or method, all that any overload of its name may do."""
    if operator.startswith(_OPS):
        namespace, name, overload = [*operator.removeprefix(_OPS).split(".", 2), "", ""][:3]
    else:
        namespace, name, overload = "aten", base_name(operator) if operator.startswith(_WRAPPERS) else "", ""
    overloads = _table().get(f"{namespace}.{name}", {})
    lines = [line.split() for key, line in overloads.items() if overload in ("", key)]
    if not lines:
        return None
    parameters: list[str] = []
    for place in range(1, max(map(len, lines))):
        names = {line[place].rstrip("!") for line in lines if line[place:]}
        if len(names) > 1:
            break
        parameters += names
    written = (place for line in lines for place, name in enumerate(line[1:]) if name.endswith("!"))
    return Schema(frozenset("".join(line[0] for line in lines)), tuple(parameters), frozenset(written))


def parameters_of(operator: str) -> tuple[str, ...]:
    """The names of the operator's positional parameters, if they are known."""
    schema = schema_of(operator) if operator.startswith(_OPS) else None
    return schema.parameters if schema else ()
