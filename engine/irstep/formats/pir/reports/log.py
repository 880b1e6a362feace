"""Reads the lines that Paddle logs while it tries and applies patterns.

The log knows an op by its address, and a dump by its `[id:n]`. Ids count the ops as they are made, and the log has a
line for each, so an op's number here differs from its id only by the ops that were made before logging began.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_PASS_STARTS = (
    r"Run PatternRewritePass: (?P<pass>\w+)",
    r"--- Running PIR pass \[(?P<pass>\w+)\]",
    r"IRPrinting on \S+ before (?P<pass>\w+) pass",
)
"""The most reliable first: the dumps are on another stream than the log."""
_ENTRIES = (
    r"(?P<action>Create|Destroy) Operation \[(?P<operator>[^\]\n]+)\]: \{ptr = (?P<address>0x[0-9a-f]+)"
    r"|\] match \((?P<anchor>\S+) @(?P<pattern>0x[0-9a-f]+) : @(?P<op>0x[0-9a-f]+)\)"
    r"|(?P<start>MatchFromOutputToInput Start)"
    r"|rewrite_pattern\.cc:\d+\] (?P<failure>.*(?:Match failed|already exists).*)"
    r"|DRR pattern \((?P<name>.+)\) is (?P<done>matched|rewritten) in program"
)
_GRAPH = re.compile(r"The (source|result) pattern graph in \[(.+)\]:.*\n((?:(?:  .*|.* Tensors:.*|[ \t]?)\n)*)")
_CALL = re.compile(r"  (\S+) : inputs\[(.*?)\], outputs\[(.*)\]")
_FARTHEST_OFFSET = 2**14
"""An op's results lie in memory before the op itself, whose address the matcher prints."""


class PatternOp(NamedTuple):
    """An op of a pattern, with the names of its operands and results."""

    operator: str
    inputs: list[str]
    outputs: list[str]


class DrrPattern(NamedTuple):
    """The definition of a pattern: the ops that it matches, and those that it makes."""

    source: list[PatternOp]
    result: list[PatternOp]


@dataclass
class PatternTry:
    """One try of a pattern. Ops are given by their numbers."""

    pattern: str = ""
    """The address of the pattern's root, which identifies a pattern within a pass."""
    roots: list[int] = field(default_factory=list)
    name: str = ""
    """Logged only if the pattern matched."""
    failure: str = ""
    created: list[int] = field(default_factory=list)
    erased: list[int] = field(default_factory=list)


class PatternLog:
    """The tries of each run of each pass, and the patterns' definitions."""

    def __init__(self, text: str) -> None:
        self.operators: list[str] = []
        """The operator of each op, by its number."""
        self.runs: dict[str, list[list[PatternTry]]] = defaultdict(list)
        self.patterns = _read_patterns(text)
        self._names_with: dict[tuple[str, str], list[str]] = {}
        self._alive: dict[int, int] = {}
        pass_start = next((start for start in _PASS_STARTS if re.search(start, text)), _PASS_STARTS[0])
        attempts: list[PatternTry] = []
        attempt = PatternTry()
        for entry in re.finditer(f"{pass_start}|{_ENTRIES}", text):
            if entry["action"]:
                self._note_op(entry, attempt if attempt.name else PatternTry())
            elif entry["pass"]:
                self.runs[entry["pass"]].append(attempts := [])
                attempt = PatternTry()
            elif entry["start"]:
                attempts.append(attempt := PatternTry())
            elif entry["op"]:
                attempt.pattern = min(filter(None, (attempt.pattern, entry["pattern"])))
                attempt.roots += self._number_at(int(entry["op"], 16))
            elif entry["failure"]:
                attempt.failure = attempt.failure or entry["failure"].strip()
            elif entry["done"] == "matched":
                attempt.name = entry["name"]
            else:
                attempt = PatternTry()

    def names_with(self, root: str, other: str) -> list[str]:
        """The names of the patterns that end in one operator and contain another."""
        if (root, other) not in self._names_with:
            self._names_with[root, other] = [
                name
                for name, patterns in self.patterns.items()
                if any({root, other} <= {call.operator for call in one.source} for one in patterns)
                and any(call.operator == root for one in patterns for call in root_ops(one.source))
            ]
        return self._names_with[root, other]

    def _note_op(self, entry: re.Match[str], attempt: PatternTry) -> None:
        address = int(entry["address"], 16)
        if entry["action"] == "Create":
            attempt.created.append(number := len(self.operators))
            self._alive[address] = number
            self.operators.append(entry["operator"])
        elif address in self._alive:
            attempt.erased.append(self._alive.pop(address))

    def _number_at(self, address: int) -> list[int]:
        starts = range(address, address - _FARTHEST_OFFSET, -8)
        return next(([self._alive[start]] for start in starts if start in self._alive), [])


def root_ops(source: Sequence[PatternOp]) -> list[PatternOp]:
    """The ops of a pattern whose results it does not use itself. Matching starts from them."""
    used = {name for call in source for name in call.inputs}
    return [call for call in source if used.isdisjoint(call.outputs)]


def _read_patterns(text: str) -> dict[str, list[DrrPattern]]:
    """The patterns of each name. A family of patterns may share one."""
    found: dict[str, list[DrrPattern]] = defaultdict(list)
    for graph in _GRAPH.finditer(text):
        calls = [PatternOp(operator, used.split(), made.split()) for operator, used, made in _CALL.findall(graph[3])]
        if graph[1] == "source":
            found[graph[2]].append(DrrPattern(calls, []))
        elif found[graph[2]]:
            found[graph[2]][-1].result.extend(calls)
    return found
