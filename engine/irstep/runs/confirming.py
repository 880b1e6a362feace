"""Runs irstep's own pass where a compiler ran one of that name, and sees whether the compiler's dump comes out."""

from functools import cache

from irstep.compare.delta import Delta, find_delta
from irstep.compare.indexed_ir import IndexedIR
from irstep.ir import Format, Module, Operation, edits
from irstep.ir.dumps import DumpedPass
from irstep.passes import all_passes
from irstep.rewrite import Options, Pass, Stepper
from irstep.rewrite.stepper import RuleError
from irstep.runs.named_steps import NamedSteps
from irstep.trace import Step


def own_pass_for(dumped: DumpedPass, module: Module) -> Pass | None:
    """irstep's pass of the same name as a compiler's, if it has one that can run here."""
    own = _passes_by_name(module.format).get(dumped.name)
    fits = own is not None and own.supports(module.format)
    return own if fits and not dumped.diagnostic else None


def scope_of(target: str, now: IndexedIR, dump: IndexedIR | None) -> Operation | None:
    """The op that a nested pass ran on. Among several of that name it is the one that changed, or else unknown."""
    if not target or now.top.block is not None:
        return now.top
    named = [op for op in now.ops if op.regions and target in (now.names[op], op.label, op.name)]
    if len(named) > 1:
        changed = {outer for op in find_delta(now, dump).erased for outer in op.ancestors()} if dump else set()
        named = [op for op in named if op in changed]
    return named[0] if len(named) == 1 else None


def confirm(own: Pass, scope: Operation, now: IndexedIR, dump: IndexedIR | None) -> NamedSteps | None:
    """The steps of irstep's pass, if they lead to the dump. No dump means one that repeats the last.

    Each release's rules are tried, the likeliest first.
    """
    module = now.module
    releases = sorted({release for rule in own.rules for release in rule.releases}, reverse=True)
    for release in dict.fromkeys([module.format.release(module), *releases]):
        known = len(module.nodes)
        stepper = Stepper(module, Options(release=release))
        stepper.top, stepper.is_replay = scope, True
        rules = tuple(rule.info() for rule in stepper.use(own.rules))
        steps, finished = _run(own, stepper, stop_at_first=dump is None)
        rest = _remainder(now, steps, known, dump) if dump and finished else None
        for step in reversed(steps):
            edits.revert(module, step.edits)
        if finished and (rest is None or rest.keeps_wiring):
            whose = f", with the rules of release {stepper.release}" if stepper.release else ""
            note = f"Confirmed by the dump: irstep's {own.name} gives the same IR{whose}."
            return NamedSteps("confirmed", steps, rules, note, rest)
        module.discard_nodes(known)
    return None


def _run(own: Pass, stepper: Stepper, stop_at_first: bool) -> tuple[list[Step], bool]:
    steps: list[Step] = []
    try:
        for step in own.driver(stepper):
            if step.edits:  # a refusal is irstep's, and no dump confirms it
                steps.append(step)
                if stop_at_first:
                    return steps, False
    except RuleError:
        return steps, False
    return steps, True


def _remainder(before: IndexedIR, steps: list[Step], known: int, dump: IndexedIR) -> Delta:
    if not steps:
        return find_delta(before, dump)
    after = IndexedIR(before.module, before.top).with_callers(dump)
    made = {op: None for op in after.ops if op.id >= known}
    after.names.update({op: before.names[op] for op in after.ops if op in before.names} | made)
    delta = find_delta(after, dump)
    if delta.keeps_wiring:  # how the compiler spells the ops that the rules made is no further change
        delta.updated = {op: how for op, how in delta.updated.items() if delta.pairing.old_of[op] not in made}
    return delta


@cache
def _passes_by_name(format: Format) -> dict[str, Pass]:
    passes = [own for own in all_passes(only_for=format) if isinstance(own, Pass) and own.can_be_confirmed]
    return {name: own for own in reversed(passes) for name in (own.name, *own.aliases)}
