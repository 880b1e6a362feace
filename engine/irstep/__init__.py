"""irstep: a step debugger for compiler IR rewrites. docs/python.md describes this interface.

Its names are listed in `public.py`, which is imported when the first is used. So the command and the window, which
import single modules of this package, load only what they need.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irstep.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        is_public = name.isidentifier() and not name.startswith("_")  # tools probe modules for names like __wrapped__
        if is_public and find_spec(f"irstep.{name}"):
            return import_module(f"irstep.{name}")
        if name != "__all__" and not (is_public and name in __dir__()):
            raise AttributeError(f"module 'irstep' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module("irstep.public"), name)
        return found

    def __dir__() -> list[str]:
        return import_module("irstep.public").__all__
