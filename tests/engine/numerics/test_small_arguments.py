"""The set of very small arguments shows a wrong epsilon, and blames no rewrite that only rounds differently."""

import re

import pytest

import irstep
from compilers import python_with

VARIANCE = "c = Sub (x, m)  s = Mul (c, c)  v = ReduceMean <axes = [-1]> (s)"
ONE_PASS = "c = Sub (x, m)  s = Mul (x, x)  q = ReduceMean <axes = [-1]> (s)  n = Mul (m, m)  v = Sub (q, n)"


def normalization(epsilon, variance=VARIANCE, start="x = Identity (a)"):
    return f"""{start}  m = ReduceMean <axes = [-1]> (x)  {variance}  e = Constant <value_float = {epsilon}> ()
        t = Add (v, e)  r = Sqrt (t)  u = Div (c, r)  k = Mul (u, scale)  y = MatMul (k, w)"""


@irstep.rule("root = Where(condition, before, after)")
def take_the_other(match, rewriter):
    """{after} takes the place of {before}."""
    rewriter.replace(match.root, match.after)


def findings(before, after):
    """The kinds of findings when one computation of `y` is replaced by another. Their own values have one letter."""
    renamed = re.sub(r"\b[b-vxyz]\b", r"\g<0>2", after)
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
    g (float[2,4,8] a, float[8] scale, float[8,8] w) => (float[2,4,8] result) {{
        one = Constant <value_float = 1.0> ()  two = Constant <value_float = 2.0> ()  yes = Less (one, two)
        {before}
        {renamed}
        chosen = Where (yes, y, y2)  result = Neg (chosen)
    }}"""
    cursor = irstep.run(irstep.parse(text), take_the_other)
    found = irstep.check_numbers(cursor, python=python_with("torch"))
    assert "ran 2 of 2 IRs" in cursor.trace.summaries[0].sentence
    return [finding.kind for finding in found]


@pytest.mark.parametrize(("right", "wrong"), [("1e-6", "1e-7"), ("1e-6", "1e-12")])
def test_a_wrong_epsilon_is_found(right, wrong):
    assert findings(normalization(right), normalization(wrong)) == ["numbers"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("p = Add (a, one)  y = Sub (p, one)", "y = Identity (a)"),
        ("c = Cos (a)  y = Sub (one, c)", "h = Div (a, two)  s = Sin (h)  q = Mul (s, s)  y = Mul (q, two)"),
        ("d = Mul (a, two)  s = Sigmoid (d)  t = Mul (s, two)  y = Sub (t, one)", "y = Tanh (a)"),
        (normalization("1e-12", start="p = Add (a, one)  x = Sub (p, one)"), normalization("1e-12")),
        (normalization("1e-5"), normalization("1e-5", ONE_PASS)),
    ],
)
def test_rounding_that_small_arguments_magnify_is_no_finding(before, after):
    assert findings(before, after) == []
