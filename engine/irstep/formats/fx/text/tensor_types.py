"""The type annotations of FX, such as `f32[2, 6][6, 1]cpu`: element type, sizes, strides and device."""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.scanning import Regex

_TENSOR = Regex(r"(\w++)\[([^\[\]]*+)\](?:\[([^\[\]]*+)\])?([\w:]*+)\Z")


class TensorType(NamedTuple):
    """The parts of a tensor's type annotation."""

    element: str
    sizes: str
    strides: str | None
    device: str


@lru_cache(maxsize=4096)
def tensor_type(type: str | None) -> TensorType | None:
    found = _TENSOR.match(type or "")
    return TensorType(found[1], found[2], found[3], found[4]) if found else None


@lru_cache(maxsize=4096)
def short_type(type: str) -> str:
    """The type without strides and device, which only some printings show."""
    tensor = tensor_type(type)
    return f"{tensor.element}[{tensor.sizes.replace(', ', ',')}]" if tensor else type


def same_type(old: str, new: str) -> bool:
    """Whether two types have the same element type, sizes and device.

    Strides do not count: PyTorch's own rewrites change them.
    """
    was, now = tensor_type(old), tensor_type(new)
    if was and now and was.device and now.device and was.device != now.device:
        return False
    return short_type(old) == short_type(new)


def layout_change(old: str | None, new: str | None) -> str | None:
    """Says how the device or the strides of a tensor differ, if both types show them and the sizes are equal."""
    was, now = tensor_type(old), tensor_type(new)
    if not was or not now or was.sizes != now.sizes:
        return None
    if was.device and now.device and was.device != now.device:
        return f"the device {now.device}, not {was.device}"
    if was.strides and now.strides and was.strides != now.strides:
        return f"the strides [{now.strides}], not [{was.strides}]"
    return None
