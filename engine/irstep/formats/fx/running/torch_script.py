"""Interprets an FX graph with eager PyTorch on the CPU. It runs in the user's Python, and imports nothing of irstep.

No text of the graph is executed. Arguments are parsed as literals, and `_operator` looks up tensor operators by name.
"""

from __future__ import annotations

import ast
import builtins
import importlib
import json
import math
import operator
import re
import zlib
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_leaves

torch.set_grad_enabled(False)
# Uninitialized memory is then filled, so that it compares equal from run to run.
torch._C._set_deterministic_algorithms(True, warn_only=True)

_NAMESPACES = ("aten", "prims", "inductor", "mkldnn", "mkl", "onednn", "quantized", "quantized_decomposed")
_MODULES = ("torch", "torch.functional", "torch.linalg", "torch.special", "torch.fft", "torch._C._nn")
_FUNCTIONAL = "torch.nn.functional"
_NOT_ARITHMETIC = re.compile(r"file|save|load|print|warn|seed|set_|^_?test|^__|^type$|storage|backward$")
_ARITHMETIC = re.compile(
    r"i?(add|sub|mul|truediv|floordiv|mod|pow|matmul|[lr]shift|xor|and|or)_?|[gs]etitem|neg|pos|invert|not_|abs"
    r"|eq|ne|[lg][te]"
)
_ON_NUMBERS = {
    **{f"builtins.{name}": getattr(builtins, name) for name in ("abs", "float", "int", "len", "max", "min", "round")},
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "floor", "sqrt", "trunc", "log", "exp")},
    **{f"torch.sym_{name}": getattr(torch, f"sym_{name}") for name in ("float", "int", "max", "min", "not")},
}
_CONVERSIONS = ("float", "double", "half", "bfloat16", "long", "int", "bool", "cpu", "contiguous", "size", "dim")
_PROPERTIES = ("shape", "dtype", "device", "ndim", "T", "mT", "real", "imag", "data", "values", "indices")
_VIEWS = ("torch.ops.aten.view.default", "torch.ops.aten._unsafe_view.default")
_CONSTANTS = {"inf": math.inf, "nan": math.nan, "Ellipsis": ...}
_SIGNS = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Add: operator.add, ast.Sub: operator.sub}


def _is_tensor_operator(name: str) -> bool:
    return hasattr(torch.ops.aten, name) and not _NOT_ARITHMETIC.search(name)


def _property(value: Any, name: str) -> Any:
    if name not in _PROPERTIES or not isinstance(value, (torch.Tensor, tuple)):
        raise ValueError(f"irstep does not read the attribute {name}")
    return getattr(value, name)


def _cond(predicate: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
    return (if_true if predicate else if_false)(*operands)


def _while_loop(goes_on: Any, body: Any, carried: Any, others: Any) -> Any:
    while goes_on(*carried, *others):
        carried = body(*carried, *others)
    return tuple(carried)


_INTERPRETED = {
    "builtins.getattr": _property,
    "torch.ops.higher_order.cond": _cond,
    "torch.ops.higher_order.while_loop": _while_loop,
    "torch._inductor.fx_passes.post_grad.mm_plus_mm": lambda mat1, mat2, mat3, mat4: mat1 @ mat2 + mat3 @ mat4,
    # A view fails on strides that a kernel of Inductor would have had and eager PyTorch has not.
    **dict.fromkeys(_VIEWS, torch.ops.aten.reshape.default),
    **_ON_NUMBERS,
}


@cache
def _operator(name: str) -> Any:
    """The function of this name, if it only computes with tensors and numbers."""
    owner, _, last = name.replace(":", ".").rpartition(".")
    found: Any = _INTERPRETED.get(name)
    if found:
        return found
    if owner == "operator" and _ARITHMETIC.fullmatch(last):
        found = getattr(operator, last, None)
    elif owner == "call_method" and (last in _CONVERSIONS or _is_tensor_operator(last)):
        found = getattr(torch.Tensor, last, None)
    elif owner == _FUNCTIONAL and getattr(vars(torch.nn.functional).get(last), "__module__", "") == _FUNCTIONAL:
        found = None if last.startswith("_") else getattr(torch.nn.functional, last)
    elif owner in (*_MODULES, _FUNCTIONAL) and _is_tensor_operator(last):
        found = getattr(importlib.import_module(owner), last, None)
    elif name.startswith("torch.ops."):
        found = _registered(*name.split(".")[2:5])
    if name.startswith("torch._inductor."):
        raise ValueError(f"{name} is code of Inductor that can be compiled, but not run")
    if not callable(found):
        raise ValueError(f"{name} is not a tensor operator of PyTorch")
    return found


def _registered(namespace: str, name: str = "", overload: str = "") -> Any:
    is_harmless = not _NOT_ARITHMETIC.search(name) or name.endswith("_backward") or "offset" in name
    if namespace not in _NAMESPACES or not is_harmless:
        return None
    if not hasattr(getattr(torch.ops, namespace), name):
        importlib.import_module("torch._inductor.inductor_prims")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket) or (overload and overload not in packet.overloads()):
        return None
    return getattr(packet, overload) if overload else packet


def _evaluate(node: ast.expr, values: dict[str, Any]) -> Any:
    """The value of an argument, which is made of literals and the results of other nodes."""
    inner = partial(_evaluate, values=values)
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name) and (node.id in values or node.id in _CONSTANTS):
        return values[node.id] if node.id in values else _CONSTANTS[node.id]
    if isinstance(node, (ast.List, ast.Tuple)):
        return (list if isinstance(node, ast.List) else tuple)(map(inner, node.elts))
    if isinstance(node, ast.Dict):
        return {inner(key): inner(node.values[place]) for place, key in enumerate(node.keys) if key}
    if isinstance(node, (ast.UnaryOp, ast.BinOp)) and type(node.op) in _SIGNS:
        sign: Any = _SIGNS[type(node.op)]
        return sign(inner(node.operand)) if isinstance(node, ast.UnaryOp) else sign(inner(node.left), inner(node.right))
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "torch":
        found = vars(torch).get(node.attr)
        if isinstance(found, (torch.dtype, torch.layout, torch.memory_format)):
            return found
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "slice":
        return slice(*map(inner, node.args))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("device", "torch.device"):
        return torch.device("cpu")
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "torch.Size":
        return torch.Size(*map(inner, node.args))
    raise ValueError(f"the argument {ast.unparse(node)} is not a literal")


@cache
def _parsed(arguments: str) -> Any:
    try:
        call: Any = ast.parse(f"f({arguments})", mode="eval").body
    except SyntaxError:
        call = None
    if not isinstance(call, ast.Call):
        raise ValueError("it has an argument that is not a literal")
    return call


class _Interpreter:
    def __init__(self, program: dict[str, Any]) -> None:
        self._program = program
        self._inputs: list[Any] = []
        self._watched: dict[str, Any] = dict.fromkeys(program["watched"])
        self._given: dict[str, Any] = {}
        """The operands of each call that has a stand-in."""

    def run(self, *inputs: Any) -> list[Any]:
        """The results, the inputs that the graph has written to, what stand-ins were given, and the watched values."""
        self._inputs = list(inputs)
        results = tree_leaves(self._call(self._program["entry"], *inputs))
        written = [inputs[place] for place in self._program["written"]]
        written += [self._given[label] for label in self._program["stand_ins"]]
        return [*(result for result in results if result is not None), *written, *self._watched.values()]

    def _call(self, name: str, *inputs: Any) -> Any:
        graph = self._program["graphs"][name]
        values: dict[str, Any] = {}
        for place, variable in enumerate(graph["inputs"]):
            self._define(values, variable, inputs[place])
        for node in graph["nodes"]:
            try:
                value = self._compute(node, values)
            except Exception as error:
                raise ValueError(f"{node['label']}: {error}") from error
            if node["operator"] == "output":
                return value
            self._define(values, node["result"], value)
        raise ValueError("the graph has no `return`")

    def _define(self, values: dict[str, Any], variable: str, value: Any) -> None:
        values[variable] = value
        if variable in self._watched:  # a later node may change it in place
            self._watched[variable] = value.clone() if isinstance(value, torch.Tensor) else value

    def _compute(self, node: dict[str, Any], values: dict[str, Any]) -> Any:
        call = _parsed(node["arguments"])
        args = [_evaluate(argument, values) for argument in call.args]
        kwargs = {keyword.arg: _evaluate(keyword.value, values) for keyword in call.keywords}
        if node["operator"] == "output":
            return args[0]
        if "graph" in node:
            subgraph = partial(self._call, node["graph"])
            return subgraph if node["operator"] == "get_attr" else subgraph(*args)
        if "stand_in" in node:
            self._given[node["label"]] = _joined(tree_leaves((args, kwargs)))
            return _made_up(node["stand_in"], node["label"])
        if "input" in node:
            return self._inputs[node["input"]]
        if "values" in node:
            return torch.tensor(json.loads(f"[{node['values']}]"), dtype=_dtype(node)).reshape(node["shape"])
        return _operator(node["operator"])(*args, **kwargs)


def _joined(leaves: list[Any]) -> Any:
    """The elements of all tensors as one vector, in their common type."""
    return torch.cat([leaf.flatten() for leaf in leaves if isinstance(leaf, torch.Tensor)] or [torch.zeros(0)])


def _made_up(described: Any, seed: str) -> Any:
    """A tensor or a tuple that depends only on its type and the seed. Integers are 0 or 1, as they may be indexes."""
    if described is None:
        return None
    if "items" in described:
        return {int(index): _made_up(item, f"{seed}.{index}") for index, item in described["items"].items()}
    values = numpy.random.default_rng(zlib.crc32(seed.encode())).standard_normal(described["shape"])
    return torch.tensor(values if "float" in described["element"] else values > 0).to(_dtype(described))


def _dtype(described: dict[str, Any]) -> Any:
    return getattr(torch, described["element"])


def _as_inputs(arrays: list[Any], inputs: list[dict[str, Any]]) -> list[Any]:
    """Tensors with the strides that the text gives. A symbolic size is taken from a tensor that has it."""
    pairs = [(array, inputs[place]) for place, array in enumerate(arrays)]
    sizes = {size: array.shape[axis] for array, one in pairs for axis, size in enumerate(one.get("sizes", ()))}
    return [_tensor(array, one) if "sizes" in one else sizes.get(one["symbol"], array.item()) for array, one in pairs]


def _tensor(array: Any, described: dict[str, Any]) -> Any:
    tensor, strides = torch.tensor(array).to(_dtype(described)), described["strides"]
    if len(strides) == tensor.dim() and all(stride.isdecimal() and stride != "0" for stride in strides):
        return torch.empty_strided(tensor.shape, list(map(int, strides)), dtype=tensor.dtype).copy_(tensor)
    return tensor


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    value = value.to_dense()
    return (value.float() if value.is_floating_point() and value.element_size() < 4 else value).numpy(force=True)


def _optimized(function: Any, inputs: list[Any]) -> Any:
    """The function after Inductor's graph passes. It is traced, so the code that FX makes holds no text of the file."""
    from torch._inductor.compile_fx import fake_tensor_prop
    from torch._inductor.decomposition import select_decomp_table
    from torch._inductor.fx_passes import joint_graph, post_grad
    from torch._inductor.virtualized import V
    from torch.fx.experimental.proxy_tensor import make_fx

    def traced() -> Any:
        module = make_fx(lambda *values: function(*values), select_decomp_table(), "fake", True)(*inputs)
        mode = torch._guards.detect_fake_mode([node.meta.get("val") for node in module.graph.nodes])
        return module, mode

    for has_post_grad in (True, False):
        module, mode = traced()
        with mode, V.set_fake_mode(mode):
            joint_graph.joint_graph_passes(module)
            if has_post_grad:
                post_grad.view_to_reshape(module)
                fake_tensor_prop(module, [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")])
                post_grad.post_grad_passes(module, True)
        module.recompile()
        if not any(hasattr(node.target, "_inductor_lowering_function") for node in module.graph.nodes):
            break  # such a node can only be compiled, and not run
    return module


def load(path: str, optimizes: bool) -> Any:
    program = json.loads(Path(path).read_text(encoding="utf-8"))
    function = _Interpreter(program).run
    optimized: list[Any] = []

    def run(arrays: list[Any]) -> list[Any]:
        inputs = _as_inputs(arrays, program["inputs"])
        if optimizes and not optimized:
            optimized.append(_optimized(function, inputs))
        state = torch.get_rng_state()
        results = (optimized[0] if optimizes else function)(*inputs)
        if not torch.equal(state, torch.get_rng_state()):
            raise ValueError("the graph draws random numbers")
        return list(map(_as_array, results))

    return run
