"""Chooses the compiler release whose rules apply, and explains what depends on that choice."""

from collections.abc import Sequence
from dataclasses import dataclass

from irstep.errors import InputError
from irstep.ir import Module
from irstep.rewrite.rule import Rule


@dataclass(frozen=True)
class Release:
    """The release whose rules apply."""

    name: str | None
    possible: Sequence[str]
    """The releases that the input may come from. There are several if neither the user nor the text says which."""

    def caveat(self, rule: Rule) -> str:
        """What to tell the user where this rule matches; empty if every possible release treats it alike."""
        if not rule.releases or self.name not in self.possible:
            return ""
        applies = rule.applies_to(self.name)
        others = [other for other in self.possible if rule.applies_to(other) != applies]
        if not others:
            return ""
        return (
            f"Release {' and '.join(others)} {'does not make' if applies else 'makes'} this rewrite. The text does not "
            f"say which release wrote it, so irstep assumed {self.name}. To choose, give --release or use Run passes."
        )

    @property
    def mismatch(self) -> str:
        """What to tell the user if irstep does not have the rules of the input's release; otherwise empty."""
        if not self.possible or self.name in self.possible:
            return ""
        return f"The text is from release {self.possible[0]}, whose rules irstep lacks. These are those of {self.name}."


def choose_release(module: Module, asked: str | None) -> Release:
    """The release that was asked for, without its patch number; or else the one that the text's syntax points to."""
    format = module.format
    if asked is None:
        return Release(format.release(module), format.possible_releases(module))
    name = ".".join(asked.split(".")[:2]) if format.releases else asked
    if format.releases and name not in format.releases:
        cause = f"irstep has the rules of the releases {', '.join(format.releases)}, and not of {asked}"
        raise InputError(module.file, 1, cause)
    return Release(name, (name,))
