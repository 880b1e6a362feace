import shlex
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import replace

from irstep.jobs import Job, plan
from irstep.output import require_module_fits, require_writable, write_module
from irstep.runs.validity import require_valid
from irstep.textutil import counted
from irstep.trace import ORIGINS, Cursor, Event, Step, Trace
from irstep.trace.templates import roles_of, summary_of
from irstep.trace.verify import require_no_error
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report, say
from irstep_viewer.cli.tracing import follow, other_traces


@click.command("run")
@options.job()
@options.output("Write the result, in the input's format.")
@click.option("--trace", type=click.Path(readable=False), metavar="T.irstep", help="Save the steps as a trace file.")
@click.option("--step", type=click.IntRange(min=0), metavar="N", help="With -o, write the IR after step N.")
@click.option("--weights", is_flag=True, help="Put a model's weights in the trace too.")
@options.as_json
def command(job: Job, output: str | None, trace: str | None, step: int | None, weights: bool, as_json: bool) -> None:
    """Run passes and list their steps; without -p, list the steps of a run or trace."""
    options.require_one_stream(output, as_json)
    options.require_one_stream(trace, as_json)
    options.require_rules_in_use(job)
    if output and output == trace:
        raise click.UsageError("-o and --trace name the same file")
    if step is not None and not output:
        raise click.UsageError("--step picks the IR that -o writes, so it needs -o")
    for path in filter(None, (output, trace)):
        require_writable(path, inputs=job.files)
    planned = replace(plan(job), will_be_saved=bool(trace))
    steps: list[dict[str, Any]] = []
    ops_before = None

    def on_event(cursor: Cursor, event: Event) -> None:
        nonlocal ops_before
        if isinstance(event, Step):
            steps.append(_describe(cursor, with_names=as_json))
        elif ops_before is None and not cursor.offset:
            ops_before = cursor.module.size()

    cursor = follow(planned, on_event)
    ops_after = cursor.module.size()
    if step is not None:
        _go_to_valid_step(cursor, step)
    if output:
        require_module_fits(output, cursor.module)
    data = {"ops_before": ops_after if ops_before is None else ops_before, "ops_after": ops_after, "steps": steps}
    if caveats := _pass_caveats(cursor.trace):
        data["caveats"] = caveats
    if omissions := cursor.trace.omissions:
        data["not_recorded"] = omissions
    if "-" not in (output, trace):
        report(as_json, data, _lines(cursor.trace, data, with_output=not job.passes))
    else:
        doubts = [f"step {step['index']}: {step['caveat']}" for step in steps if "caveat" in step]
        say([f"unsure: {line}" for line in (*doubts[:1], *_caveat_lines(data))], err=True)
    if trace:
        from irstep.trace_file import save

        save(trace, [cursor.trace, *other_traces(planned)], inputs=job.files, weights=weights)
    require_no_error(cursor)
    if output:
        write_module(output, cursor.module, inputs=job.files)


def _go_to_valid_step(cursor: Cursor, number: int) -> None:
    """Go to the step whose IR is to be written, and say so if the compiler may never have had that IR."""
    cursor.seek(number)
    record = cursor.current_pass
    offer = f"--from {shlex.quote(record.start.snapshot)} gives the dump after the pass." if record else ""
    if caveat := require_valid(cursor, offer).sentence:
        say([f"{caveat} {offer}"], err=True)


def _describe(cursor: Cursor, with_names: bool) -> dict[str, Any]:
    """The last step, as JSON has it. The listing only counts its ops, so they are named only `with_names`."""
    trace, module = cursor.trace, cursor.module
    number, step = len(trace.steps), trace.steps[-1]
    created, changed, erased = (
        [op.label if with_names else "" for op in module.counted_ops(ids)] for ids in step.change
    )
    roles = roles_of(module, step) if with_names else {}
    described = {
        "index": number,
        "pass": trace.passes[-1].name,
        "rule": step.rule,
        "kind": step.kind,
        "origin": step.origin,
        "summary": summary_of(trace, module, number),
        "matched": {role: ", ".join([node.label for node in nodes]) for role, nodes in roles.items()},
        "created": created,
        "changed": changed,
        "erased": erased,
    }
    described |= {key: text for key in ("output", "caveat", "further_rules") if (text := getattr(step, key))}
    if step.kind == "refusal":
        described["cycle"] = [module.op(id).label for id in step.cycle]
    if step.kind == "error":
        described["traceback"] = step.note
    return described


def _pass_caveats(trace: Trace) -> list[dict[str, str]]:
    """Each caveat once, though a pipeline may repeat its pass."""
    first = {record.end.caveat: record.name for record in reversed(trace.passes) if record.end and record.end.caveat}
    return [{"pass": name, "caveat": caveat} for caveat, name in reversed(first.items())]


def _caveat_lines(data: dict[str, Any]) -> list[str]:
    return [f"{entry['pass']}: {entry['caveat']}" for entry in data.get("caveats", ())]


def _lines(trace: Trace, data: dict[str, Any], with_output: bool) -> Iterator[str]:
    """The listing. What a running rule prints has reached the terminal already, so only a stored trace lists it."""
    width = max((len(step.rule) for step in trace.steps), default=0)
    for record in trace.passes:
        if not record.steps:
            continue
        origin = ORIGINS[record.start.origin].label
        title = " › ".join((*record.start.groups, f"{record.name} {record.start.target}".strip()))
        yield title + (origin and f" ({origin})")
        for step in data["steps"][record.steps.start - 1 : record.steps.stop - 1]:
            marks = [f"{mark}{len(step[key])}" for mark, key in (("+", "created"), ("-", "erased")) if step[key]]
            effect = "refused" if step["kind"] == "refusal" else " ".join(marks)
            summary = step["summary"] + " (observed)" * (step["origin"] == "observed" != record.start.origin)
            yield f"{step['index']:>6}  {step['rule']:<{width}}  {effect:<9}  {summary}".rstrip()
            if with_output:
                yield from (f"        | {line}" for line in step.get("output", "").splitlines())
            if "caveat" in step:
                yield f"        unsure: {step['caveat']}"
            yield from (f"        {line}" for line in step.get("traceback", "").splitlines()[:-1])
    yield from (f"unsure: {line}" for line in _caveat_lines(data))
    yield from (f"incomplete recording: {line}" for line in trace.omissions)
    yield f"{counted(len(trace.steps), 'step')}; {data['ops_before']:,} ops before, {data['ops_after']:,} after"
