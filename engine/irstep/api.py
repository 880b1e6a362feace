"""The functions that `import irstep` offers."""

from collections.abc import Sequence
from os import fspath
from typing import TYPE_CHECKING, Literal

from irstep.ir import Module, Operation
from irstep.jobs import Job, Plan, plan
from irstep.numerics.options import NumbersOptions
from irstep.output import StrPath, write_module
from irstep.passes import find_passes
from irstep.registry import all_formats
from irstep.rewrite import Options, Pass, Pipeline, Rule
from irstep.runs import OwnPasses
from irstep.runs.validity import require_valid
from irstep.trace import Cursor, Finding, Source

if TYPE_CHECKING:
    from irstep.analysis.layers import Layer
    from irstep.two_runs import RunComparison


def load(
    path: StrPath,
    *,
    series: str | None = None,
    snapshot: str | None = None,
    first_ir: StrPath | None = None,
    check: bool = False,
) -> Cursor:
    """Open an IR, a dump directory, a log, an archive or a trace, and return a cursor on its first IR.

    What could be read only in part is kept, and listed in `module.problems` and `trace.findings`.
    """
    first = None if first_ir is None else fspath(first_ir)
    return _opened(Job(path=fspath(path), series=series, snapshot=snapshot, first_ir=first, check=check))


def parse(ir: object) -> Cursor:
    """As `load`, for the text of an IR or a log, or for a compiler's own object.

    An object that no format knows must give its text by `as_text()` or `str()`.
    """
    for format in () if isinstance(ir, str) else all_formats():
        content = format.from_object(ir)
        if isinstance(content, bytes):
            return Plan(Job(path="<object>"), Source(format.name, "<object>", "", data=content)).finish()
        if content is not None:
            return parse(content)
    text = ir.as_text() if hasattr(ir, "as_text") else str(ir)
    return _opened(Job(path="<text>", text=text))


def run(
    ir: StrPath | Cursor,
    *passes: str | Pass | Pipeline | Rule,
    order: Literal["operands-first", "results-first"] = "operands-first",
    release: str | None = None,
    rules: Sequence[StrPath] = (),
    check: bool = False,
) -> Cursor:
    """Run passes on a file, or on a copy of the IR at a cursor, and return a cursor at the end of the new trace.

    A rule that raises ends the trace with a step of the kind `error`.
    """
    if isinstance(ir, Cursor):
        source = ir.trace.source.holding(ir.module.content()) if ir.offset else ir.trace.source
    else:
        source = plan(Job(path=fspath(ir))).single_ir()
    chosen = [found for entry in passes for found in _passes(entry, [fspath(file) for file in rules])]
    job = Job(path=source.file, options=Options(order=order, release=release), check=check)
    return Plan(job, source, steps=OwnPasses(chosen, job.options) if chosen else None).finish()


def check_numbers(
    cursor: Cursor,
    *,
    inputs: StrPath | None = None,
    python: StrPath | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    every_step: bool = False,
) -> list[Finding]:
    """Run the IRs of the cursor's trace, as `irstep check --numbers` does. Returns the findings.

    Those with `checked` false say what could not be run. They are added to the trace, and so are its `summaries`.
    """
    from irstep.numerics import check

    inputs, python = (None if path is None else fspath(path) for path in (inputs, python))
    options = NumbersOptions(inputs=inputs, python=python, rtol=rtol, atol=atol, every_step=every_step)
    events = check.check_numbers(cursor, options)
    cursor.trace.extend(events)
    return [event for event in events if isinstance(event, Finding)]


def compare_runs(a: StrPath | Cursor, b: StrPath | Cursor, *, series: str | None = None) -> "RunComparison":
    """Align the passes of two logs, folders, traces or cursors. See its `same`, `first_difference` and `pairs`.

    Of several series, it gives the one that `series` names in `a`, or else the first that differs.
    """
    from irstep.two_runs import TwoRuns

    def planned(run: StrPath | Cursor, series: str | None) -> Plan:
        if not isinstance(run, Cursor):
            return plan(Job(path=fspath(run), series=series))
        trace = run.trace
        return Plan(Job(path=trace.source.file), trace.source, trace.name, [trace], trace)

    runs = TwoRuns(planned(a, series), planned(b, None))
    return runs.comparison(runs.first_differing_series())


def write(ir: Cursor | Module, path: StrPath) -> None:
    """Write the IR in its own format, atomically, and never over its input.

    Raises `InputError` at a step between two dumps whose IR is not valid; see `ir_status`.
    """
    module = ir.module if isinstance(ir, Cursor) else ir
    if isinstance(cursor := module.cursor or ir, Cursor):
        require_valid(cursor, "To get the compiler's dump, call cursor.seek_end(cursor.current_pass) first.")
    write_module(path, module, inputs=[module.file])


def save(cursor: Cursor, path: StrPath, *, weights: bool = False) -> None:
    """Write the cursor's whole trace as a `.irstep` file. A model's weights go in only with `weights`."""
    from irstep.trace_file import save as save_traces

    save_traces(path, [cursor.trace], inputs=[cursor.module.file], weights=weights)


def layers(ir: Cursor | Module | Operation) -> "list[Layer]":
    """The top layers of the entry graph, or of the given function, with costs that are estimated from shapes."""
    from irstep.analysis.layers import layers_of

    ir = ir.module if isinstance(ir, Cursor) else ir
    return layers_of(ir.format.entry(ir) if isinstance(ir, Module) else ir).layers


def _opened(job: Job) -> Cursor:
    cursor = plan(job).finish()
    cursor.seek(0)
    return cursor


def _passes(entry: str | Pass | Pipeline | Rule, rule_files: Sequence[str]) -> Sequence[Pass | Pipeline]:
    if isinstance(entry, str):
        return find_passes([name.strip() for name in entry.split(",")], rule_files)
    return [Pass(entry.name, [entry]) if isinstance(entry, Rule) else entry]
