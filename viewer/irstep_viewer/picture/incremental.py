"""Work that pauses between its stages, so that a window can answer a key in the middle of it."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

_Result = TypeVar("_Result")
Incremental: TypeAlias = Generator[None, None, _Result]


def run_to_end(work: Incremental[_Result]) -> _Result:
    """Go through every stage without a pause."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _Result = end.value
            return result
