"""A rule: a pattern, guards and a replacement. One declaration gives the match, the highlight and the reasons."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import cleandoc
from pathlib import Path
from typing import TypeAlias

from irstep.ir import Rewriter
from irstep.rewrite.guards import Guard
from irstep.rewrite.match import Match, Miss
from irstep.rewrite.pattern import Pattern
from irstep.textutil import capitalized
from irstep.trace import RuleInfo

PACKAGE_FOLDER = f"{Path(__file__).parent.parent}{os.sep}"

Replacement: TypeAlias = Callable[[Match, Rewriter], None]
MissExplainer: TypeAlias = Callable[[Match, Miss], Miss | None]


@dataclass(frozen=True, eq=False)
class Rule:
    """A rewrite, as the `rule` decorator declares it."""

    name: str
    summary: str
    pattern: Pattern
    guards: Sequence[Guard]
    replacement: Replacement
    releases: Sequence[str] = ()
    """The compiler releases that have this rule; empty for all."""
    reword: MissExplainer | None = None
    """Called when the pattern does not match. It may return a `Miss` with a more helpful reason."""

    @cached_property
    def is_built_in(self) -> bool:
        return self.replacement.__code__.co_filename.startswith(PACKAGE_FOLDER)

    def attempt(self, match: Match) -> tuple[int, Miss | None]:
        """Test the pattern and then each guard, filling `match`. Returns how many tests passed, and the first miss."""
        miss = self.pattern.bind(match)
        if miss is not None:
            return 0, miss
        for passed, guard in enumerate(self.guards, 1):
            miss = guard.check(match)
            if miss is not None:
                return passed, miss
        return len(self.guards) + 1, None

    def applies_to(self, release: str | None) -> bool:
        """Whether that compiler release has this rule."""
        return not self.releases or release in self.releases

    def info(self) -> RuleInfo:
        """The description of the rule that a trace stores."""
        code = self.replacement.__code__
        title = capitalized(self.name.replace("_", " "))
        sentences = tuple(guard.sentence for guard in self.guards)
        return RuleInfo(
            self.name, title, self.summary, sentences, self.pattern.text, code.co_filename, code.co_firstlineno
        )


def rule(
    pattern: str, *guards: Guard, releases: Sequence[str] = (), reword: MissExplainer | None = None
) -> Callable[[Replacement], Rule]:
    """Declare a rule named after the function, which is its replacement. The docstring explains each step."""
    parsed = Pattern(pattern)

    def declare(replacement: Replacement) -> Rule:
        summary = " ".join(cleandoc(replacement.__doc__ or "").split("\n\n")[0].split())
        return Rule(replacement.__name__, summary, parsed, guards, replacement, releases, reword)

    return declare
