"""Reads the log that `MS_SUBMODULE_LOG_v="{OPTIMIZER:0}"` switches on."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from irstep.errors import InputError
from irstep.ir.dumps import TextFile
from irstep.ir.reports import UnreadableReportsError

_ENTRY = re.compile(
    r"\] (?:RunFunc\] (?P<side>Start|End) (?P<optimizer>[^\s.]+)\.r(?P<round>\d+)\.(?:j\d+\.)?(?P<step>[^\s.]+)"
    r"|ApplySubstitutionsToIR\] (?P<inner_side>Start|End) substitution: (?P<substitution>\w+)"
    r"|DoTransform\] Replace (?P<replacement>.*(?:\n(?!\[[A-Z]+\] ).*)*))"
)
_REPLACEMENT = re.compile(r"(@[^{]*\{.*?\}|[^@].*?|@\S+) with ((?:@|ValueNode<).*?), by (\w+)", re.DOTALL)
_NODE = re.compile(r"@(.+?):([^{]*)(?:\{\[0\]: (.*)\})?", re.DOTALL)
_NEXT_INPUT = re.compile(r", \[\d+\]: ")
_LOG_NAME = re.compile(r"\.(?:log|txt|out|err)$|\bINFO\b|(?:^|/)[^./]+$")


class LoggedNode(NamedTuple):
    """A node as the log prints it."""

    graph: str
    name: str
    """A call's debug name, `param_x`, or a constant such as `ValueNode<Int64Imm> 1`."""
    inputs: tuple[str, ...] = ()
    """The callee and the operands of a call, each spelled like `name`."""


class Substitution(NamedTuple):
    """One logged replacement of a node, with the name of its rule."""

    rule: str
    old: LoggedNode
    new: LoggedNode


class StepName(NamedTuple):
    """A step of an optimizer, or one substitution of a step that applies them in turn. Each run of it is dumped."""

    optimizer: str
    round: str
    step: str


@dataclass
class OptimizerLog:
    """The log among a directory's files. It is looked for and read when a pass first asks."""

    files: Sequence[TextFile]
    dumps: Counter[StepName] = field(default_factory=Counter)
    """How many dumps each step has left."""

    def substitutions(self, step: StepName, run: int) -> list[Substitution]:
        """What one run of a step replaced. Raises `UnreadableReportsError`."""
        runs = self._runs.get(step, [])
        if not any(runs):
            return []
        if len(runs) != self.dumps[step]:
            raise UnreadableReportsError("The optimizer's log and these dumps do not come from the same whole run.")
        return list(map(_parse_substitution, runs[run]))

    @cached_property
    def _runs(self) -> dict[StepName, list[list[str]]]:
        for file in self.files:
            try:
                text = file.read()
            except InputError:
                continue
            if "DoTransform] " in text:
                return _split_into_runs(text)
        return {}


def may_be_log(file: TextFile) -> bool:
    return _LOG_NAME.search(file.name) is not None


def _split_into_runs(text: str) -> dict[StepName, list[list[str]]]:
    """The replacements of each run of each step, in the order in which the runs ended and were dumped."""
    runs: dict[StepName, list[list[str]]] = defaultdict(list)
    running: list[tuple[StepName, list[str]]] = []
    for entry in _ENTRY.finditer(text):
        if entry["side"] == "Start":
            running.append((StepName(*entry.group("optimizer", "round", "step")), []))
        elif not running:
            continue
        elif entry["inner_side"] == "Start":
            outer = running[-1][0]
            running.append((outer._replace(step=f"{outer.step}.{entry['substitution']}"), []))
        elif entry["replacement"]:
            running[-1][1].append(entry["replacement"])
        else:
            step, replacements = running.pop()
            runs[step].append(replacements)
    return runs


def _parse_substitution(text: str) -> Substitution:
    found = _REPLACEMENT.match(text)
    if found is None:
        raise UnreadableReportsError("This version of MindSpore logs substitutions in a form that irstep cannot read.")
    return Substitution(found[3], _parse_node(found[1]), _parse_node(found[2]))


def _parse_node(text: str) -> LoggedNode:
    found = _NODE.fullmatch(text)
    if found is None:
        return LoggedNode("", text)
    return LoggedNode(found[1], found[2], tuple(_NEXT_INPUT.split(found[3])) if found[3] else ())
