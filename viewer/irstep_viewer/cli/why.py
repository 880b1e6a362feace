from typing import Any

import click
from msgspec.structs import replace

from irstep.ir import Module, Operation, Value
from irstep.ir.lookup import find_node
from irstep.jobs import Job, Plan, plan
from irstep.passes import find_passes
from irstep.rewrite import Pass, Pipeline, Verdict, why
from irstep.rewrite.passes import require_format
from irstep.rewrite.why import survey
from irstep.runs.why_not import (
    CompilerAnswers,
    ask_about_pattern,
    ask_compiler,
    is_compiler_run,
    labels_then,
    seek_fusion_pass,
    seek_nodes,
)
from irstep.textutil import counted, first_few
from irstep.trace import Cursor
from irstep.trace.fired import what_fired
from irstep_viewer.cli import options
from irstep_viewer.cli.nodes import explaining_lookups
from irstep_viewer.cli.report import prints_aside, report
from irstep_viewer.cli.tracing import at_step, other_traces

_MOST_MISSES = 20
_MOST_SERIES = 8


@click.command("why")
@options.job()
@click.option(
    "--at", metavar="NODE", help="A name, an operator, :LINE or SOURCE:LINE. Without it, list matches and near misses."
)
@click.option("--with", "other", metavar="NODE", help="Ask why the two nodes are not fused.")
@click.option("--pattern", metavar="NAME", help="Ask where a real compiler's pattern came nearest to matching.")
@options.step
@options.as_json
def command(job: Job, at: str | None, other: str | None, pattern: str | None, step: int | None, as_json: bool) -> None:
    """Say why each rule of a pass matches at a node, or does not. Exits with 1 if none matches.

    On a real compiler's run and without -p, give the compiler's own answer.
    """
    if other and not at:
        raise click.UsageError("--with needs --at")
    if pattern and (at or job.passes):
        raise click.UsageError("--pattern goes with neither --at nor -p")
    if not (job.passes or at or pattern):
        raise click.UsageError("name a pass with -p; or in a real compiler's run, an op with --at or a --pattern")
    planned = _plan_for(job, step)
    cursor = at_step(planned, step)
    if pattern and is_compiler_run(cursor.trace):
        raise SystemExit(0 if _report_pattern(planned, cursor, pattern, as_json) else 1)
    if at and not job.passes and is_compiler_run(cursor.trace):
        with explaining_lookups(planned, cursor):
            raise SystemExit(0 if _report_compiler(cursor, [at, *filter(None, [other])], step, as_json) else 1)
    if not job.passes and not other:
        raise click.UsageError("this is not a real compiler's run, so name the pass to ask about with -p")
    module = cursor.module
    module.require_whole()
    with prints_aside(), explaining_lookups(planned, cursor):
        passes = find_passes(job.passes, job.rule_files, asked_for=job.path)
        require_format(module, passes)
        if at and other:
            answers, lines = _fusion(find_node(module, at), find_node(module, other))
        else:
            answers, lines = _rules(module, at, passes, job.options.release)
    report(as_json, {"rules": answers}, lines or ["No rule comes near to matching"])
    raise SystemExit(0 if any(answer["matches"] for answer in answers) else 1)


def _report_pattern(planned: Plan, cursor: Cursor, pattern: str, as_json: bool) -> bool:
    """Print a pattern's nearest misses in the whole run. Returns whether it matched anywhere."""
    found = ask_about_pattern(cursor.trace, pattern)
    is_tried = any(one.rule == pattern for one in what_fired(cursor.trace))
    if not is_tried and (others := _series_with(pattern, planned)):
        elsewhere = f"The compiler reported on {pattern} in {first_few(others, _MOST_SERIES)}"
        found = found._replace(silence=f"{elsewhere}, and not in {planned.series}. Pick a series with --series.")
    nearest = found._replace(refusals=found.refusals[:_MOST_MISSES])
    data, lines = _answers(cursor, found if as_json else nearest, names_root=True)
    if more := len(found.refusals) - len(nearest.refusals):
        lines.insert(_MOST_MISSES, f"and {counted(more, 'further reason')}, which --json lists")
    report(as_json, data, lines)
    return bool(found.steps)


def _series_with(pattern: str, planned: Plan) -> list[str]:
    """The other series of the run in which the compiler tried the pattern."""
    return [trace.name for trace in other_traces(planned) if any(one.rule == pattern for one in what_fired(trace))]


def _report_compiler(cursor: Cursor, spellings: list[str], step: int | None, as_json: bool) -> bool:
    """Print what the compiler said of one node or two. Returns whether a rule matched them."""
    nodes = seek_nodes(cursor, spellings)
    data, answers = _answers(cursor, ask_compiler(cursor, nodes), names_root=False)
    place = f"after step {cursor.number}" if cursor.number else "in the input"
    lines = [f"{' and '.join(node.label for node in nodes)}, {place}", *answers]
    is_match = bool(data["matches"])
    if len(nodes) == 2:
        at_fusion = seek_fusion_pass(cursor, nodes) if step is None else None
        first, second = at_fusion.nodes if at_fusion else nodes
        rules, own = _fusion(first, second, were_two=nodes[0] is not nodes[1])
        data["rules"] = rules
        if at_fusion:
            place = f"at the start of the pass {at_fusion.record.name}"
            data["judged_at"] = {"pass": at_fusion.record.name, "step": cursor.number, "changes": at_fusion.changes}
            own = [*at_fusion.changes, *own]
        lines += [f"irstep's own view {place}, which is not the compiler's:", *(f"  {line}" for line in own)]
        is_match = is_match or (not data["compiler"] and rules[0]["matches"])
    report(as_json, data, lines)
    return is_match


def _answers(cursor: Cursor, found: CompilerAnswers, names_root: bool) -> tuple[dict[str, Any], list[str]]:
    """The compiler's answers, as JSON and as lines."""
    trace, said, lines = cursor.trace, [], [*filter(None, [found.silence])]
    for answer, labels in zip(found.refusals, labels_then(cursor, found.refusals), strict=True):
        refusal, name = answer.refusal, answer.record.name
        said.append(
            {"pass": name, "rule": refusal.rule, "reason": answer.reason, "nodes": labels, "step": refusal.step}
        )
        others = f" at {', '.join(labels)}" * (len(labels) > (not names_root))
        times = f", {answer.times:,} times" * (answer.times > 1)
        lines.append(f"{name}: {refusal.rule} failed{others} (step {refusal.step}{times}): {answer.reason}")
    matches = [{"pass": trace.pass_of(n).name, "rule": trace.step(n).rule, "step": n} for n in found.steps]
    lines += ["{pass}: {rule} matched (step {step})".format_map(match) for match in matches]
    return {"compiler": said, "matches": matches, "step": cursor.number, "note": found.silence}, lines


def _plan_for(job: Job, step: int | None) -> Plan:
    """On a real run, the step is the run's and the passes are only asked about."""
    planned = plan(replace(job, passes=()))
    if step and planned.history is None:
        planned = replace(planned, job=job)
    return planned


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


def _fusion(
    first: Operation | Value, second: Operation | Value, were_two: bool = False
) -> tuple[list[dict[str, Any]], list[str]]:
    """irstep's view of fusing two nodes. `were_two` says that they differed at an earlier step."""
    from irstep.passes.fusion import Obstacles, Reason, why_not_fused

    found = why_not_fused(first, second)
    if were_two and first is second:
        found = Obstacles(True, [Reason("place", f"the two are one op already, {first.label}", [first])])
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
