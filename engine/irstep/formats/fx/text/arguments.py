"""A node's arguments as named attributes, and back.

An argument that is just another node is an operand. Every other one is an attribute, which has the name of its
parameter if the operator is known, and else `arg0`, `arg1` and so on. In an attribute, `%` marks the next operand.
"""

from collections.abc import Mapping
from itertools import count

from irstep.formats.fx.schemas import parameters_of
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.calls import HOLE, SKIPPED_STRING, Call
from irstep.formats.scanning import Regex
from irstep.ir import Operation

OPERAND = "%"
TARGET = "target"
"""The attribute that names the member of a `get_attr` or `call_module`."""

_OPERAND = Regex(rf"({SKIPPED_STRING})|(?<![^\s(\[])%(?![^,)\]}}])")


def _name(parameters: tuple[str, ...], place: int) -> str:
    return parameters[place] if place < len(parameters) else f"arg{place}"


def named_arguments(call: Call) -> dict[str, str]:
    """Every argument's template, by the name of its parameter."""
    parameters = parameters_of(call.operator)
    return {_name(parameters, place): text for place, text in enumerate(call.args)} | dict(call.kwargs)


def attributes_of(call: Call) -> dict[str, str]:
    keywords = dict(call.kwargs)
    named = named_arguments(call).items()
    found = {name: text.replace(HOLE, OPERAND) for name, text in named if text != HOLE or name in keywords}
    return {TARGET: call.member} | found if call.member else found


def call_from(op: Operation, attributes: Mapping[str, str]) -> Call:
    """The call that a new op makes. Its operands take the positions that its attributes leave free."""
    left = {name: _OPERAND.sub(lambda found: found[1] or HOLE, text) for name, text in attributes.items()}
    member = ""
    if op.name in (calls.GET_ATTR, calls.CALL_MODULE) and not (member := left.pop(TARGET, "").strip("'\"")):
        raise ValueError(f"{op.name} needs the attribute {TARGET!r}")
    free = len(op.operands) - sum(text.count(HOLE) for text in left.values())
    if free < 0:
        raise ValueError(f"the attributes of {op.name} have more `{OPERAND}` than it has operands")
    if op.name == calls.OUTPUT:
        return Call(op.name, (calls.as_tuple([HOLE] * len(op.operands)) if free or not left else left["arg0"],))
    parameters, args = parameters_of(op.name), []
    for place in count():
        name = next((name for name in (_name(parameters, place), f"arg{place}") if name in left), None)
        if name is None and not free:
            break
        free -= name is None
        args.append(HOLE if name is None else left.pop(name))
    return Call(op.name, tuple(args), tuple(left.items()), member)
