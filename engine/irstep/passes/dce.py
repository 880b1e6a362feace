"""Dead code elimination, for every format whose ops have values."""

from collections.abc import Iterator

from irstep.analysis.calls import callees, callees_first
from irstep.ir import Format, Meaning, Operation, Rewriter
from irstep.ir.snippets import is_incomplete, may_be_used_outside
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.rewrite.drivers import ops_in_order
from irstep.rewrite.pattern import unknown
from irstep.trace import Step

ANY_OP = "root = *(*_)"


def needs_values(format: Format) -> str | None:
    """Why a pass that follows values cannot run on the format, if it cannot."""
    return None if format.has_values else "its ops share variables by name, and the pass needs values"


def may_write(meaning: Meaning) -> bool:
    return meaning.writes or meaning.io or not (meaning.pure or meaning.known)


def effect_in(op: Operation) -> Miss | None:
    """Why the op is needed even if unused: it, or an op inside it, does more than compute, read and allocate."""
    meaning = op.meaning
    if meaning.function and meaning.pure:  # what is inside happens only if it is called
        return None
    if meaning.terminator or meaning.function or meaning.parameter:
        role = "ends its block" if meaning.terminator else "is a function" if meaning.function else "is a parameter"
        return Miss(f"{{root}} {role}", [op])
    if op.regions and is_incomplete(op):
        return Miss("the snippet leaves out some of the ops inside {root}", [op])
    for inner in op.walk() if op.regions else (op,):
        meaning = meaning if inner is op else inner.meaning
        if may_write(meaning):
            who = "{blame}" if inner is op else "inside {root}, {blame}"
            return Miss(f"{who} {_describe_effect(inner, meaning)}", [inner])
    return None


def _describe_effect(op: Operation, meaning: Meaning) -> str:
    if meaning.known:
        return "writes to memory" if meaning.writes else "has effects"
    if any(not callee.meaning.pure for callee in callees(op)):
        return "may have effects: irstep does not look into the function that it calls"
    called = (inner for callee in callees_first(op, ()) for inner in callee.walk())
    unknown_op = next((inner for inner in called if not (inner.meaning.known or callees(inner))), None)
    if unknown_op is not None and op.name != unknown_op.name:
        return f"may have effects: irstep does not know what the {unknown_op.name} that it calls does"
    return f"may have effects: irstep does not know what {op.name} does"


def has_known_uses(match: Match) -> bool | Miss:
    """Whether the text shows every use of the root's results."""
    for result in match.root.results:
        if may_be_used_outside(result):
            return Miss("this is a snippet, so ops that it leaves out may use {root}", [match.root])
        if references := match.root.module.ambiguous_references(result):
            return unknown(references[0])
    return True


def _is_unused(match: Match) -> bool | Miss:
    root = match.root
    if root.is_used:
        return Miss("{root} is used by {blame}", root.users)
    if root.module.format.may_be_output(root):
        return Miss("the program marks no output, so {root} may be one", [root])
    return has_known_uses(match)


def _has_no_effect(match: Match) -> bool | Miss:
    miss = effect_in(match.root)
    return True if miss is None else miss


@rule(ANY_OP, Guard("nothing uses {root}", _is_unused), Guard("{root} has no effects", _has_no_effect))
def erase_unused(match: Match, rewriter: Rewriter) -> None:
    """Nothing uses {root} and it has no effects, so it is erased."""
    rewriter.erase(match.root)


def _erase_chains(stepper: Stepper) -> Iterator[Step]:
    """Erase unused ops. After each one, try the ops that produced its inputs."""
    pending = ops_in_order(stepper)[::-1]
    while pending:
        op = pending.pop()
        if not op.alive or op.is_used:
            continue
        if step := stepper.try_rule(erase_unused, op):
            yield step
            erased = map(stepper.module.op, step.change.erased) if op.regions else (op,)
            pending += [value.owner for gone in erased for value in gone.inputs if isinstance(value.owner, Operation)]


PASSES = [
    Pass(
        "dce",
        [erase_unused],
        summary="Erases the ops that nothing uses and that have no effects.",
        driver=_erase_chains,
        why_unsupported=needs_values,
        aliases=("dead_code_elimination_pass",),
    )
]
