"""Runs in MindSpore's Python: compiles a network with dumps on, and replays graphs with the real primitives."""

import importlib
import os
import sys
from pathlib import Path

import mindspore
import numpy
from mindspore import ops

from execution import serve

sys.path.append(".")
DUMPS = Path(os.environ["MS_DEV_SAVE_GRAPHS_PATH"])
PRIMITIVES = {
    **{name: getattr(ops, name)() for name in ("Abs", "Neg", "Add", "Sub", "Maximum", "Assign", "AssignAdd")},
    "InplaceAddExt": lambda target, step, _: ops.AssignAdd()(target, step),  # it has a CPU kernel only in a graph
}
STRUCTURAL = {
    "MakeTuple": lambda *items: items,
    "TupleGetItem": lambda items, place: items[place],
    "Load": lambda variable: mindspore.Tensor(variable.asnumpy().copy()),
    "TensorMove": lambda value: mindspore.Tensor(value.asnumpy().copy()),
    "UpdateState": lambda *_: None,
    **dict.fromkeys(("Depend", "StopGradient", "Return"), lambda value, *_: value),
}


def inputs():
    x, w = (numpy.array(values, "float32") for values in ([1, -2, 3], [-50, 600, 7000]))
    return mindspore.Tensor(x), mindspore.Parameter(mindspore.Tensor(w), name="w")


def compile_and_run(name, source, stages):
    """The compiled network's result, and its dumps at the stages."""
    Path(f"{name}.py").write_text(source)
    importlib.invalidate_caches()
    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    x, w = inputs()
    result = importlib.import_module(name).Net(w)(x).asnumpy().tolist()
    mindspore.set_context(mode=mindspore.PYNATIVE_MODE)
    newest = [max(DUMPS.glob(f"[0-9][0-9]_{stage}_[0-9]*.ir"), key=os.path.getmtime) for stage in stages]
    return result, [path.read_text() for path in newest]


def call(graphs, name, arguments, outer):
    """Run the graph's `first` calls in their order, each after its operands, and then its Return."""
    graph = graphs[name]
    values = {**outer, **dict(zip(graph["parameters"], arguments, strict=True))}

    def evaluate(key):
        if not isinstance(key, str):
            return key
        if key not in values:
            operator, operands = graph["calls"][key]
            operands = list(map(evaluate, operands))
            if operator in graphs:
                values[key] = call(graphs, operator, operands, values)
            elif operator in ("MakeTuple", "Depend", "Return"):
                values[key] = STRUCTURAL[operator](*operands)
            else:  # a monad is None, and no primitive takes one
                values[key] = (PRIMITIVES | STRUCTURAL)[operator](*[it for it in operands if it is not None])
        return values[key]

    for key in graph["first"]:
        evaluate(key)
    return evaluate(graph["return"])


def replay(graphs, entry):
    return call(graphs, entry, inputs(), {}).asnumpy().tolist()


serve(compile_and_run, replay)
