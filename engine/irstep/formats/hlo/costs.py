"""The FLOPs of HLO instructions."""

import re

from irstep.formats import xla_costs
from irstep.formats.operator_costs import TabledCosts, integers, trip_count
from irstep.ir import Operation, Value

_TRIP_COUNT = re.compile(r"known_trip_count\W+n\W+(\d{1,18})")


def _window(op: Operation) -> dict[str, list[int]]:
    """The fields of `window={size=3x3 pad=1_1x1_1}`. Of padding, only the low side is kept."""
    fields = (field.split("=") for field in op.attributes.get("window", "").strip("{}").split())
    return {key: [int(axis.partition("_")[0]) for axis in axes.split("x")] for key, axes in fields}


def _convolution(op: Operation) -> int:
    window = _window(op)
    rank = len(window.get("size", ()))
    defaults = {"stride": 1, "pad": 0, "lhs_dilate": 1, "rhs_dilate": 1}
    axes = zip(*(window.get(key, [default] * rank) for key, default in defaults.items()), strict=True)
    labels = re.split("_|->", op.attributes["dim_labels"])
    return xla_costs.convolution(op, labels, [xla_costs.WindowAxis(*axis) for axis in axes])


def _root(computation: Operation | None) -> Operation | None:
    last = computation.blocks[0].last if computation else None
    return last.operands[0].op if last and last.operands else None


def _element(value: Value) -> int | None:
    """The element of its computation's parameter that a value is, if it is one."""
    op = value.op
    source = op.operands[0].op if op and op.name == "get-tuple-element" else None
    return int(op.attributes["index"]) if op and source and source.name == "parameter" else None


def _counted_trips(loop: Operation) -> int | None:
    """The trip count of a loop that adds a constant to a counter while it is below a constant, as `scan` does."""
    callees = {link.label.lstrip("%"): link.maker for link in loop.links}
    test, state = (_root(callees[loop.attributes[role].lstrip("%")]) for role in ("condition", "body"))
    start = loop.operands[0].op
    if not (test and state and start and start.name == state.name == "tuple" and test.name == "compare"):
        return None
    index = _element(test.operands[0]) if test.attributes["direction"] == "LT" else None
    update = None if index is None else state.operands[index].op
    if index is None or update is None or update.name != "add" or _element(update.operands[0]) != index:
        return None
    return trip_count(start.operands[index].constant, test.operands[1].constant, update.operands[1].constant)


class _HloCosts(TabledCosts):
    formulas = xla_costs.FORMULAS | {
        "convolution": _convolution,
        "dot": lambda op: xla_costs.dot(op, integers(op.attributes.get("lhs_contracting_dims", ""))),
        "reduce_window": lambda op: xla_costs.windowed(op, _window(op)["size"]),
        "select_and_scatter": lambda op: xla_costs.windowed(op, _window(op)["size"]),
    }

    def operator(self, op: Operation) -> str:
        return op.name.replace("-", "_")

    def runs(self, op: Operation) -> int | None:
        if op.name == "while":
            found = _TRIP_COUNT.search(op.text)
            try:
                return int(found[1]) if found else _counted_trips(op)
            except (LookupError, ValueError):
                return None
        return 1 if op.name in ("call", "fusion") else 0 if self.operator(op) in xla_costs.APPLY_THEIR_BODY else None


COSTS = _HloCosts()
