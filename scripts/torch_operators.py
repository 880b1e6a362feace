"""Writes the table of PyTorch's operators that the FX format uses. Run it with a Python that has torch.

Each line has an operator, its traits and its positional parameters. formats/fx/schemas.py explains the marks.
"""

from pathlib import Path

import torch
import torch._inductor.inductor_prims  # registers its operators

TABLE = Path(__file__).parents[1] / "engine/irstep/formats/fx/operators.txt"
NAMESPACES = ("aten", "prims")
TRAITS = {
    torch.Tag.pointwise: "e",
    torch.Tag.reduction: "r",
    torch.Tag.nondeterministic_seeded: "?",
    torch.Tag.maybe_aliasing_or_mutating: "v",
}


def describe(name: str) -> str | None:
    """The operator's line, or None for one that only fills `out` arguments."""
    namespace, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    operator = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
    schema = operator._schema
    if any(argument.kwarg_only and argument.is_write for argument in schema.arguments):
        return None
    traits = {mark for tag, mark in TRAITS.items() if tag in operator.tags}
    if any(result.alias_info for result in schema.returns) or any(item.alias_info for item in schema.arguments):
        traits.add("v")
    if torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd"):
        traits.add("c")
    if not schema.returns:
        traits.add("0")
    parameters = [argument.name + "!" * argument.is_write for argument in schema.arguments if not argument.kwarg_only]
    return " ".join([f"{namespace}.{packet}.{overload or 'default'}", "".join(sorted(traits)) or "-", *parameters])


def main() -> None:
    names = sorted(name for name in torch._C._dispatch_get_all_op_names() if name.startswith(NAMESPACES))
    lines = [f"# From the schemas of torch {torch.__version__.partition('+')[0]}, by scripts/torch_operators.py."]
    TABLE.write_text("\n".join([*lines, *filter(None, map(describe, names)), ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
