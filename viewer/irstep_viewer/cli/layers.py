"""What `irstep info --layers` prints."""

from collections.abc import Iterator, Sequence

from irstep import layers
from irstep.analysis.layers import Layer, with_unit
from irstep.trace import Cursor
from irstep_viewer.cli.report import report


def report_layers(cursor: Cursor, as_json: bool) -> None:
    top = layers(cursor)
    report(as_json, {"layers": [layer.as_dict() for layer in top]} if as_json else {}, _lines(top))


def _lines(top: Sequence[Layer]) -> Iterator[str]:
    yield f"{'ops':>9} {'FLOPs':>8} {'results':>8}  layer"
    yield from _rows(top, 0)
    yield "Figures cover all repeats. Costs are estimated from shapes, and blank where a shape or an op is unknown."
    if top and top[0].sizes_used:
        yield f"Sizes are dynamic, so costs are for {top[0].sizes_used}."
    yield "~ marks a layer that irstep inferred from structure, and named after its ops."


def _rows(siblings: Sequence[Layer], depth: int) -> Iterator[str]:
    for layer in siblings:
        costs = f"{with_unit(layer.flops, ''):>8} {with_unit(layer.bytes, 'B'):>8}"
        yield f"{layer.ops:>9,} {costs}  {'  ' * depth}{'~ ' * (layer.basis == 'structure')}{layer.title}"
        if depth < 2 or any(inner.basis != "structure" or inner.repeats > 1 for inner in layer.layers):
            yield from _rows(layer.layers, depth + 1)
