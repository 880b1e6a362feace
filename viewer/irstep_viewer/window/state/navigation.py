"""The commands that look for a place in the trace and go there: another rule or pass, a breakpoint, a fault."""

from irstep.ir import Problem
from irstep.trace import PassRecord
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.window.state.breakpoints import Breakpoint
from irstep_viewer.window.state.model import Annotation, Model
from irstep_viewer.window.state.step_runs import other_rule

_MOST_MARKED = 20


def to_other_rule(model: Model, forward: bool = True) -> None:
    """Go to the nearest step that is not of the current rule."""
    if model.cursor.step is None:
        (model.forward if forward else model.back)()
    elif (number := other_rule(model.cursor, forward)) or not forward:
        model.seek(number or 0)
    else:
        model.seek_end()


def next_pass(model: Model) -> None:
    """Go to the first step of the next pass that has one; or from a pass's row, to that pass's row."""
    number, trace = model.cursor.number, model.cursor.trace
    following = trace.pass_of(number).steps.stop if number else 1
    if following <= len(trace.steps) and model.is_on_pass:
        model.show_pass(trace.pass_of(following))
    elif following <= len(trace.steps):
        model.seek(following)
    else:
        model.seek_end()


def previous_pass(model: Model) -> None:
    """Go to the first step of this pass, or from there to that of the previous pass."""
    earlier = model.steps_behind - (model.cursor.step is not None)
    if model.is_on_pass and earlier:
        model.show_pass(model.cursor.trace.pass_of(earlier))
    else:
        model.seek(model.cursor.trace.pass_of(earlier).steps.start if earlier else 0)


def continue_to_breakpoint(model: Model, forward: bool = True) -> None:
    """Go to the nearest step that hits a breakpoint; without one, to the end or the start."""
    cursor = model.cursor
    later = range(model.steps_behind + 1, len(cursor.trace.steps) + 1)
    earlier = range(model.steps_behind - (cursor.step is not None), 0, -1)
    number = model.stops().first(later if forward else earlier) if model.breakpoints else None
    if number is None:
        model.seek_offset(len(cursor.trace.journal) if forward else 0)
    elif Breakpoint("check") in model.breakpoints and (failed := model.failed_checks_at(number)):
        model.show_finding(failed[0])
    else:
        model.seek(number)


def next_failure(model: Model) -> None:
    """Show the next failed check, wrapping round to the first; or else the pass at which the compiler failed."""
    assert model.run is not None
    failures, is_shown = model.run.failures, model.annotation is not None
    if failures:
        later = (found for found in failures if found.step >= model.cursor.number + is_shown)
        model.show_finding(next(later, failures[0]))
    elif record := model.run.failed_pass:
        show_failed_pass(model, record)


def show_failed_pass(model: Model, record: PassRecord) -> None:
    """Go to the end of a compiler's pass that failed, and to the op that its message is about."""
    from irstep.analysis.checks.compiler_errors import ops_at_fault

    model.seek_end(record)
    if record.end and (ids := tuple(op.id for op in ops_at_fault(record, model.cursor.module))):
        cause = record.end.diagnostic.strip().partition("\n")[0]
        doubt = f"{len(ids):,} ops fit the message, and the first is selected. " * (len(ids) > 1)
        marks = Overlay(blamed=ids[:_MOST_MARKED])
        model.visit(ids[0], annotation=Annotation(marks, f"The pass {record.name} failed", doubt + cause))


def show_problem(model: Model, problem: Problem) -> None:
    """Go to the op at which the reader met a problem, or to the nearest one above its line."""
    model.seek(0)
    id = problem.op
    if id is None:
        above = (op for op in model.cursor.module.ops() if 0 < op.line <= problem.line)
        id = max(above, key=lambda op: op.line, default=model.shown_graph).id
    title = "The compiler's error" if problem.severity == "diagnostic" else f"Line {problem.line:,}"
    model.visit(id, annotation=Annotation(Overlay(blamed=(id,)), title, problem.message))
