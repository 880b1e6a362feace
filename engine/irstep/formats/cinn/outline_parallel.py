"""Moves each parallel loop of a CINN kernel into a function of what it captures, as CINN's x86 back end does."""

from collections.abc import Iterator

from irstep.analysis.variables import captures
from irstep.formats.cinn.kernels import possible_axes
from irstep.formats.cinn.names import resolve
from irstep.formats.cinn.printer import INDENT, current
from irstep.formats.cinn.statements import CALL, FUNCTION, is_parallel
from irstep.ir import Block, Kind, Operation, Rewriter, Value
from irstep.ir.printer import indentation, reindent
from irstep.ir.snippets import is_incomplete
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.rewrite.drivers import ops_in_order
from irstep.trace import Step

_LAMBDA = "__parallel_lambda"


def _is_pending(op: Operation) -> bool:
    parent = op.parent
    if not is_parallel(op) or parent is None:
        return False
    return not (parent.name == FUNCTION and _LAMBDA in parent.label)


def _find_captures(match: Match) -> bool | Miss:
    if not _is_pending(match.root):
        return Miss("{root} is outlined already" if is_parallel(match.root) else "{root} is not a parallel loop")
    match._resolution = resolve(match.root)
    match._captures = captures([match.root])
    match.captures = [capture.definition or capture.value for capture in match._captures]
    return True


def _has_no_error(match: Match) -> bool | Miss:
    if is_incomplete(match.root.function):
        return Miss("the snippet leaves out statements that may define or use the variables of {root}", [match.root])
    errors = match._resolution.errors
    return not errors or Miss(f"CINN stops at {{root}}, where {errors[0].message}", [error.op for error in errors])


def _captures_no_axis(match: Match) -> bool | Miss:
    axes = possible_axes(match._resolution)
    reason = f"{{root}} may capture {' and '.join(axes)}, or the Reduce in {{blame}} may define "
    reason += "them as axes" if len(axes) > 1 else "it as an axis"
    return not axes or Miss(f"{reason}: CINN does not print reduce axes", list(dict.fromkeys(axes.values())))


def _keeps_its_variables(match: Match) -> bool | Miss:
    inside = dict.fromkeys(match.root.walk())
    for op in inside:
        if outside := [user for user in op.users if user not in inside]:
            return Miss(f"{{blame}} reads {op.label} after {{root}}, which defines it", outside)
    return True


@rule(
    "root = *(*_)",
    Guard("{root} is parallel, and not yet a function's whole body", _find_captures),
    Guard("no variable in {root} is defined twice, or used before its definition", _has_no_error),
    Guard("no capture of {root} may be a reduce axis", _captures_no_axis),
    Guard("no variable that {root} defines is read after it", _keeps_its_variables),
)
def outline_loop(match: Match, rewriter: Rewriter) -> None:
    """The parallel {root} moves into a function of the variables that it captures: {captures}."""
    loop, names = match.root, [capture.name for capture in match._captures]
    function = _add_function(rewriter, loop, names)
    body = function.blocks[0]
    values = [capture.value for capture in match._captures]
    passed = [value if value.owner else rewriter.literal(value.name) for value in values]
    call = {"text": f"{function.label}({', '.join(names)})"}
    rewriter.create(CALL, *passed, types=[], attributes=call, links=[function])
    arguments, outer = dict(zip(names, body.arguments, strict=True)), set(values)
    for op in loop.walk():
        for index, (name, value) in enumerate(zip(current(op)[1].names, list(op.operands), strict=False)):
            if value in outer or value.owner is None:
                rewriter.set_operand(op, index, arguments[name])
    rewriter.move(loop, body)
    reindent(rewriter, [loop], indentation(loop.text), INDENT)


def _add_function(rewriter: Rewriter, loop: Operation, arguments: list[str]) -> Operation:
    module = rewriter.module
    caller = loop.function
    name = _next_name(caller)
    head = f"function {name} ({', '.join(arguments)})\n{{\n"
    function = Operation(module, FUNCTION, [], [Value(module, name, None, Kind.SYMBOL)], head)
    body = function.add_region("}\n").add_block(Block(module))
    for argument in arguments:
        body.add_argument(Value(module, argument, None, Kind.ARGUMENT))
    return rewriter.insert(function, caller)


def _next_name(caller: Operation) -> str:
    """The name for a function's next lambda. Its lambdas come just before it, in the order of their numbers."""
    stem = f"{caller.label}{_LAMBDA}_"
    latest = caller.previous.label.removeprefix(stem) if caller.previous else ""
    return f"{stem}{int(latest[:18]) + 1 if latest.isdecimal() else 0}"


def _outline_or_refuse(stepper: Stepper) -> Iterator[Step]:
    for loop in filter(_is_pending, ops_in_order(stepper)):
        match = Match(loop)
        _, miss = outline_loop.attempt(match)
        if not stepper.allows(outline_loop, loop):
            continue
        if miss is not None:
            match.obstacle = miss.blame
            yield stepper.refuse(outline_loop, match, f"Not outlined: {miss.explain(match)}.")
        elif step := stepper.apply(outline_loop, match):
            yield step


PASSES = (
    Pass(
        "outline_parallel",
        [outline_loop],
        summary="Moves each parallel loop into a function of the variables that it captures.",
        driver=_outline_or_refuse,
        can_be_confirmed=False,
        formats=("cinn",),
    ),
)
