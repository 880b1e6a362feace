"""Separates the work of a conversion's nested patterns from that of the pattern which made their roots.

Such a root is in neither dump, and what it becomes has the outer root's location. But the log prints it. If it has no
operands, the pass can be run on a copy with a location of its own, which shows the ops that it turns into.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irstep.formats.mlir.reports.reruns.action_log import Try, visits_of
from irstep.formats.mlir.reports.reruns.printed import Printout, location_at_end
from irstep.formats.mlir.reports.reruns.tool import Tool, ToolRequest
from irstep.ir import Operation


class Nested(NamedTuple):
    """A nested rewrite that gets a step of its own."""

    applied: Try
    ops: Sequence[Operation]
    """The ops of the result that its root turns into."""
    inner: Sequence[Try]
    """The rewrites that are nested in it."""


def what_roots_become(tool: Tool, located: ToolRequest, tries: Sequence[Try]) -> dict[str, list[str]]:
    """For the `Try.text` of each nested root, the `PrintedOp.shape` of the ops that the same pattern makes of it."""
    patterns = {one.text: one.pattern for one in tries if one.text}
    outer = {one.location for one in tries if one.text}
    lines = located.text.split("\n")
    places = (n for n, line in enumerate(lines) if location_at_end(line) in outer and line.lstrip().startswith("%"))
    place = next(places, None)
    if place is None:
        return {}
    texts = {f'"irstep-copy":{number}:0': text for number, text in enumerate(patterns)}
    for number, (location, text) in enumerate(texts.items()):
        head, *rest = text.split("%v")
        named = "".join(f"%irstep{number}.{index}{piece}" for index, piece in enumerate(rest))
        lines.insert(place, f"{head}{named} loc({location})")
    (answer,) = tool.log_each_pass([located._replace(text="\n".join(lines))])
    if not (answer.after and answer.logs):
        return {}
    applied = {visit[0].location: visit[-1].pattern for visit in reversed(visits_of(answer.logs[0].tries))}
    shapes: dict[str, list[str]] = {}
    for op in Printout(answer.after[-1]).ops:
        if op.location in texts and applied.get(op.location) == patterns[texts[op.location]]:
            shapes.setdefault(texts[op.location], []).append(op.shape)
    return shapes


def separate(
    tries: Sequence[Try], ops: Sequence[Operation], shape_of: Mapping[Operation, str], become: Mapping[str, list[str]]
) -> tuple[list[Nested], list[Try]]:
    """Of the rewrites inside a pattern that made `ops`: those whose own ops are known for certain, and the others."""
    groups: list[list[Try]] = []
    for one in tries:
        if groups and one.depth > groups[-1][0].depth > 0:
            groups[-1].append(one)
        else:
            groups.append([one])
    shapes = [shape_of.get(op) for op in ops]
    counts = Counter(tuple(become.get(one.text, ())) for one, *_ in groups)
    starts = {
        made: [start for start in range(len(ops)) if tuple(shapes[start : start + len(made)]) == made]
        for made in counts
    }
    taken: set[Operation] = set()
    nested, others, done = [], [], Counter[tuple[str, ...]]()
    for one, *inner in groups:
        made = tuple(become.get(one.text, ()))
        own = ops[starts[made][done[made]] :][: len(made)] if made and len(starts[made]) == counts[made] else []
        done[made] += 1
        if own and taken.isdisjoint(own):
            taken.update(own)
            nested.append(Nested(one, own, inner))
        else:
            others += [one, *inner]
    return nested, others
