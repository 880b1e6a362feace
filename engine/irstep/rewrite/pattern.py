"""Patterns, written as the IR that they match.

    a1 = Assign(p1, v1, u1)
    root = UpdateState(_, a1)

The last line is the root. A name that appears twice is one value, `_` is any value, `*rest` takes any number of
operands, `A|B` is either operator and `*` is any operator.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from irstep.ir import Kind, Operation, Value
from irstep.rewrite.match import Match, Miss
from irstep.textutil import counted

_LINE = re.compile(r"(\w+)\s*=\s*(\S+?)\s*\(([\w\s,*]*)\)")
_NOT_AN_OP = {
    Kind.ARGUMENT: "a parameter",
    Kind.LITERAL: "a constant",
    Kind.SYMBOL: "a graph",
    Kind.EXTERNAL: "defined outside the snippet",
}


class _PatternLine(NamedTuple):
    operators: tuple[str, ...]
    """Empty for any operator."""
    operands: tuple[str, ...]
    star: int | None


class Pattern:
    """A parsed pattern. Raises `ValueError` for text that is none."""

    def __init__(self, text: str) -> None:
        written = [line.strip() for line in text.strip().splitlines() if line.strip()]
        self.text = "\n".join(written)
        self._lines = dict(map(_parse_line, written))
        if not self._lines or len(self._lines) < len(written):
            raise ValueError("a pattern needs at least one line, and a different name for each")
        self._root = list(self._lines)[-1]
        if "root" in self._lines and self._root != "root":
            raise ValueError("`root` must be the pattern's last line")
        used = {name for line in self._lines.values() for name in line.operands}
        if unused := self._lines.keys() - used - {self._root}:
            raise ValueError(f"nothing in the pattern uses {', '.join(sorted(unused))}; the last line is the root")

    @property
    def root_operators(self) -> tuple[str, ...]:
        return self._lines[self._root].operators

    @property
    def size(self) -> int:
        return len(self._lines)

    def bind(self, match: Match) -> Miss | None:
        """Capture what matches, from the root outwards, until something does not."""
        captures, lines = vars(match), self._lines
        root = captures[self._root] = match.root
        miss = self._check_operator(root, lines[self._root])
        pending = [self._root]
        for role in pending:
            if miss is not None:
                break
            miss = self._bind_operands(captures[role], lines[role], captures, pending)
        return miss

    def _bind_operands(
        self, op: Operation, line: _PatternLine, captures: dict[str, object], pending: list[str]
    ) -> Miss | None:
        names, values, star = line.operands, op.operands, line.star
        if star is not None and len(values) >= len(names) - 1:
            stop = len(values) - (len(names) - 1 - star)
            captures[names[star][1:] or "_"] = values[star:stop]
            if len(names) == 1:
                return None
            names, values = names[:star] + names[star + 1 :], values[:star] + values[stop:]
        elif len(values) != len(names):
            wanted = len(names) if star is None else f"at least {len(names) - 1}"
            return Miss(f"{{blame}} has {counted(len(values), 'operand')}, not {wanted}", [op])
        miss = None
        for name, value in zip(names, values, strict=True):
            if name == "_":
                continue
            found = self._bind_value(name, value, captures, pending)
            miss = found if miss is None else miss
        return miss

    def _bind_value(self, name: str, value: Value, captures: dict[str, object], pending: list[str]) -> Miss | None:
        if name in captures:
            known = captures[name]
            if known is value or (known is value.op and known is not None):
                return None
            if value.kind is Kind.UNRESOLVED:
                return unknown(value)
            return Miss(f"{{blame}} is used where the pattern needs {{{name}}} again", [value])
        line = self._lines.get(name)
        if line is None:
            captures[name] = value
            return None
        op = value.op
        if op is None:
            what = _NOT_AN_OP.get(value.kind)
            return (
                Miss(f"{{blame}} is {what}, not {_wanted(line)}", [value]) if what else unknown(value, line.operators)
            )
        miss = self._check_operator(op, line)
        if miss is None:
            captures[name] = op
            pending.append(name)
        return miss

    @staticmethod
    def _check_operator(op: Operation, line: _PatternLine) -> Miss | None:
        if line.operators and op.name not in line.operators:
            return Miss(f"{{blame}} is {op.name}, not {_wanted(line)}", [op])
        return None


def unknown(value: Value, operators: Sequence[str] = ()) -> Miss:
    """The miss for an ambiguous reference. Give `operators` if only an op of one of them could match there."""
    fitting = (not operators or (each.op is not None and each.op.name in operators) for each in value.candidates)
    return Miss("unknown: the text does not say which node {blame} is", [value], not value.candidates or any(fitting))


def _wanted(line: _PatternLine) -> str:
    return " or ".join(line.operators) or "an op"


def _parse_line(text: str) -> tuple[str, _PatternLine]:
    parts = _LINE.fullmatch(text)
    if parts is None:
        raise ValueError(f"cannot read the pattern line {text!r}; write it as `name = operator(a, b)`")
    operands = tuple(name.strip() for name in parts[3].split(",") if name.strip())
    stars = [index for index, name in enumerate(operands) if name.startswith("*")]
    if len(stars) > 1:
        raise ValueError(f"the pattern line {text!r} has more than one starred name")
    operators = () if parts[2] == "*" else tuple(parts[2].split("|"))
    return parts[1], _PatternLine(operators, operands, stars[0] if stars else None)
