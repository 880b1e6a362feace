"""Random HLO programs, and jaxlib's StableHLO for them, compute the same on XLA's CPU backend after each pass."""

import random
from functools import cache
from pathlib import Path

import pytest

from compilers import python_with
from execution import PIPELINES, assert_same_results, child_process, wrong_results
from irstep.analysis.equivalence import ContentKeys
from irstep.formats.hlo import meanings
from irstep.ir import Meaning

ARRAY = "s32[4]{0}"
STATE = f"(s32[], {ARRAY})"
CALLEES = {"double": "add", "double_too": "add", "square": "multiply"}


def computations():
    """Each operator behind two calls and behind a loop. The two that double are equal, but have different names."""
    yield f"""again {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  limit = s32[] constant(2)
  ROOT r = pred[] compare(i, limit), direction=LT
}}"""
    for name, operator in CALLEES.items():
        yield f"inner_{name} {{\n  p = {ARRAY} parameter(0)\n  ROOT r = {ARRAY} {operator}(p, p)\n}}"
        yield f"{name} {{\n  p = {ARRAY} parameter(0)\n  ROOT r = {ARRAY} call(p), to_apply=inner_{name}\n}}"
        yield f"""loop_{name} {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  v = {ARRAY} get-tuple-element(s), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  w = {ARRAY} {operator}(v, v)
  ROOT r = {STATE} tuple(next, w)
}}"""


def random_instructions(chance, a, b):
    """Lines in which `$` is the name of the result."""
    callee, operator = chance.choice(list(CALLEES)), chance.choice(["add", "subtract", "multiply", "maximum", "xor"])
    noise = "f32[4]{0} rng(low, high), distribution=rng_uniform"
    return chance.choice(
        [
            *[[f"$ = {ARRAY} {operator}({a}, {b})"]] * 5,
            *[[f"$ = {ARRAY} call({chance.choice(['x', a])}), to_apply={callee}"]] * 3,
            [
                f"$_part = s32[2]{{0}} slice({b}), slice={{[1:3]}}",
                f"$ = {ARRAY} dynamic-update-slice({a}, $_part, zero)",
            ],
            [
                f"$_start = {STATE} tuple(zero, {a})",
                f"$_end = {STATE} while($_start), condition=again, body=loop_{callee}",
                f"$ = {ARRAY} get-tuple-element($_end), index=1",
            ],
            [  # two draws differ, so the result is the same in every run
                f"$_one = {noise}",
                f"$_two = {noise}",
                "$_differ = pred[4]{0} compare($_one, $_two), direction=NE",
                f"$ = {ARRAY} select($_differ, {a}, {b})",
            ],
        ]
    )


def random_program(seed):
    chance, values, drawn = random.Random(seed), ["x", "y"], []
    lines = [f"x = {ARRAY} parameter(0)", f"y = {ARRAY} parameter(1)", "zero = s32[] constant(0)"]
    lines += ["low = f32[] constant(0)", "high = f32[] constant(1)"]
    for number in range(14):
        is_repeat = drawn and chance.random() < 0.3
        drawn.append(chance.choice(drawn) if is_repeat else random_instructions(chance, *chance.sample(values[-4:], 2)))
        values.append(f"v{number}")
        lines += [line.replace("$", values[-1]) for line in drawn[-1]]
    outputs = chance.sample(values[2:], 8)
    lines.append(f"ROOT all = s32[32]{{0}} concatenate({', '.join(outputs)}), dimensions={{0}}")
    return "\n\n".join(["HloModule random", *computations(), "ENTRY main {\n  " + "\n  ".join(lines) + "\n}\n"])


HLO = [random_program(seed) for seed in range(10)]


@pytest.fixture(scope="module")
def jaxlib():
    """The programs in each format, a function that runs a list of texts, and the results of the originals."""
    flags = "--xla_cpu_use_fusion_emitters=false"  # the default emitters abort on a loop fusion with several results
    with child_process(python_with("jax"), Path(__file__).with_name("jaxlib_side.py"), XLA_FLAGS=flags) as call:
        run_one = cache(lambda text: call("run", text))
        texts = {"hlo": HLO, "stablehlo": [call("stablehlo", text) for text in HLO]}
        yield texts, lambda edited: list(map(run_one, edited)), list(map(run_one, HLO))


@pytest.mark.parametrize("format", ["hlo", "stablehlo"])
@pytest.mark.parametrize("passes", PIPELINES)
def test_the_results_stay_the_same(passes, format, jaxlib):
    texts, run, expected = jaxlib
    assert_same_results(texts[format], passes, run, expected)


def test_results_change_if_callees_are_not_compared(jaxlib, monkeypatch):
    monkeypatch.setattr(ContentKeys, "key", lambda self, op: op.module.format.signature(op))
    assert wrong_results(HLO, "cse", *jaxlib[1:])


def test_results_change_if_random_draws_are_merged(jaxlib, monkeypatch):
    monkeypatch.setitem(meanings._MEANINGS, "rng", Meaning(pure=True))
    assert wrong_results(HLO, "cse", *jaxlib[1:])
