"""Wrong rules, each planted among right ones, are named exactly by running the IRs."""

import pytest

import irstep
from compilers import program, python_with
from irstep import Pass, one_walk, rule

FLOAT_PROGRAM = [
    ("a", "add", "x y"),
    ("b", "multiply", "a x"),
    ("c", "subtract", "b y"),
    ("d", "tanh", "c"),
    ("e", "abs", "y"),
    ("f", "sqrt", "e"),
    ("g", "exponential", "d"),
    ("h", "divide", "f g"),
    ("i", "maximum", "h x"),
    ("j", "negate", "i"),
    ("k", "sine", "j"),
    ("l", "minimum", "k y"),
    ("m", "floor", "x"),
    ("n", "log", "g"),
    ("o", "multiply", "l n"),
    ("p", "add", "o m"),
]
FLOAT_MISTAKES = [
    *[("subtract", "swap"), ("divide", "swap"), ("maximum", "minimum"), ("minimum", "maximum"), ("tanh", "sine")],
    *[("abs", "drop"), ("negate", "drop"), ("sqrt", "drop"), ("floor", "ceil"), ("sine", "cosine"), ("log", "drop")],
]
INTEGER_PROGRAM = [
    ("a", "addi", "x y"),
    ("b", "muli", "a x"),
    ("c", "subi", "b y"),
    ("d", "divsi", "c three"),
    ("e", "remsi", "x three"),
    ("f", "maxsi", "d e"),
    ("g", "shrsi", "y one"),
    ("h", "xori", "f g"),
    ("i", "minsi", "x y"),
    ("j", "andi", "i g"),
    ("k", "addi", "h j"),
]
INTEGER_MISTAKES = [
    *[("subi", "swap"), ("remsi", "remui"), ("maxsi", "maxui"), ("shrsi", "shli")],
    *[("xori", "ori"), ("minsi", "minui")],
]
UPSTREAM = {
    **{"add": "arith.addf", "multiply": "arith.mulf", "subtract": "arith.subf", "divide": "arith.divf"},
    **{"maximum": "arith.maximumf", "minimum": "arith.minimumf", "negate": "arith.negf", "abs": "math.absf"},
    **{"exponential": "math.exp", "sine": "math.sin", "cosine": "math.cos"},
}
SPELLINGS = {
    "hlo": str,
    "stablehlo": "stablehlo.{}".format,
    "linalg": lambda name: UPSTREAM.get(name, f"math.{name}"),
    "scalar": "arith.{}".format,
}


def text_of(kind):
    if kind == "hlo":
        lines = [f"  {result} = f32[8] {name}({used.replace(' ', ', ')})" for result, name, used in FLOAT_PROGRAM]
        return "\n".join(
            ["HloModule m", "ENTRY main {", "  x = f32[8] parameter(0)", "  y = f32[8] parameter(1)", *lines, "}\n"]
        )
    ops, type = (INTEGER_PROGRAM, "i32") if kind == "scalar" else (FLOAT_PROGRAM, "tensor<8xf32>")
    lines = ["  %one = arith.constant 1 : i32", "  %three = arith.constant 3 : i32"] * (kind == "scalar")
    lines += [
        f"  %{result} = {SPELLINGS[kind](name)} %{used.replace(' ', ', %')} : {type}" for result, name, used in ops
    ]
    return "\n".join(
        [f"func.func @f(%x: {type}, %y: {type}) -> {type} {{", *lines, f"  return %{ops[-1][0]} : {type}", "}\n"]
    )


def rewriting(name, operator, mistake, spell):
    """A pass that swaps the operands of each such op, drops it, or gives it another operator."""

    def replace(match, rewriter):
        """{root} is rewritten."""
        root, operands = match.root, match.operands
        if mistake == "drop":
            rewriter.replace(root, operands[0])
        elif mistake == "swap":
            rewriter.replace(root, rewriter.create(root.name, *operands[::-1]))
        else:
            rewriter.replace(root, rewriter.create(spell(mistake), *operands))

    replace.__name__ = name
    return Pass(name, [rule(f"root = {spell(operator)}(*operands)")(replace)], driver=one_walk)


def findings_with(kind, *wrong):
    program("mlir-runner-22")
    spell = SPELLINGS[kind]
    before, after = ("addi", "muli") if kind == "scalar" else ("add", "multiply")
    planted = [rewriting("planted", *wrong, spell)] if wrong else []
    passes = [rewriting("commute", before, "swap", spell), *planted, rewriting("commute_too", after, "swap", spell)]
    cursor = irstep.run(irstep.parse(text_of(kind)), *passes)
    return cursor, irstep.check_numbers(cursor, python=python_with("jax"))


PLANTED = [
    *((kind, *mistake) for kind in ("hlo", "stablehlo", "linalg") for mistake in FLOAT_MISTAKES),
    *(("scalar", *mistake) for mistake in INTEGER_MISTAKES),
    pytest.param("scalar", "divsi", "floordivsi", marks=pytest.mark.xfail(reason="no seeded argument shows it")),
]


@pytest.mark.parametrize(("kind", "operator", "mistake"), PLANTED)
def test_a_wrong_rule_is_named_with_the_value_that_it_changed(kind, operator, mistake):
    cursor, (finding,) = findings_with(kind, operator, mistake)
    step = cursor.trace.step(finding.step)
    assert (finding.kind, step.rule) == ("numbers", "planted")
    assert step.matched["root"][0] in finding.nodes


@pytest.mark.parametrize("kind", SPELLINGS)
def test_right_rules_give_no_finding(kind):
    cursor, findings = findings_with(kind)
    assert findings == []
    assert cursor.trace.summaries[0].runs == len(cursor.trace.steps) > 0
