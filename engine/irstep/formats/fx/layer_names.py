"""The layers of a graph that was printed without `nn_module_stack`, from its parameters' names or its source lines."""

from irstep.formats.fx.labels import short_leaf
from irstep.formats.fx.text.sources import module_path, scope, source_function
from irstep.formats.scanning import Regex
from irstep.ir import Analysis, Module, Operation, Value
from irstep.ir.layers import BACKWARD, LayerNames
from irstep.textutil import shared_length

_TARGET = Regex(r"(?m)^\s*+(\w++): PARAMETER target='([^']++)'")
_Path = tuple[str, ...]


class _ByParameters(Analysis):
    """Each node's module, judged by the parameters that it and its neighbours use.

    A trace lists nodes in the order in which they ran. So a node between two that use parameters is taken to be in the
    module that holds both.
    """

    depends_on = ("inserted", "removed", "inputs", "text")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._targets = dict(_TARGET.findall(module.root.regions[0].text))
        self.paths: dict[Operation, _Path] = {}
        graph = module.body.first
        self.has_stacks = any("nn_module_stack" in op.text for op in module.ops())
        """If so, nothing is guessed: a node without one, as a pattern makes it, joins the layer that it lies within."""
        before: _Path = ()
        between: list[Operation] = []
        for op in graph.blocks[0] if graph and graph.blocks and not self.has_stacks else ():
            if path := scope(op) or next(filter(None, map(self._owner, op.operands)), ()):
                self.paths |= dict.fromkeys(between, _around(before, path)) | {op: path}
                before, between = path, []
            else:
                between.append(op)

    def _owner(self, value: Value) -> _Path:
        """The module that has this parameter."""
        return () if value.op else module_path(self._targets.get(value.name, short_leaf(value.name)).rpartition(".")[0])


def _around(before: _Path, after: _Path) -> _Path:
    """The module that holds both. Between two numbered repeats it is the earlier one."""
    depth = shared_length(before, after)
    stems = {path[depth].rstrip("0123456789") if path[depth:] else None for path in (before, after)}
    return before[: depth + (len(stems) == 1)]


class _FxLayerNames(LayerNames):
    def path(self, op: Operation) -> tuple[str, ...]:
        is_backward = not op.regions and "fwd_nn_module_stack" in op.text
        return (BACKWARD, *scope(op)) if is_backward else scope(op)

    def call_stack(self, op: Operation) -> tuple[str, ...]:
        if "nn_module_stack" in op.text or (guessed := _ByParameters.of(op.module)).has_stacks:
            return ()
        if guessed.paths:
            return guessed.paths.get(op, ())
        function = source_function(op)
        return (function,) if function.isidentifier() and function.strip("_") not in ("forward", "conv_forward") else ()

    def depends_on_others(self, op: Operation) -> bool:
        return "nn_module_stack" not in op.text


LAYER_NAMES = _FxLayerNames()
