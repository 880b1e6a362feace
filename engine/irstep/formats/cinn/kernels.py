"""Classifies the names that a kernel uses without defining, as far as its text allows."""

import re

from irstep.analysis.variables import VariableError
from irstep.formats.cinn.names import Resolution, resolve
from irstep.formats.cinn.printer import current
from irstep.formats.cinn.statements import CALL, FUNCTION, statement_in
from irstep.ir import Operation

_GPU_BUILT_INS = ("blockIdx.", "threadIdx.", "blockDim.", "gridDim.")
_LAUNCH = re.compile(r"\s*cinn_call_\w+_kernel\(([\w.]+)")


def possible_axes(resolution: Resolution) -> dict[str, Operation]:
    """The free names in the body of a `Reduce` that are not tensors and mean nothing outside, with their statements."""
    axes: dict[str, Operation] = {}
    for use, op in resolution.free_uses:
        if use.in_reduce and not use.is_tensor and not use.name.startswith(_GPU_BUILT_INS):
            operands = dict(zip(current(op)[1].names, op.operands, strict=False))
            if use.name not in operands or operands[use.name].owner is None:
                axes.setdefault(use.name, op)
    return axes


def bad_definitions(function: Operation) -> list[VariableError]:
    """The errors in a function's definitions.

    Those about GPU indices are left out, as these exist throughout a kernel.
    """
    return [error for error in resolve(function).errors if not error.variable.startswith(_GPU_BUILT_INS)]


def undefined_variables(function: Operation) -> list[VariableError]:
    """The first use of each undefined name that is not an argument, buffer, GPU index, kernel or reduce axis.

    A bare block has no list of arguments, so any of its names may be one.
    """
    if statement_in(function.text).operator != FUNCTION:
        return []
    resolution = resolve(function)
    launches = (_LAUNCH.match(current(op)[0]) for op in function.walk() if op.name == CALL)
    known = {*possible_axes(resolution), *(launch[1] for launch in launches if launch)}
    for argument in function.blocks[0].arguments:
        known |= {argument.name, argument.name.removeprefix("_")}
    first_uses = {use.name: op for use, op in reversed(resolution.free_uses)}
    missing = [name for name in resolution.undefined[function] if name not in known]
    buffers = _tensors(function) if missing else set()
    return [
        VariableError(first_uses[name].line, name, f"{name} is not defined in {function.label}", first_uses[name])
        for name in missing
        if name not in buffers and not name.startswith(_GPU_BUILT_INS)
    ]


def _tensors(function: Operation) -> set[str]:
    """The names that are indexed here or in an outlined loop. CINN does not print its temporary buffers."""
    names: set[str] = set()
    functions, seen = [function], {function}
    for op in (op for caller in functions for op in caller.walk()):
        names.update(use.name for use in current(op)[1].uses if use.is_tensor)
        for callee in (link.owner for link in op.links):
            if isinstance(callee, Operation) and callee not in seen:
                seen.add(callee)
                functions.append(callee)
    return names
