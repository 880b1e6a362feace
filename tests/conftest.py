import os

import pytest
from hypothesis import settings

import compilers

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "compiler: needs a real compiler or a browser; scripts/test-compilers runs it")


def pytest_itemcollected(item):
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    parameters = filter(callable, item.callspec.params.values()) if hasattr(item, "callspec") else ()
    functions = [item.function, *fixtures, *(value for value in parameters if hasattr(value, "__code__"))]
    if any(map(compilers.uses_a_compiler, functions)):
        item.add_marker("compiler")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    compilers.running_test = item
    try:
        return (yield)
    finally:
        compilers.running_test = None


def pytest_runtest_setup(item):
    for mark in item.iter_markers("compiler"):
        if names := mark.kwargs.get("programs"):
            compilers.program(*names)
