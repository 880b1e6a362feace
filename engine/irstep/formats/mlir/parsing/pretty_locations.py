"""Rewrites the locations of `--mlir-pretty-debuginfo` as `loc(...)`.

That switch prints `a.py:1:2` where MLIR's parser wants `loc("a.py":1:2)`, and a call stack over several lines. The
rewritten text keeps its line numbers, and MLIR can read it.
"""

import re

from irstep.formats.mlir.text.lexing import STRING, SUFFIX, quote
from irstep.formats.scanning import Regex, between

_POSITION = r":\d++:\d++(?: to \d*+:\d++)?"
_ANY_POSITION = Regex(r":\d++:\d")
_DIGITS = "0123456789"
_ENDINGS = (*_DIGITS, "[unknown]")
_PRETTY_LINE = Regex(rf'#loc\d* = |(?:[ \t]*[%}}]|[ \t]+["a-z])(?!.* at ).*? (?:[^\s"]+{_POSITION}|\[unknown\])$')
_FILE_NAME = Regex(rf'(?m)^(?:#loc\d* =| *\}}(?:\) : \(\) -> \(\))?) ([\w/.~-][^\n"(),:]*){_POSITION}$')
_STATEMENT = Regex(r"[^\n]++(?:\n at [^\n]++)*+")
_MARK = Regex(rf"{STRING}|//.*|(%{SUFFIX}: )|[][(){{}}, ]|->|[<>]")
_DEFINITION = Regex(r"(#loc\d*) = (.*#loc.*)", re.S)
_AT = Regex(r"\n? at ")
_METADATA = Regex(rf"(<{between('<', 8, string=STRING)}>)?\[")
_SIMPLE = Regex(rf"(\[unknown\])|#loc\d*+\b|{STRING}")
_SAMPLED = 4_000
_DEEPEST = 100


def with_standard_locations(text: str) -> str:
    """The text with `loc(...)` for each pretty location. Any other text is returned as it is."""
    if not _is_pretty(text):
        return text
    return _STATEMENT.sub(_LocationConverter(text).statement, text)


def _is_pretty(text: str) -> bool:
    samples = [text[:_SAMPLED].rpartition("\n")[0], text[-_SAMPLED:]]
    samples = [
        sample for sample in samples if "#loc" in sample or "[unknown]" in sample or _ANY_POSITION.search(sample)
    ]
    lines = (line for sample in samples for line in sample.split("\n") if line.endswith(_ENDINGS))
    likely = (line for line in lines if line.startswith("#loc") or line.rstrip(_DIGITS).endswith((":", "]")))
    return any(_PRETTY_LINE.match(line) for line in likely if "loc(" not in line and "//" not in line)


class _LocationConverter:
    def __init__(self, text: str) -> None:
        # A file name with a blank can be told from the code before it only where it also stands alone.
        spaced = sorted({name for name in _FILE_NAME.findall(text) if " " in name}, key=len, reverse=True)
        names = "|".join([*map(re.escape, spaced), r'[^\s()\[\],"]+?'])
        self._file = re.compile(rf"({names})({_POSITION})")
        # MLIR cannot read `callsite(#a at #b)` before those aliases are defined, only the alias of the whole.
        self._aliases = {found[2]: found[1] for found in map(_DEFINITION.match, _STATEMENT.findall(text)) if found}

    def statement(self, found: re.Match[str]) -> str:
        """One line, with the lines that its call stack runs over."""
        line = found[0]
        parts: list[str] = []
        done = depth = 0
        argument_depth = None
        for mark in _MARK.finditer(line):
            token = mark[0]
            if mark.start() < done:
                continue
            if mark[1]:
                argument_depth = depth
            elif token in "([{<":
                depth += 1
            elif token in ")]}>":
                depth -= 1
            elif token == " " and (location := self._location(line, mark.end(), 0)):
                written, stop = location
                ends_argument = depth == argument_depth and line[stop : stop + 1] in ",)"
                if stop == len(line) or (ends_argument and line[mark.start() - 1] not in ",=:"):
                    pretty = line[mark.end() : stop]
                    if line[0] != "#" and pretty in self._aliases:
                        parts += line[done : mark.end()], f"loc({self._aliases[pretty]})", "\n" * pretty.count("\n")
                    else:
                        parts += line[done : mark.end()], f"loc({written})"
                    done = stop
        return "".join([*parts, line[done:]])

    def _location(self, line: str, start: int, depth: int) -> tuple[str, int] | None:
        """The location at `start` in the standard syntax, and where it ends; None if none starts there."""
        frames: list[str] = []
        separators: list[str] = []
        while frame := self._frame(line, start, depth):
            frames.append(frame[0])
            at = _AT.match(line, frame[1])
            if at is None:
                callees = (f"callsite({callee}{at}" for callee, at in zip(frames, separators, strict=False))
                return "".join(callees) + frames[-1] + ")" * len(separators), frame[1]
            separators.append(at[0])
            start = at.end()
        return None

    def _frame(self, line: str, start: int, depth: int) -> tuple[str, int] | None:
        if depth > _DEEPEST:
            return None
        if simple := _SIMPLE.match(line, start):
            if line.startswith("(", simple.end()):
                inner = self._location(line, simple.end() + 1, depth + 1)
                return (f"{simple[0]}({inner[0]})", inner[1] + 1) if inner and line.startswith(")", inner[1]) else None
            return "unknown" if simple[1] else simple[0], simple.end()
        if file := self._file.match(line, start):
            return quote(file[1]) + file[2], file.end()
        fused = _METADATA.match(line, start)
        members, start = [], fused.end() if fused else 0
        while fused and (member := self._location(line, start, depth + 1)):
            members.append(member[0])
            if line.startswith("]", member[1]):
                return f"fused{fused[0]}{', '.join(members)}]", member[1] + 1
            start = member[1] + len(", ")
        return None
