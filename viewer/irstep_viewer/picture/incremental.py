"""Incremental work: generators that pause often, so that the window can handle a key in between."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

_Result = TypeVar("_Result")
Incremental: TypeAlias = Generator[None, None, _Result]


def run_to_end(work: Incremental[_Result]) -> _Result:
    """Run incremental work without pausing, and return its result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _Result = end.value
            return result
