"""Errands that run rules' code to answer a question. Their answers are plain data."""

from collections.abc import Sequence
from typing import NamedTuple

from irstep.errors import IrstepError
from irstep.ir import Operation, Value
from irstep.jobs import Job
from irstep.passes import all_passes
from irstep.rewrite import Pass, Pipeline, Verdict, nearest_misses, why
from irstep.trace import Cursor
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.window.worker.replica import Replica

_MOST_MISSES = 30


class PassEntry(NamedTuple):
    name: str
    summary: str
    rules: int
    files: frozenset[str]
    """Those that hold its rules."""


class Answer(NamedTuple):
    title: str
    sentence: str
    holds: bool | None
    """Whether the rule matches; None for a plain fact."""
    overlay: Overlay
    root: int | None = None


class Explanation(NamedTuple):
    sections: dict[str, list[Answer]]
    passes: Sequence[str] = ()
    """Those that could be asked about."""


def list_passes(replica: Replica, rule_files: Sequence[str]) -> list[PassEntry]:
    """The passes that fit the module's format."""
    return [
        PassEntry(entry.name, entry.summary, len(entry.rules), frozenset(rule.info().file for rule in entry.rules))
        for entry in _fitting(replica.cursor, rule_files)
    ]


def explain_rules(replica: Replica, job: Job, names: Sequence[str], id: int | None) -> Explanation:
    """Why the rules of these passes, or else of all, do not fire at a node; without one, where they come nearest."""
    cursor = replica.cursor
    module, release, fitting = cursor.module, job.options.release, _fitting(cursor, job.rule_files)
    asked = [entry for entry in fitting if not {entry.name, *entry.aliases}.isdisjoint(names)] or fitting
    rules = list(dict.fromkeys(rule for entry in asked for rule in entry.rules))
    if id is None:
        sections = {"Nearest misses": nearest_misses(module, rules, release, _MOST_MISSES)}
    else:
        node = _node(cursor, id)
        verdicts = why(node, rules, module, release)
        sections = {
            "Would match": [verdict for verdict in verdicts if verdict.matches],
            "Nearest miss first": [verdict for verdict in verdicts if not verdict.matches],
        }
    answers = {title: list(map(_answer, verdicts)) for title, verdicts in sections.items()}
    return Explanation(answers, [entry.name for entry in fitting])


def explain_fusion(replica: Replica, ids: Sequence[int]) -> Explanation:
    from irstep.passes.fusion import Reason, why_not_fused

    obstacles = why_not_fused(_node(replica.cursor, ids[0]), _node(replica.cursor, ids[1]))
    path = [op.id for op in obstacles.path]

    def answer(reason: Reason, holds: bool | None) -> Answer:
        if path and reason.kind == "path":
            overlay = Overlay.of_path(path, (path[0], path[-1]))
        else:
            overlay = Overlay.of_path((), ids, [node.id for node in reason.nodes if node.id not in ids])
        return Answer(reason.kind.capitalize(), reason.sentence, holds, overlay)

    facts = [answer(reason, None) for reason in obstacles.facts]
    policy = [answer(reason, obstacles.fusible) for reason in obstacles.policy]
    return Explanation({"What the IR says": facts, "irstep's policy, not a compiler's": policy})


def _fitting(cursor: Cursor, rule_files: Sequence[str]) -> list[Pass | Pipeline]:
    known: dict[str, Pass | Pipeline] = {}
    for entry in all_passes(rule_files):
        if not entry.formats or cursor.module.format.name in entry.formats:
            known.setdefault(entry.name, entry)
    return list(known.values())


def _node(cursor: Cursor, id: int) -> Operation | Value:
    node = cursor.module.nodes[id] if id < len(cursor.module.nodes) else None
    owner = node.op if isinstance(node, Value) else node
    if not isinstance(node, Operation | Value) or (isinstance(owner, Operation) and not owner.alive):
        raise IrstepError("It does not exist at this step. History says where it does.")
    return node


def _answer(verdict: Verdict) -> Answer:
    title = verdict.rule.info().title
    return Answer(title, verdict.sentence, verdict.matches, Overlay.of_verdict(verdict), verdict.root.id)
