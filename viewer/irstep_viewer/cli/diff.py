"""`irstep diff`: compares two IRs, or two runs."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import click

from irstep.compare import Caveat, Difference, difference, difference_events
from irstep.compare.summary import Tally, summarize
from irstep.inputs import two_irs
from irstep.ir import Module, Operation
from irstep.jobs import Job, Plan, plan
from irstep.registry import read
from irstep.textutil import counted, first_few, shortened
from irstep.trace import Cursor, Source, Trace
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import report
from irstep_viewer.picture.metrics import clip_middle

_CAVEATS_LISTED = 10
_TALLIES_LISTED = 8
_LONGEST_LINE = 200
_LONGEST_COMPARED = 2_000
_CONTEXT = 32
_WORD = re.compile(r"\s*\S+")


@click.command("diff")
@click.argument("a", type=options.INPUT)
@click.argument("b", type=options.INPUT, required=False)
@click.option("--from", "old", metavar="NAME", help="The snapshot of A to compare.")
@click.option("--to", "new", metavar="NAME", help="The snapshot of B, or of A, to compare it with.")
@options.series
@options.first_ir
@options.output("Draw the difference: a .svg, .png, .dot or .html file.")
@click.option("--text", is_flag=True, help="Draw the two texts side by side, not the graph.")
@click.option("--all", "every_pass", is_flag=True, help="For two runs, list every pair of passes.")
@options.as_json
def command(
    a: str,
    b: str | None,
    old: str | None,
    new: str | None,
    series: str | None,
    first_ir: str | None,
    output: str | None,
    text: bool,
    every_pass: bool,
    as_json: bool,
) -> None:
    """Compare two IRs by structure: two files, the two IRs of one text, or two snapshots of one run.

    For two runs, align their passes and name the first that differs. Exits with 1 if they differ.
    """
    options.require_one_stream(output, as_json)
    with progress("Comparing") as doing:
        first = plan(Job(path=a, series=series, first_ir=first_ir, snapshot=old))
        if b and first.history and new is None and (second := plan(Job(path=b, first_ir=first_ir))).history:
            from irstep.two_runs import TwoRuns
            from irstep_viewer.cli.diff_runs import report_runs

            runs = TwoRuns(first, second, doing)
            report_runs(runs, every_pass, output, text, as_json)
            raise SystemExit(0 if runs.same else 1)
        if b is None and new is None:
            first, second = _two_irs(first)
        else:
            second = plan(Job(path=b, series=series, snapshot=new)) if b else first.at_snapshot(new)
        before, after = _whole(first.single_ir() if b else first.source), _whole(second.single_ir())
        found = difference(before, after)
    counts = {"added": len(found.added), "removed": len(found.removed), "changed": len(found.changed)}
    details: dict[str, object] = {"caveats": list(map(_caveat_json, found.caveats))} if found.caveats else {}
    sections = _summary(found)
    tallies = {heading.lower(): [tally._asdict() for tally in listed] for heading, listed in sections}
    details |= {"summary": tallies} if tallies else {}
    lines = [*summary_lines(sections), *_lines(found)]
    if output:
        trace = Trace(first.source).extend(difference_events(before, after))
        draw_difference(Cursor(trace, before, len(trace.journal)), output, text, [a, b, first_ir])
    if output != "-":
        report(as_json, {"same": found.same, **counts, "approximate": found.approximate, **details}, lines)
    raise SystemExit(0 if found.same else 1)


def draw_difference(cursor: Cursor, output: str, text: bool, inputs: Sequence[str | None]) -> None:
    """Write the picture of a trace of `difference_events`."""
    from irstep_viewer.cli.export import write_picture
    from irstep_viewer.picture.views import ViewKind

    cursor.seek_offset(cursor.offset if text else len(cursor.trace.steps))
    write_picture(cursor, output, kind=ViewKind.TEXT if text else ViewKind.FOCUS, inputs=inputs)


def _two_irs(opened: Plan) -> tuple[Plan, Plan]:
    """The plans for the two IRs of one text, the earlier one first."""
    pair = None if opened.job.series or opened.job.snapshot else two_irs(opened.found)
    if pair is None:
        holds = "a run" if opened.history else counted(len(opened.found), "IR")
        wanted = "two IRs, one text with two IRs of one format, or a run with --from and --to"
        raise click.UsageError(f"give {wanted}; A holds {holds}")
    return opened.of_series(pair[0].name), opened.of_series(pair[1].name)


def _whole(source: Source) -> Module:
    module = read(source)
    module.require_whole()
    return module


def _caveat_json(caveat: Caveat) -> dict[str, object]:
    op = caveat.op
    return {"file": op.module.file, "line": op.line, "node": op.label, "reason": caveat.reason}


def _summary(found: Difference) -> list[tuple[str, list[Tally]]]:
    old, new = [was for was, _ in found.changed], [now for _, now in found.changed]
    unchanged = {was: now for was, now in found.partners.items() if now not in found.aspects and was.block}
    return summarize([*found.removed, *old], [*found.added, *new], {} if found.same else unchanged).sections()


def summary_lines(sections: list[tuple[str, list[Tally]]]) -> Iterator[str]:
    for heading, tallies in sections:
        listed = [f"{clip_middle(tally.name, 80)} {tally.figure}" for tally in tallies[:_TALLIES_LISTED]]
        more = [f"and {len(tallies) - len(listed):,} more"] * (len(tallies) > len(listed))
        yield f"{heading + ':':<11}{', '.join(listed + more)}"
    yield from [""] * bool(sections)


def _lines(found: Difference) -> Iterator[str]:
    yield from (_line("-", op) for op in (*found.uncounted_removed, *found.removed))
    yield from (_line("+", op) for op in (*found.uncounted_added, *found.added))
    for was, now in found.changed:
        before, after = (op.module.format.summary(op) for op in (was, now))
        yield _line("~", was, _around_difference(before, after))
        is_hidden = before == after and "types or attributes" in found.aspects[now]
        hidden = _differing_attributes(was, now) if is_hidden else ""
        yield f"{_line('→', now, _around_difference(after, before))}  [{', '.join(found.aspects[now])}]{hidden}"
    yield from (f"{_line('≈', op)}  [{reason}]" for op, reason in found.caveats[:_CAVEATS_LISTED])
    if len(found.caveats) > _CAVEATS_LISTED:
        yield f"≈ and {len(found.caveats) - _CAVEATS_LISTED:,} more, which --json lists"
    counts = f"{len(found.added):,} added, {len(found.removed):,} removed, {len(found.changed):,} changed"
    if names := sorted({op.name for op in (*found.uncounted_added, *found.uncounted_removed)}):
        counts += f"; not counted ({first_few(names, 3)}): {len(found.uncounted_added):,} added"
        counts += f", {len(found.uncounted_removed):,} removed"
    caveat = f" (approximate: {counted(len(found.caveats), 'op')} marked ≈ may differ unseen)" * found.approximate
    yield ("The same, by structure" if found.same else counts) + caveat


def _differing_attributes(was: Operation, now: Operation) -> str:
    """A note on the attributes that differ, for an op whose line does not show them; empty if none does."""
    before, after = was.attributes, now.attributes
    changes = [
        f"{name}: " + " → ".join(shortened(side.get(name, "none"), 2 * _CONTEXT) for side in (before, after))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]
    return f"  {first_few(changes, 3)}" if changes else ""


def _line(mark: str, op: Operation, text: str | None = None) -> str:
    return f"{mark} {op.line:>6}  {text or shortened(op.module.format.summary(op), _LONGEST_LINE)}"


def _around_difference(text: str, other: str) -> str:
    """The text of a changed op. A long one loses the stretches that the other shares, and not its differences."""
    if max(len(text), len(other)) <= _LONGEST_LINE:
        return text
    words, others = (_WORD.findall(side[:_LONGEST_COMPARED]) for side in (text, other))
    pieces = []
    for kind, start, stop, _, _ in SequenceMatcher(None, words, others).get_opcodes():
        piece = "".join(words[start:stop])
        is_long = kind == "equal" and len(piece) > 3 * _CONTEXT
        pieces.append(f"{piece[:_CONTEXT]}…{piece[-_CONTEXT:]}" if is_long else shortened(piece, _LONGEST_LINE))
    return shortened("".join(pieces) + "…" * (len(text) > _LONGEST_COMPARED), 2 * _LONGEST_LINE)
