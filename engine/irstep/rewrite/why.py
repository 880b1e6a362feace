"""Says why rules match at a node, or why they do not."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import islice

from irstep.errors import USER_CODE_ERRORS
from irstep.ir import Module, Operation, Value
from irstep.rewrite.match import Match, Miss
from irstep.rewrite.releases import Release, choose_release
from irstep.rewrite.rule import Rule
from irstep.textutil import capitalized
from irstep.trace.templates import fill_sentence

_MOST_ROOTS = 200
_PLAIN_WORD = re.compile(r"(?!irstep)[a-z]+[ :,]")


@dataclass(frozen=True)
class Verdict:
    """Whether one rule matches at one op, and if not, how far it gets."""

    rule: Rule
    root: Operation
    matches: bool
    reason: str
    """Worded to follow a colon."""
    matched: Mapping[str, Sequence[Operation | Value]]
    """The part that did match, by role."""
    blame: Sequence[Operation | Value]
    passed: int
    """How many tests hold: the pattern, then each guard."""
    starts_with_word: bool = False
    """Whether the reason begins with a plain word, and not with a name, whose case must stay."""
    caveat: str = ""
    """Says so if the verdict would differ in another release that the input may come from."""

    @property
    def sentence(self) -> str:
        """The reason as a sentence of its own."""
        return capitalized(self.reason) if self.starts_with_word else self.reason

    @property
    def nearness(self) -> tuple[bool, bool, int, int]:
        """A sort key that is higher the closer the rule comes to matching."""
        ops = sum(isinstance(nodes[0], Operation) for nodes in self.matched.values() if nodes)
        fits = self.root.name in (self.rule.pattern.root_operators or [self.root.name])
        return self.matches, self.passed > 0, (ops + self.passed) * fits, -len(self.rule.guards)


def why(node: Operation | Value, rules: Iterable[Rule], module: Module, release: str | None = None) -> list[Verdict]:
    """Each rule's verdict, nearest miss first. A rule with another root is tried on the users around the node."""
    chosen = choose_release(module, release)
    verdicts = [_best_verdict(rule, node, chosen) for rule in rules]
    return sorted(filter(None, verdicts), key=_nearest_first)


def nearest_misses(module: Module, rules: Iterable[Rule], release: str | None = None, most: int = 50) -> list[Verdict]:
    """The places in the whole module where a rule comes closest to matching."""
    return nsmallest(most, (v for v in _near_verdicts(module, rules, release) if not v.matches), key=_nearest_first)


def survey(module: Module, rules: Iterable[Rule], release: str | None = None, most: int = 50) -> list[Verdict]:
    """The places where a rule matches, then the nearest misses; at most `most` of each."""
    verdicts = list(_near_verdicts(module, rules, release))
    misses = nsmallest(most, (v for v in verdicts if not v.matches), key=_nearest_first)
    return [*islice((v for v in verdicts if v.matches), most), *misses]


def _near_verdicts(module: Module, rules: Iterable[Rule], release: str | None) -> Iterator[Verdict]:
    chosen, rules = choose_release(module, release), list(rules)
    ops = (op for op in module.ops() if not module.format.is_marker(op))
    for verdict in (_verdict(rule, op, chosen) for op in ops for rule in rules if _fits(rule, op)):
        if verdict.matches or _is_near(verdict, chosen.name):
            yield verdict


def _is_near(miss: Verdict, release: str | None) -> bool:
    """Whether a miss is worth listing: more than the root's operator matches, and the rule is meant for such an op."""
    rule, meaning = miss.rule, miss.root.meaning
    if not rule.pattern.root_operators and (meaning.function or meaning.terminator):
        return False
    return miss.nearness[2] > 1 and (rule.applies_to(release) or miss.passed > len(rule.guards))


def _nearest_first(verdict: Verdict) -> list[int]:
    return [-part for part in verdict.nearness]


def _fits(rule: Rule, op: Operation) -> bool:
    return not rule.pattern.root_operators or op.name in rule.pattern.root_operators


def _best_verdict(rule: Rule, node: Operation | Value, release: Release) -> Verdict | None:
    if isinstance(node, Operation) and _fits(rule, node):
        return _verdict(rule, node, release)
    own = {node, *node.results} if isinstance(node, Operation) else {node}
    roots = (op for op in islice(_users_within(node, rule.pattern.size), _MOST_ROOTS) if _fits(rule, op))
    around = [_verdict(rule, root, release) for root in roots]
    involved = [v for v in around if any(own.intersection(nodes) for nodes in (*v.matched.values(), v.blame))]
    if involved:
        return min(involved, key=_nearest_first)
    root = node if isinstance(node, Operation) else next(iter(node.users), None)
    return _verdict(rule, root, release) if root else None


def _users_within(node: Operation | Value, distance: int) -> Iterator[Operation]:
    ring = node.users
    for _ in range(distance):
        yield from ring
        ring = list(dict.fromkeys(user for op in ring for user in op.users))


def _verdict(rule: Rule, root: Operation, release: Release) -> Verdict:
    match = Match(root)
    try:
        passed, miss = rule.attempt(match)
        if not passed and miss is not None and rule.reword and (better := rule.reword(match, miss)) is not None:
            miss = better
    except USER_CODE_ERRORS as error:
        passed, miss = 1, Miss(f"a guard raises {error!r}", [root])
    caveat = release.caveat(rule) if miss is None else ""
    if miss is None and not rule.applies_to(release.name):
        miss = Miss(f"release {release.name} lacks this rule, which matches in {' and '.join(rule.releases)}")
    roles = match.roles()
    if miss is None:
        return Verdict(
            rule, root, True, fill_sentence(rule.summary, roles) or "It matches", roles, (), passed, caveat=caveat
        )
    is_plain = _PLAIN_WORD.match(miss.reason) is not None
    return Verdict(rule, root, False, miss.explain(match), roles, miss.blame or [root], passed, is_plain, caveat)
