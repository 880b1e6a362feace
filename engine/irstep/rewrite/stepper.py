"""Applies rules to a module, one step at a time."""

import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from irstep.errors import USER_CODE_ERRORS, InputError, IrstepError
from irstep.ir import Module, Operation, Rewriter
from irstep.ir.rewriter import SelfReplacementError
from irstep.limits import MAX_STEPS
from irstep.rewrite.match import Match
from irstep.rewrite.rule import Rule
from irstep.trace import Step

_PACKAGE = str(Path(__file__).parent.parent)


class Options(Struct, frozen=True, kw_only=True):
    """How passes run."""

    order: Literal["operands-first", "results-first"] = "operands-first"
    release: str | None = None
    """Whose rules apply; by default, the release that the text's syntax points to."""
    disabled: tuple[tuple[str, int], ...] = ()
    """Rules that are switched off, each from a step number on."""
    skipped: tuple[int, ...] = ()
    """Step numbers at which the rewrite that would be taken is left out."""


def release_for(module: Module, asked: str | None) -> str | None:
    """The release that was asked for, less any patch number, or else the one that the text's syntax points to."""
    known = module.format.releases
    if asked is None or not known:
        return asked or module.format.release(module)
    release = ".".join(asked.split(".")[:2])
    if release not in known:
        raise InputError(module.file, 1, f"irstep has the rules of the releases {', '.join(known)}, and not of {asked}")
    return release


class RuleError(Exception):
    """A rule raised. Its edits are undone, and `step` holds the traceback."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Stepper:
    """What a driver works with. It lasts across the passes of one run."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.top = module.root
        """The op whose contents the drivers visit."""
        self.is_replay = False
        """Whether a compiler's dump will judge the result, so that a driver may risk what the text leaves in doubt."""
        self.options = options
        self.release = release_for(module, options.release)
        self.rewriter = Rewriter(module)
        self.taken = 0
        self._rules: Sequence[Rule] = ()
        self._by_operator: dict[str, list[Rule]] = {}
        self._skips = list(options.skipped)
        self._skipped: set[tuple[Rule, Operation]] = set()

    def use(self, rules: Sequence[Rule]) -> list[Rule]:
        """Start a pass with those of its rules that belong to the release."""
        self._rules = fitting = [rule for rule in rules if rule.applies_to(self.release)]
        self._by_operator = {}
        return fitting

    def rules_for(self, op: Operation) -> list[Rule]:
        rules = self._by_operator.get(op.name)
        if rules is None:
            rules = [rule for rule in self._rules if op.name in (rule.pattern.root_operators or [op.name])]
            self._by_operator[op.name] = rules
        return rules

    def try_rules(self, op: Operation) -> Iterator[Step]:
        """Apply each rule that matches at the op, in order, while the op lives."""
        for rule in self.rules_for(op):
            if op.alive and (step := self.try_rule(rule, op)):
                yield step

    def try_rule(self, rule: Rule, op: Operation) -> Step | None:
        match = Match(op)
        try:
            _, miss = rule.attempt(match)
        except USER_CODE_ERRORS as error:
            raise self.failure(rule, Match(op), error) from error
        return self.apply(rule, match) if miss is None and self.allows(rule, op) else None

    def allows(self, rule: Rule, op: Operation) -> bool:
        """Whether the user lets this match be rewritten. Ask once for each match that would be."""
        number = self.taken + 1
        if self.options.disabled and any(name == rule.name and number >= at for name, at in self.options.disabled):
            return False
        if number in self._skips and (rule, op) not in self._skipped:
            self._skips.remove(number)
            self._skipped.add((rule, op))
        return not self._skipped or (rule, op) not in self._skipped

    def apply(self, rule: Rule, match: Match) -> Step | None:
        """Run the replacement on a match. One that edits nothing is no step."""
        rewriter = self.rewriter
        rewriter.anchor = match.root
        try:
            rule.replacement(match, rewriter)
            rewriter.sweep()
            matched = _ids(match)
        except SelfReplacementError as error:
            rewriter.rollback()
            return self.refuse(rule, Match(match.root), f"Not rewritten: {error}.", [match.root])
        except USER_CODE_ERRORS as error:
            rewriter.rollback()
            raise self.failure(rule, Match(match.root), error) from error
        edits, replaced = rewriter.commit()
        return self._count(Step(rule.name, matched, edits, replaced)) if edits else None

    def refuse(self, rule: Rule, match: Match, note: str, cycle: Sequence[Operation] = ()) -> Step:
        """A step that changes nothing, and says why."""
        return self._count(
            Step(rule.name, _ids(match), [], outcome="refusal", note=note, cycle=[op.id for op in cycle])
        )

    def _count(self, step: Step) -> Step:
        self.taken += 1
        if self.taken > MAX_STEPS:
            raise IrstepError(f"stopped at the limit of {MAX_STEPS:,} steps, in the rule {step.rule}")
        return step

    def failure(self, rule: Rule, match: Match, error: BaseException) -> RuleError:
        """What a driver raises when a user's code has raised."""
        report = traceback.TracebackException.from_exception(error)
        own = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
        report.stack[:] = own or report.stack
        return RuleError(Step(rule.name, _ids(match), [], outcome="error", note="".join(report.format())))


def _ids(match: Match) -> dict[str, list[int]]:
    return {role: [node.id for node in nodes] for role, nodes in match.roles().items()}
