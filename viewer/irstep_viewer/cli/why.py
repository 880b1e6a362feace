import dataclasses
from typing import Any

import click
from msgspec.structs import replace

from irstep.ir import Module, Operation, Value
from irstep.ir.lookup import find_node
from irstep.jobs import Job, plan
from irstep.passes import find_passes
from irstep.rewrite import Pass, Pipeline, Verdict, why
from irstep.rewrite.passes import require_format
from irstep.rewrite.why import survey
from irstep_viewer.cli import options
from irstep_viewer.cli.report import prints_aside, report
from irstep_viewer.cli.tracing import at_step


@click.command("why")
@options.job()
@click.option("--at", metavar="NODE", help="A name from the text or :LINE. Without it, list matches and near misses.")
@click.option("--with", "other", metavar="NODE", help="Ask why the two nodes are not fused.")
@options.step
@options.as_json
def command(job: Job, at: str | None, other: str | None, step: int | None, as_json: bool) -> None:
    """Say why each rule of a pass matches at a node, or does not. Exits with 1 if none matches."""
    if other and not at:
        raise click.UsageError("--with needs --at")
    if not job.passes and not other:
        raise click.UsageError("name the pass to ask about with -p")
    module = _module_at(job, step)
    module.require_whole()
    with prints_aside():
        passes = find_passes(job.passes, job.rule_files, asked_for=job.path)
        require_format(module, passes)
        if at and other:
            answers, lines = _fusion(find_node(module, at), find_node(module, other))
        else:
            answers, lines = _rules(module, at, passes, job.options.release)
    report(as_json, {"rules": answers}, lines or ["No rule comes near to matching"])
    raise SystemExit(0 if any(answer["matches"] for answer in answers) else 1)


def _module_at(job: Job, step: int | None) -> Module:
    """On a real run, the step is the run's and the passes are only asked about."""
    planned = plan(replace(job, passes=()))
    if step and planned.history is None:
        planned = dataclasses.replace(planned, job=job)
    return at_step(planned, step).module


def _rules(
    module: Module, at: str | None, passes: list[Pass | Pipeline], release: str | None
) -> tuple[list[dict[str, Any]], list[str]]:
    rules = list(dict.fromkeys(rule for entry in passes for rule in entry.rules))
    verdicts = why(find_node(module, at), rules, module, release) if at else survey(module, rules, release)
    answers = [_describe(verdict) for verdict in verdicts]
    lines = [f"{a['rule']} {'matches' if a['matches'] else 'misses'} at {a['at']}: {a['reason']}" for a in answers]
    lines = [line + (v.caveat and f"\n    unsure: {v.caveat}") for line, v in zip(lines, verdicts, strict=True)]
    return answers, lines


def _describe(verdict: Verdict) -> dict[str, Any]:
    return {
        "rule": verdict.rule.name,
        "matches": verdict.matches,
        "reason": verdict.reason,
        "nodes": [node.label for node in verdict.blame or [verdict.root]],
        "at": verdict.root.label,
        "line": verdict.root.line,
    } | ({"caveat": verdict.caveat} if verdict.caveat else {})


def _fusion(first: Operation | Value, second: Operation | Value) -> tuple[list[dict[str, Any]], list[str]]:
    from irstep.passes.fusion import why_not_fused

    found = why_not_fused(first, second)
    reasons = found.facts + found.policy
    answer = {
        "rule": "fuse",
        "matches": found.fusible,
        "reason": "; ".join(reason.sentence for reason in reasons),
        "nodes": [op.label for op in found.path] or [first.label, second.label],
        "facts": [reason.sentence for reason in found.facts],
        "policy": [reason.sentence for reason in found.policy],
    }
    return [answer], [f"{reason.kind}: {reason.sentence}" for reason in reasons]
