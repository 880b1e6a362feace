"""Finds the real compilers and other large programs that some tests need.

A test that calls `python_with` or `program`, directly or through helpers and fixtures, gets the marker `compiler`.
`scripts/test` leaves those tests out, and `scripts/test-compilers` installs what they need and runs them.
"""

import inspect
import os
import shutil
from functools import cache
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
ENVIRONMENTS = Path(os.environ.get("IRSTEP_COMPILERS", TESTS.parent / ".venv" / "compilers"))

running_test = None
"""The pytest item that is being set up or run."""


def python_with(compiler):
    """The Python of an environment that `scripts/compilers.txt` lists, such as `jax`."""
    return program(ENVIRONMENTS / compiler / "bin" / "python")


def program(*names):
    """The path of the first of these programs that is installed.

    If there is none, the test is skipped, or fails under `scripts/test-compilers`.
    """
    if running_test and not running_test.get_closest_marker("compiler"):
        pytest.fail("this test uses a compiler in a way that collection cannot see: mark it with pytest.mark.compiler")
    if found := next(filter(None, map(shutil.which, names)), None):
        return str(found)
    give_up = pytest.fail if os.environ.get("IRSTEP_REQUIRE_COMPILERS") else pytest.skip
    return give_up(f"{names[0]} is not installed: scripts/test-compilers installs it")


def needs(*names):
    """A mark for a test that needs one of these programs, but does not ask `program` for it."""
    return pytest.mark.compiler(programs=names)


@cache
def uses_a_compiler(function):
    """Whether the function refers to `program`, itself or through other code of the tests."""
    pending, seen = [function], set()
    while pending:
        if (current := pending.pop()) is program:
            return True
        if current not in seen:
            seen.add(current)
            pending += _test_code_named_in(current)
    return False


def _test_code_named_in(code):
    """The functions and classes of the tests that a function or class mentions."""
    if inspect.isclass(code):
        found = [*vars(code).values(), *code.__bases__]
    else:
        function = inspect.unwrap(code.hypothesis.inner_test if hasattr(code, "hypothesis") else code)
        if not inspect.isfunction(function):
            return []
        names = set(_names(function.__code__))
        found = [function.__globals__.get(name) for name in names]
        found += [vars(module).get(name) for module in filter(inspect.ismodule, found) for name in names]
    found = [inspect.unwrap(value) for value in found if inspect.isroutine(value) or inspect.isclass(value)]
    return list(filter(_is_test_code, found))


def _names(code):
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _is_test_code(value):
    return (getattr(inspect.getmodule(value), "__file__", None) or "").startswith(str(TESTS))
