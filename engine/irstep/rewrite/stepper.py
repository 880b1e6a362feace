"""Applies rules to a module, one step at a time."""

import traceback
from collections.abc import Iterator, Sequence

from irstep.errors import USER_CODE_ERRORS, IrstepError
from irstep.ir import Module, Operation, Rewriter
from irstep.ir.rewriter import SelfReplacementError
from irstep.limits import MAX_STEPS
from irstep.pass_options import Options
from irstep.rewrite.match import Match, Miss, role_ids
from irstep.rewrite.output import PrintedText
from irstep.rewrite.releases import choose_release
from irstep.rewrite.rule import PACKAGE_FOLDER, Rule
from irstep.textutil import capitalized, counted
from irstep.trace import Step


class RuleError(Exception):
    """A rule raised. Its edits are undone, and `step` holds the traceback."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Stepper:
    """Tries rules for a driver, and turns each rewrite into a `Step`. One stepper serves all the passes of a run."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.top = module.root
        """The op whose contents the drivers visit."""
        self.is_replay = False
        """Whether a compiler's dump will judge the result, so a driver may guess where the text is ambiguous."""
        self.options = options
        self._release = choose_release(module, options.release)
        self.release = self._release.name
        self.rewriter = Rewriter(module)
        self.taken = 0
        self._rules: Sequence[Rule] = ()
        self._by_operator: dict[str, list[Rule]] = {}
        self._printed = PrintedText()
        self._undecided: dict[Operation, tuple[Rule, str]] = {}
        """The ops of this pass that a rule did not rewrite, though the compiler may have, with the reason."""
        self._skips = list(options.skipped)
        self._skipped: set[tuple[Rule, Operation]] = set()

    def use(self, rules: Sequence[Rule]) -> list[Rule]:
        """Start a pass with those of its rules that belong to the release."""
        self._rules = [rule for rule in rules if rule.applies_to(self.release) or self._release.caveat(rule)]
        self._by_operator, self._undecided = {}, {}
        return [rule for rule in rules if rule.applies_to(self.release)]

    def caveat(self, imitates_compiler: bool) -> str:
        """Why the result of the pass that has just run may differ from the compiler's; empty if nothing is in doubt."""
        sentences = [self._release.mismatch] if imitates_compiler else []
        if places := [(op, *found) for op, found in self._undecided.items() if op.alive]:
            op, rule, reason = places[0]
            more = f" and {counted(len(places) - 1, 'other place')}" if places[1:] else ""
            sentences.append(f"The rule {rule.name} was not applied at {op.label}{more}, though it may match. {reason}")
        return " ".join(filter(None, sentences))

    def rules_for(self, op: Operation) -> list[Rule]:
        """The rules of the current pass whose root may be this op."""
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

    def try_rule(self, rule: Rule, op: Operation, **notes: object) -> Step | None:
        """Apply the rule if it matches at the op. The match starts with `notes`, whose names begin with `_`."""
        match = Match(op)
        if notes:
            vars(match).update(notes)
        try:
            if rule.is_built_in:
                _, miss = rule.attempt(match)
            else:
                with self._printed:
                    _, miss = rule.attempt(match)
        except USER_CODE_ERRORS as error:
            raise self.failure(rule, Match(op), error) from error
        if miss is not None:
            if miss.undecided and rule.applies_to(self.release):
                self._undecided[op] = rule, _as_sentence(miss, match)
        elif not rule.applies_to(self.release):
            self._undecided[op] = rule, self._release.caveat(rule)
        elif self.allows(rule, op):
            return self.apply(rule, match)
        if not rule.is_built_in:
            self._printed.take()  # it belongs to no step
        return None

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
        """Run the replacement on a match. One that edits nothing is not a step."""
        rewriter = self.rewriter
        rewriter.anchor = match.root
        try:
            if rule.is_built_in:
                rule.replacement(match, rewriter)
            else:
                with self._printed:
                    rule.replacement(match, rewriter)
            rewriter.sweep()
            matched = role_ids(match)
        except SelfReplacementError as error:
            rewriter.rollback()
            return self.refuse(rule, Match(match.root), f"Not rewritten: {error}.", [match.root])
        except USER_CODE_ERRORS as error:
            rewriter.rollback()
            raise self.failure(rule, Match(match.root), error) from error
        touched, output = rewriter.touched, self._printed.take()
        edits, replaced = rewriter.commit()
        if not edits:
            return None
        step = Step(rule.name, matched, edits, replaced, touched=touched, output=output)
        if not self.is_replay:  # there the compiler's dump settles every doubt
            step.caveat = match._caveat or (self._release.caveat(rule) if rule.releases else "")
        return self._count(step)

    def refuse(self, rule: Rule, match: Match, note: str, cycle: Sequence[Operation] = ()) -> Step:
        """A step that changes nothing, and says why."""
        path, output = [op.id for op in cycle], self._printed.take()
        return self._count(
            Step(rule.name, role_ids(match), [], outcome="refusal", note=note, cycle=path, output=output)
        )

    def _count(self, step: Step) -> Step:
        self.taken += 1
        if self.taken > MAX_STEPS:
            raise IrstepError(f"stopped at the limit of {MAX_STEPS:,} steps, in the rule {step.rule}")
        return step

    def failure(self, rule: Rule, match: Match, error: BaseException) -> RuleError:
        """The error for a driver to raise when a user's code has raised. Its step holds the traceback."""
        report = traceback.TracebackException.from_exception(error)
        own = [frame for frame in report.stack if not frame.filename.startswith(PACKAGE_FOLDER)]
        report.stack[:] = own or report.stack
        note, output = "".join(report.format()), self._printed.take()
        return RuleError(Step(rule.name, role_ids(match), [], outcome="error", note=note, output=output))


def _as_sentence(miss: Miss, match: Match) -> str:
    reason = miss.explain(match).removeprefix("unknown: ")
    return f"{capitalized(reason)}."
