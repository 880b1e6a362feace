"""Random programs with in-place ops, lists, views and branches compute the same on Paddle after each pass.

Paddle cannot read PIR's text. So the edits in the text are made on the real program: operands are set, and ops are
moved and erased. A `cinn_op.group` needs CINN to run, so its ops run in its place.
"""

from pathlib import Path

import pytest

import irstep
from compilers import python_with
from execution import PIPELINES, assert_same_results, child_process, wrong_results
from irstep.formats.pir.semantics import PirSemantics

SEEDS = range(60)
GROUP = "cinn_op.group"


def real_ops(text):
    """The ops without the groups. Each is keyed by its first result, or else by its place in the op around it."""
    ops = [
        op for op in irstep.parse(text).module.ops() if GROUP not in (op.name, op.name == "cf.yield" and op.parent.name)
    ]
    return {op.label if op.results else (op.parent.label, op.parent.blocks.index(op.block)): op for op in ops[1:]}


def edits(before, after):
    numbers = {key: number for number, key in enumerate(real_ops(before))}

    def source(value):
        if value.op and value.op.name == GROUP:
            return source(value.op.blocks[0].last.operands[value.index])
        return value.op and (numbers[value.op.label], value.index)

    return [(numbers[key], list(map(source, op.operands))) for key, op in real_ops(after).items()]


@pytest.fixture(scope="module")
def paddle():
    """The texts, a function that runs their edited versions, and the results of the originals."""
    with child_process(python_with("paddle"), Path(__file__).with_name("paddle_side.py")) as call:
        texts = call("texts", list(SEEDS))

        def run(edited):
            return [call("run", seed, edits(texts[seed], edited[seed])) for seed in SEEDS]

        yield texts, run, run(texts)


@pytest.mark.parametrize("passes", PIPELINES)
def test_the_results_stay_the_same(passes, paddle):
    texts, run, expected = paddle
    assert_same_results(texts, passes, run, expected)


@pytest.mark.parametrize("passes", ["cse", "fuse"])
def test_results_change_if_in_place_writes_are_ignored(passes, paddle, monkeypatch):
    texts, run, expected = paddle
    monkeypatch.setattr(PirSemantics, "has_mutable_values", lambda self, module: False)
    assert wrong_results(texts, passes, run, expected)
