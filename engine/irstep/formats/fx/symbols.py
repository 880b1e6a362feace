"""The values that a graph's symbolic sizes get for its costs: those that it was traced with, or else assumed ones."""

from collections.abc import Sequence

from irstep.formats.fx.recording.hooks.printing import TRACED_SIZES
from irstep.formats.fx.text.calls import split_items
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.formats.named_sizes import NAME, assumed_sizes, evaluated, sizes_in_words
from irstep.formats.scanning import Regex
from irstep.ir import Analysis, Module, Node, Notice, Region
from irstep.ir.costs import Shape, parse_shapes

_HINT = Regex(r"(\w++) = (\d{1,18})\b")
_RANGE = Regex(r"(\w++): VR\[(\d{1,18}), (\d{1,18})?")
_FROM_DATA = Regex(r"u\d++\Z")
"""PyTorch's name for a size that depends on a tensor's values, as that of `nonzero` does."""


def traced_sizes(module: Module) -> dict[str, int]:
    """The values that symbols had when the graph was traced, as far as the comment below it gives them."""
    comment = module.root.regions[0].text.partition(TRACED_SIZES)[2].partition("\n")[0]
    return {name: int(value) for name, value in _HINT.findall(comment)}


class SymbolValues(Analysis):
    """A value for each symbol in the sizes of a module's tensors. One that a later step brings in has none."""

    depends_on = ("text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        arguments = [value for graph in module.body for block in graph.blocks for value in block.arguments]
        types = dict.fromkeys(value.type for value in (*arguments, *(v for op in module.ops() for v in op.results)))
        sizes = [tensor.sizes for tensor in map(tensor_type, types) if tensor]
        names = [name for name in dict.fromkeys(NAME.findall(" ".join(sizes))) if not _FROM_DATA.match(name)]
        trailer = module.root.regions[0].text
        hints = traced_sizes(module)
        traced = {name: hints[name] for name in names if name in hints}
        # Later tensors may have any size first, so the first one that has a symbol tells whether that is the batch.
        shapes, seen = [], set(traced)
        for listed in sizes:
            if new := set(NAME.findall(listed)).intersection(names) - seen:
                shape = [size if size in new else "" for size in split_items(listed)]
                shapes.append([*shape, *sorted(new.difference(shape))])
                seen |= new
        assumed = assumed_sizes(shapes)
        for name, least, most in _RANGE.findall(trailer):
            if name in assumed:
                assumed[name] = max(int(least), min(assumed[name], int(most or assumed[name])))
        self.words = sizes_in_words(assumed, traced)
        self._values = traced | assumed
        self._shapes: dict[str, Sequence[Shape] | None] = {}

    def update(self, notice: Notice, node: Node) -> None:
        if notice == "discarded" or isinstance(node, Region):
            self.invalidate()

    def shapes(self, element: str, sizes: str) -> Sequence[Shape] | None:
        """The shape of a tensor with these symbolic sizes; None if a symbol has no value."""
        type = f"{element}[{sizes}]"
        if type not in self._shapes:
            found = evaluated(sizes, self._values)
            self._shapes[type] = None if found is None else parse_shapes(f"{element}{found}")
        return self._shapes[type]
