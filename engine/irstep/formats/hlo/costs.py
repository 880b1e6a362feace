"""The FLOPs of HLO instructions."""

import re

from irstep.formats import xla_costs
from irstep.formats.operator_costs import TabledCosts, integers
from irstep.ir import Operation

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
            return int(found[1]) if found else None
        return 1 if op.name in ("call", "fusion") else 0 if self.operator(op) in xla_costs.APPLY_THEIR_BODY else None


COSTS = _HloCosts()
