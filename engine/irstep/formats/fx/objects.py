"""The text of PyTorch's own objects. This never imports torch: whoever has such an object has done that."""

import sys
from inspect import signature
from textwrap import indent
from typing import Any

from irstep.formats.fx.recording.hooks.printing import size_hints, traced_sizes_comment


def text_of(program: object) -> str | None:
    """The text of a `GraphModule`, a `Graph` or an `ExportedProgram`; None for any other object."""
    if _is_instance(program, "torch.export", "ExportedProgram"):
        exported: Any = program
        return (
            f"ExportedProgram:\n{indent(_readable(exported.graph_module), '    ')}\n"
            f"Graph signature: {indent(str(exported.graph_signature), '    ')}\n"
            f"Range constraints: {exported.range_constraints}\n"
            f"{_sizes(exported)}"
        )
    if _is_instance(program, "torch.fx", "GraphModule"):
        return _readable(program) + _sizes(program)
    return f"{program}\n" if _is_instance(program, "torch.fx", "Graph") else None


def _is_instance(program: object, module: str, name: str) -> bool:
    return isinstance(program, getattr(sys.modules.get(module), name, ()))


def _sizes(program: Any) -> str:
    return traced_sizes_comment(size_hints(program.graph))


def _readable(module: Any) -> str:
    """`print_readable`, with each node's modules in the releases that can print them."""
    can_add = "additional_meta" in signature(module.print_readable).parameters
    return str(
        module.print_readable(
            print_output=False, **({"additional_meta": ["nn_module_stack", "fwd_nn_module_stack"]} if can_add else {})
        )
    )
