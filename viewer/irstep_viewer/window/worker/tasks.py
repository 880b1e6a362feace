"""Tasks that run in a worker process: queries, reducing and saving. Their results are plain data.

The window imports this file as it starts, so each task imports the heavy modules that it needs.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from irstep.errors import IrstepError
from irstep.ir import Operation, Value
from irstep.jobs import Job, Plan, plan
from irstep.output import write_module
from irstep.trace import CheckSummary, Cursor, Event, Finding, PassStart
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.window.worker.tracing import Replica

if TYPE_CHECKING:
    from irstep.compare.text.listing import PrintedEntry
    from irstep.rewrite import Pass, Pipeline, Verdict

_MOST_MISSES = 30


class PassEntry(NamedTuple):
    """A pass as the Run passes dialog lists it."""

    name: str
    summary: str
    rules: int
    files: frozenset[str]
    """The files that define its rules."""


class WhyNotAnswer(NamedTuple):
    """One entry of the Why not? panel."""

    title: str
    sentence: str
    holds: bool | None
    """Whether the rule matches; None for a plain fact."""
    overlay: Overlay
    root: int | None = None


class Explanation(NamedTuple):
    """The content of the Why not? panel, by section."""

    sections: dict[str, list[WhyNotAnswer]]
    passes: Sequence[str] = ()
    """The names of all passes that apply to the module."""


def list_passes(replica: Replica, rule_files: Sequence[str]) -> list[PassEntry]:
    """The passes that fit the module's format."""
    return [
        PassEntry(entry.name, entry.summary, len(entry.rules), frozenset(rule.info().file for rule in entry.rules))
        for entry in _fitting(replica.cursor, rule_files)
    ]


def explain_rules(replica: Replica, job: Job, names: Sequence[str], id: int | None) -> Explanation:
    """Explain why the rules of the named passes, or of all, do not match a node; without a node, list near misses."""
    from irstep.rewrite import nearest_misses, why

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

    def answer(reason: Reason, holds: bool | None) -> WhyNotAnswer:
        if path and reason.kind == "path":
            overlay = Overlay.of_path(path, (path[0], path[-1]))
        else:
            overlay = Overlay.of_path((), ids, [node.id for node in reason.nodes if node.id not in ids])
        return WhyNotAnswer(reason.kind.capitalize(), reason.sentence, holds, overlay)

    facts = [answer(reason, None) for reason in obstacles.facts]
    policy = [answer(reason, obstacles.fusible) for reason in obstacles.policy]
    return Explanation({"What the IR says": facts, "irstep's policy, not a compiler's": policy})


def _fitting(cursor: Cursor, rule_files: Sequence[str]) -> list[Pass | Pipeline]:
    from irstep.passes import all_passes

    known: dict[str, Pass | Pipeline] = {}
    for entry in all_passes(rule_files):
        if entry.supports(cursor.module.format):
            known.setdefault(entry.name, entry)
    return list(known.values())


def _node(cursor: Cursor, id: int) -> Operation | Value:
    node = cursor.module.nodes[id] if id < len(cursor.module.nodes) else None
    owner = node.op if isinstance(node, Value) else node
    if not isinstance(node, Operation | Value) or (isinstance(owner, Operation) and not owner.alive):
        raise IrstepError("It does not exist at this step. History says where it does.")
    return node


def _answer(verdict: Verdict) -> WhyNotAnswer:
    title = verdict.rule.info().title
    sentence = f"{verdict.sentence.rstrip('.')}. {verdict.caveat}" if verdict.caveat else verdict.sentence
    return WhyNotAnswer(title, sentence, verdict.matches, Overlay.of_verdict(verdict), verdict.root.id)


def print_entries(replica: Replica, offsets: Sequence[int], ids: Sequence[list[int]]) -> list[list[PrintedEntry]]:
    """For each offset of the journal, some entries of the text there."""
    from irstep.compare.text.listing import Listing

    cursor, printed = replica.cursor, []
    nodes: Sequence[Any] = cursor.module.nodes
    for offset, own in zip(offsets, ids, strict=True):
        cursor.seek_offset(offset)
        listing = Listing(cursor.module)
        printed.append([listing.print(nodes[id]) for id in own])
    return printed


def costs_after_passes(replica: Replica) -> dict[str, list[int | None]]:
    """The entry graph's estimated FLOPs and result bytes: in the input, and after each pass that has ended."""
    from irstep.analysis.layers import Layer
    from irstep.analysis.layers.dataflow import Dataflow

    cursor, totals = replica.cursor, list[tuple[int | None, int | None]]()
    for record in (None, *(record for record in cursor.trace.passes if record.end)):
        if record is not None and record.changed is False:
            totals.append(totals[-1])
            continue
        replica.report(record.name if record else "the input")
        cursor.seek_end(record) if record else cursor.seek(0)
        flow = Dataflow(cursor.module.format.entry(cursor.module))
        whole = Layer(flow, "", range(len(flow.ops)))
        totals.append((whole.flops, whole.bytes))
    return {"FLOP": [flops for flops, _ in totals], "B": [size for _, size in totals]}


def run_irs(replica: Replica, job: Job) -> list[Finding | CheckSummary]:
    return Plan(job, replica.cursor.trace.source).run_irs(replica.cursor, replica.report)


def reduced_text(replica: Replica, job: Job, finding: Finding) -> str | bytes:
    from irstep.reduction import reduce_job

    return reduce_job(job, progress=replica.report, finding=finding)


def write_pictures(replica: Replica, job: Job, out: str, graph: int | None, choices: dict[str, Any]) -> None:
    """Export pictures of the trace. `choices` are the keyword arguments of `export`."""
    from irstep_viewer.picture.export import export

    if out.lower().endswith(".png"):
        from irstep_viewer.window.canvas.png import render_png

        choices["png"] = render_png
    export(
        replica.cursor,
        out,
        graph=None if graph is None else replica.cursor.module.op(graph),
        inputs=job.files,
        progress=lambda done, total: replica.report(f"step {done + 1:,} of {total:,}"),
        **choices,
    )


def write_ir(replica: Replica, job: Job, out: str, offset: int) -> tuple[bool, str]:
    """Save the IR at a place of the journal, if it is valid. Returns whether it was saved, and what to say about it."""
    from irstep.runs.validity import ir_status

    replica.cursor.seek_offset(offset)
    status = ir_status(replica.cursor)
    if not status.problem:
        write_module(out, replica.cursor.module, inputs=job.files)
    return not status.problem, status.sentence


def write_trace(replica: Replica, job: Job, out: str, series: str, has_others: bool) -> None:
    """Save the trace. The shown series is stored first, so that the file opens on it."""
    from irstep.trace_file import save

    def watch(cursor: Cursor, event: Event) -> None:
        if isinstance(event, PassStart):
            replica.report(cursor.trace.name)

    replica.cursor.trace.name = series
    traces = [replica.cursor.trace]
    if has_others:
        traces += plan(job).other_traces(replica.report, watch)
    save(out, traces, inputs=job.files)


def write_rerun_trace(replica: Replica, series: str, number: int, tool: list[str], out: str) -> str:
    """Save the trace with the reported steps of one pass. If the tool reports none, return the reason instead."""
    from irstep.runs.rerunning import rerun_passes
    from irstep.trace_file import save

    tempfile.tempdir = str(Path(out).parent)  # the window removes that folder, even if it ends this process first
    replica.cursor.trace.name = series
    trace = rerun_passes(replica.cursor.trace, [number], tool, replica.report)
    start = trace.passes[number].start
    if start.origin != "recorded":
        return start.note or f"{tool[0]} reports no rewrite of {start.name} that irstep can map to a change."
    save(out, [trace])
    return ""
