"""The titles and sentences with which the window describes steps, passes and nodes."""

from itertools import chain
from typing import NamedTuple

from irstep.ir import Kind, Operation, Value
from irstep.textutil import counted, shortened
from irstep.trace import ORIGINS, PassRecord, Step, Trace
from irstep.trace.templates import name_nodes, summary_of
from irstep_viewer.picture.text.passes import pass_caption
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.job_run import JobRun, Phase
from irstep_viewer.window.state.model import Model

_LONGEST_DETAIL = 40
_MOST_OPERANDS = 8


class OriginLabel(NamedTuple):
    """The word and the sentence that say how a pass's steps are known."""

    word: str
    sentence: str


def caption(model: Model) -> tuple[str, str]:
    """A title and a sentence for the picture."""
    assert model.run is not None
    if model.annotation is not None:
        return model.annotation.title, model.annotation.sentence
    cursor, run = model.cursor, model.run
    trace, record = cursor.trace, cursor.current_pass
    if cursor.step is not None:
        title = trace.rule_of(cursor.number).title
        title += {"error": " failed", "refusal": ": refused"}.get(cursor.step.kind, "")
        title += " (unsure)" if cursor.step.caveat else ""
        return title, summary_of(trace, cursor.module, cursor.number)
    if record is None:
        doubt = "" if trace.steps else _first_caveat(trace)
        return (
            "Before the pass" if run.passes_before else "Input",
            f"{counted(run.input_ops, 'op')}. {_next_action_hint(run)}{doubt}",
        )
    assert record.end is not None
    if model.is_on_pass:
        leads_on = record.steps and model.view_kind is ViewKind.TEXT
        title, sentence = pass_caption(trace, record, run.input_ops)
        return title, sentence + " Click a changed line to go to its step." * bool(leads_on)
    if cursor.offset == len(trace.journal) and run.is_traced and trace.steps:
        totals = f"{counted(len(trace.steps), 'step')} took {run.input_ops:,} ops to {record.end.ops:,}."
        return "Result", totals + _first_caveat(trace)
    return f"After {record.name}", outcome(record)


def _first_caveat(trace: Trace) -> str:
    """The first reason why the compiler's result may differ, with a blank before it; empty if there is none."""
    steps = (f" Step {number} is unsure. {step.caveat}" for number, step in enumerate(trace.steps, 1) if step.caveat)
    passes = (f" {record.end.caveat}" for record in trace.passes if record.end and record.end.caveat)
    return next(chain(steps, passes), "")


def context(model: Model) -> str:
    """The pass of the current step, and how its steps are known."""
    record = model.cursor.current_pass
    if record and model.is_on_pass and model.annotation is None:
        known = origin_label(record)
        return f"the whole pass, {known.word}" if known else "the whole pass"
    if record is None or model.cursor.step is None or model.annotation is not None:
        return ""
    known = origin_label(record, model.cursor.step)
    return f"{known.word} in {record.name}" if known else record.name


def outcome(record: PassRecord) -> str:
    end = record.end
    if end is None:
        return "The pass has not ended."
    if end.diagnostic:
        return "The pass failed."
    if end.changed is None:
        return "What it changed is unknown, since a dump is missing."
    if not end.changed:
        return "It changed nothing."
    if not record.steps:
        return "It changed the IR, but has no step of its own."
    return (
        f"{counted(len(record.steps), 'step')} made {end.created:,} ops and erased {end.erased:,}, leaving {end.ops:,}."
    )


def origin_label(record: PassRecord, step: Step | None = None) -> OriginLabel | None:
    """How a step of a pass is known, or without one how the pass is; None if irstep ran the pass itself."""
    end, origin = record.end, ORIGINS[(step or record.start).origin]
    if not origin.label:
        return None
    if end is not None and end.changed is None:
        return OriginLabel("unknown", "A dump before or after this pass is missing.")
    is_approximate = end is not None and end.approximate and not origin.has_rule
    return OriginLabel("approximate" if is_approximate else origin.label, origin.explanation)


def check_summary(run: JobRun) -> str:
    findings = run.trace.findings
    if failed := run.failed_checks:
        return f"step {failed[0].step:,} is the first to fail a check" if failed[0].step else "the input fails a check"
    if run.command_failures:
        return "the recorded command failed"
    if run.phase is not Phase.DONE:
        return {Phase.CANCELLED: "cancelled", Phase.FAILED: "stopped by an error"}.get(run.phase, "")
    steps = run.trace.steps
    if steps and steps[-1].kind == "error":
        return f"a rule fails at step {len(steps):,}"
    if run.trace.omissions:
        return "no check fails, but the recording is incomplete"
    if findings:
        return f"no check fails; {counted(len(findings), 'place')} not checked"
    if len(steps) > 1:
        return f"all {len(steps):,} steps pass the checks"
    return "the step passes the checks" if steps else "the input passes the checks"


def describe_node(node: Operation | Value) -> str:
    """A node on one line, such as `%4 = Assign(m, %3, %2)`, in the same form for every format that has values."""
    if isinstance(node, Value):
        return describe_node(node.op) if node.op and len(node.op.results) == 1 else name_nodes([node])
    format = node.module.format
    if node is node.module.root:
        return "the module"
    if not format.has_values:
        return format.summary(node)
    if node.results and node.results[0].kind is Kind.SYMBOL:
        return node.label
    return f"{node.label} = {describe_call(node)}" if node.results else describe_call(node)


def describe_call(op: Operation) -> str:
    """The operator and its operands, followed by what its picture adds, such as a scalar argument."""
    operands = [name_nodes([value]) for value in op.operands[:_MOST_OPERANDS]]
    if len(op.operands) > _MOST_OPERANDS:
        operands.append(f"… {len(op.operands) - _MOST_OPERANDS:,} more")
    format = op.module.format
    name, detail = format.labels.operator(op.name), format.detail(op)
    if not operands:
        return f"{name}({detail})"
    return f"{name}({', '.join(operands)}) {shortened(detail, _LONGEST_DETAIL)}".rstrip()


def _next_action_hint(run: JobRun) -> str:
    if steps := len(run.trace.steps):
        return f"Press → for the first of {counted(steps, 'step')}." if steps > 1 else "Press → for the only step."
    if not (run.job.passes or run.expected_passes):
        return "Choose Run passes to step through rewrites."
    if not run.is_traced:
        return "Steps are still being computed." if run.busy else "No step was taken."
    return "No rule matched: Why not? lists the nearest misses." if run.job.passes else "No pass changed the IR."


def graph_name(graph: Operation) -> str:
    return "whole file" if graph is graph.module.root else graph.label


def sentence(clause: str) -> str:
    """The clause with a full stop. It is not capitalised, since it may start with a name."""
    return clause if clause.endswith((".", "?", "!")) or not clause else f"{clause}."
