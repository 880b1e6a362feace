"""Prints one node as `print_readable` does. PyTorch itself can only print whole graphs."""

from __future__ import annotations

import json
import re
import sys
from functools import lru_cache
from typing import Any

VALUES = "# values: "
"""Starts the comment that gives the elements of a constant, as a flat JSON list."""
TRACED_SIZES = "# Sizes when traced: "
"""Starts the comment below a graph that gives a value for each symbolic size."""
_FEW_ELEMENTS, _MOST_ELEMENTS = 64, 100_000
_ELEMENT = re.compile(r"(?:(b)?(f)loat|(c)omplex|(u)int|(i)nt)(\d+)_?")


def example_value(node: Any) -> Any:
    """The fake tensor or symbol that tells the node's type, if it has one."""
    meta = node.meta
    return meta["val"] if "val" in meta else meta.get("example_value")


def type_of(value: Any, with_strides: bool = False) -> str:
    """A type such as `f32[2, s0]`. Strides are given only if they are not the usual ones."""
    torch = sys.modules["torch"]
    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return f"Sym({value})"
    if not isinstance(value, torch.Tensor) or value.is_nested:
        return ""
    name = str(value.dtype).rpartition(".")[2]
    element = "b8" if name == "bool" else _ELEMENT.sub(lambda found: "".join(found.groups("")), name)
    text = f"{element}{list(value.shape)}"
    if with_strides and value.layout == torch.strided:
        # Asking a tensor with symbolic sizes whether it is contiguous would add guards to the user's program.
        is_static = all(type(number) is int for number in (*value.shape, *value.stride()))
        if not (is_static and value.is_contiguous()):
            text += f"{list(value.stride())}{value.device}"
    return text


def size_hints(graph: Any) -> dict[str, int]:
    """The value that each symbolic size of the graph's inputs had when it was traced. Reading them adds no guard."""
    torch = sys.modules["torch"]
    values = [example_value(node) for node in graph.nodes if node.op == "placeholder"]
    shapes = [value.shape for value in values if isinstance(value, torch.Tensor) and not value.is_nested]
    symbols = [size for sizes in (*shapes, values) for size in sizes if isinstance(size, torch.SymInt)]
    hints = {str(size): getattr(size.node, "hint", None) for size in symbols}
    return {name: hint for name, hint in hints.items() if name.isidentifier() and isinstance(hint, int)}


def traced_sizes_comment(hints: dict[str, int]) -> str:
    """The line that goes below a graph with symbolic sizes; empty if there are none."""
    return TRACED_SIZES + ", ".join(f"{name} = {size}" for name, size in hints.items()) + "\n" if hints else ""


def comment_of(node: Any) -> str:
    """The comment on the layer and the source line that the node came from."""
    if node.op in ("placeholder", "output"):
        return ""
    key = "fwd_nn_module_stack" if "fwd_nn_module_stack" in node.meta else "nn_module_stack"
    layers = tuple(tuple(map(_class_name, layer)) for layer in (node.meta.get(key) or {}).values())
    return _comment(key, layers, node.stack_trace or "")


def _class_name(kind: Any) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__qualname__}"


@lru_cache(maxsize=4096)
def _comment(key: str, layers: tuple[tuple[str, ...], ...], stack_trace: str) -> str:
    frame = sys.modules["torch.fx.graph"]._parse_stack_trace(stack_trace) if stack_trace else None
    source = frame.get_summary_str() if frame else "No stacktrace found for following nodes"
    stack = {layer[0]: layer for layer in layers}  # the keys that torch has are addresses, which differ between runs
    return f"# {key}: {stack} # {source}" if stack or key.startswith("fwd_") else f"# {source}"


def member_of(module: Any, path: str) -> Any:
    for name in path.split("."):
        module = getattr(module, name, None)
    return module


def code_of(node: Any, module: Any, whole_constants: bool) -> str:
    """What follows the node's `=`, or the `return`."""
    if node.op == "placeholder":
        return ""
    if node.op == "get_attr":
        return _path("self", node.target) + _values(node.target, member_of(module, node.target), whole_constants)
    args = [_argument(value) for value in node.args]
    if node.op == "output":
        return args[0]
    if node.op == "call_method":
        callee = f"{args.pop(0)}.{node.target}"
    elif node.op == "call_module":
        callee = _path("self", node.target)
    else:
        callee = function_name(node.target)
        template = sys.modules["torch.fx.graph"].magic_methods.get(callee.partition("operator.")[2])
        if template and template.count("{}") == len(args) and (args[0].isidentifier() or args[-1].isidentifier()):
            return str(template.format(*args))
    return f"{callee}({', '.join([*args, *(f'{key} = {_argument(value)}' for key, value in node.kwargs.items())])})"


def function_name(function: Any) -> str:
    try:
        name = sys.modules["torch.fx.node"]._get_qualified_name(function)
    except (AttributeError, RuntimeError):  # a callable object, or a function that its module does not have
        name = getattr(function, "__name__", type(function).__name__)
    return re.sub(r"^_(?=operator\.)|[^\w.]", "", name)


def _path(base: str, path: str) -> str:
    for name in path.split("."):
        base = f"{base}.{name}" if name.isidentifier() else f'getattr({base}, "{name}")'
    return base


def _argument(value: Any) -> str:
    torch = sys.modules["torch"]
    if isinstance(value, torch.fx.Node):
        return str(value.name)
    if isinstance(value, list):
        return f"[{', '.join(map(_argument, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_argument, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_argument(key)}: {_argument(item)}" for key, item in value.items()) + "}"
    if isinstance(value, slice):
        return f"slice{_argument((value.start, value.stop, value.step))}"
    plain = (int, float, complex, str, type(None), type(...), torch.dtype, torch.device, torch.layout)
    if isinstance(value, (*plain, torch.memory_format)) and not hasattr(value, "_name_"):
        return repr(value)
    if callable(value) and function_name(value).startswith("torch."):
        return function_name(value)
    told = f" {value}" if isinstance(value, (torch.SymInt, torch.SymFloat)) or hasattr(value, "_name_") else ""
    return f"<{re.sub(r'[<>#;]', '', type(value).__name__.lstrip('_') + told)}>"


def is_part_of_program(name: str, elements: int) -> bool:
    """Whether an attribute is a small constant that the user's code made, and so is not a weight."""
    return name.startswith("_tensor_constant") and elements <= _FEW_ELEMENTS


def _values(name: str, tensor: Any, whole_constants: bool) -> str:
    """A comment with the elements of a constant. Weights get one only under `--numbers`."""
    torch = sys.modules["torch"]
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return ""
    is_wanted = tensor.numel() <= _MOST_ELEMENTS if whole_constants else is_part_of_program(name, tensor.numel())
    if not is_wanted or tensor.is_meta or tensor.is_complex() or tensor.is_quantized:
        return ""
    with torch.utils._python_dispatch._disable_current_modes():
        return f"  {VALUES}{json.dumps(tensor.detach().flatten().tolist())}"
