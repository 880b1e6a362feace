"""Conditions on a match, each with the sentence that explains it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from irstep.ir import Kind, Operation, Value
from irstep.rewrite.match import Match, Miss
from irstep.rewrite.pattern import unknown

_ORDINALS = {1: "a second", 2: "a third", 3: "a fourth"}
_BLAMED_USERS = 20


@dataclass(frozen=True)
class Guard:
    """A condition on a match. `test` returns whether `sentence` holds, or a `Miss`, and may add captures."""

    sentence: str
    test: Callable[[Match], bool | Miss]
    otherwise: str = ""
    """The reason that is shown when `test` returns False."""

    def check(self, match: Match) -> Miss | None:
        outcome = self.test(match)
        if outcome:
            return None
        return outcome if isinstance(outcome, Miss) else Miss(self.otherwise or f"this does not hold: {self.sentence}")


def only_used_by(role: str, *users: str) -> Guard:
    """Holds if each of `users` uses `role` once, and nothing else does."""

    def test(match: Match) -> bool | Miss:
        node, allowed = getattr(match, role), [getattr(match, user) for user in users]
        values = node.results if isinstance(node, Operation) else [node]
        uses = (user for value in values for user, _ in value.use_set)
        found = list(islice(uses, len(users) + _BLAMED_USERS))
        if others := sorted({user for user in found if user not in allowed}, key=lambda user: user.id):
            if len(others) > 1:
                return Miss(f"{{{role}}} has other users, {{blame}}", others)
            return Miss(f"{{{role}}} has {_ORDINALS.get(len(set(found)) - 1, 'another')} user, {{blame}}", others)
        if absent := [user for user in allowed if user not in found]:
            return Miss(f"{{blame}} does not use {{{role}}}", absent)
        for value in values:
            if references := match.root.module.ambiguous_references(value):
                return unknown(references[0])
        return len(found) == len(users) or Miss(
            f"{{blame}} uses {{{role}}} more than once", [max(found, key=found.count)]
        )

    names = " and ".join(f"{{{user}}}" for user in users)
    return Guard(f"only {names} use{'s' * (len(users) == 1)} {{{role}}}", test)


def distinct(sentence: str, *pairs: tuple[str, str], otherwise: str = "") -> Guard:
    """Holds if the two captures of each pair are different values."""

    def test(match: Match) -> bool | Miss:
        for first, second in pairs:
            values: list[Value] = [getattr(match, first), getattr(match, second)]
            if values[0] is values[1]:
                return Miss(otherwise or f"the captures {first} and {second} are both {{blame}}", values[:1])
            for value in values:
                if isinstance(value, Value) and value.kind is Kind.UNRESOLVED:
                    return unknown(value)
        return True

    return Guard(sentence, test)
