"""A dump that differs from the last in a few lines is not read whole, and gives the same steps as if it were."""

import random
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.registry import find_format
from irstep.runs import observe
from irstep.trace import Finding, PassEnd, Step

SIZE = 300
ARGUMENT = 0


@dataclass(frozen=True)
class Op:
    number: int
    kind: str
    operands: tuple
    body: list = field(default_factory=list)


def program(chance, kinds):
    ops = []
    for number in range(1, SIZE):
        earlier = [ARGUMENT, *(op.number for op in ops if op.kind != "store")]
        operands = earlier[-1], chance.choice(earlier[-chance.choice([3, 3, 3, 200]) :])
        kind = chance.choice(kinds) if chance.random() < 0.1 else chance.choice(["add", "multiply"])
        body = [Op(10_000 * n + number, "add", operands) for n in (1, 2, 3)] if kind == "region" else []
        ops.append(Op(number, kind, operands, body))
    return ops


def rewired(ops, old, new):
    return [
        replace(
            op, operands=tuple(new if each == old else each for each in op.operands), body=rewired(op.body, old, new)
        )
        for op in ops
    ]


def edited(ops, how, place, number):
    at = place % len(ops)
    op, before, after = ops[at], ops[:at], ops[at + 1 :]
    fresh = Op(number, "subtract", op.operands)
    return {
        "bypass": lambda: before + rewired(after, op.number, op.operands[0]),
        "operator": lambda: [*before, replace(op, kind="subtract", body=[]), *after],
        "insert": lambda: [*before, op, fresh, *rewired(after, op.number, number)],
        "unused": lambda: [*before, fresh, op, *after],
        "operand": lambda: [*before, replace(op, operands=(op.operands[0], ARGUMENT)), *after],
        "inside": lambda: [
            replace(each, body=each.body[1:] or each.body) if each is next((o for o in after if o.body), 0) else each
            for each in ops
        ],
    }[how]()


def mlir(ops):
    """Numbered as MLIR does: the regions after the whole block, each from the same number."""
    results = [op for op in ops if op.kind != "store"]
    names = {ARGUMENT: "%arg0"} | {op.number: f"%{n}" + "#1" * (op.kind == "pair") for n, op in enumerate(results)}
    lines = []

    def write(op, indent):
        own, operands = names.get(op.number, "").partition("#")[0], ", ".join(names[each] for each in op.operands)
        if op.kind == "region":
            names.update({inner.number: f"%{len(results) + n}" for n, inner in enumerate(op.body)})
            lines.append(f"{indent}{own} = scf.execute_region -> f32 {{")
            for inner in op.body:
                write(inner, indent + "  ")
            lines.extend([f"{indent}  scf.yield {names[op.body[-1].number]} : f32", f"{indent}}}"])
            return
        text = {
            "store": f'"test.store"({operands}) : (f32, f32) -> ()',
            "pair": f'{own}:2 = "test.pair"({operands}) : (f32, f32) -> (f32, f32)',
            "call": f"{own} = call @other({operands}) : (f32, f32) -> f32",
            "note": f'{own} = arith.divf {operands} {{note = "{own}"}} : f32',
        }.get(op.kind, f"{own} = arith.{op.kind[:3]}f {operands} : f32")
        lines.append(indent + text)

    for op in ops:
        write(op, "    ")
    other = (
        "  func.func @other(%arg0: f32, %arg1: f32) -> f32 {\n    %0 = arith.negf %arg0 : f32\n    return %0 : f32\n  }"
    )
    main = ["  func.func @main(%arg0: f32) -> f32 {", *lines, f"    return {names[results[-1].number]} : f32", "  }"]
    return "\n".join(["module {", *main, other, "}", ""])


def hlo(ops):
    names = {ARGUMENT: "%x"} | {op.number: f"%{op.kind}.{op.number}" for op in ops}
    lines = [
        f"{names[op.number]} = f32[] {op.kind}({', '.join(names[each] for each in op.operands)})"
        + ", to_apply=%other" * (op.kind == "call")
        for op in ops
    ]
    other = "%other (a: f32[], b: f32[]) -> f32[] {\n  %a = f32[] parameter(0)\n  ROOT %b = f32[] parameter(1)\n}"
    body = "\n  ".join(["%x = f32[] parameter(0)", *lines[:-1], f"ROOT {lines[-1]}"])
    return f"HloModule m\n\n{other}\n\nENTRY %main (x: f32[]) -> f32[] {{\n  {body}\n}}\n"


def pir(ops):
    names = {ARGUMENT: "%0"} | {op.number: f"%{n}" for n, op in enumerate(ops, 1)}
    types = "(tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>"
    lines = [
        f'    ({names[op.number]}) = "pd_op.{op.kind}" ({", ".join(map(names.get, op.operands))}) {{}} : {types}\n'
        for op in ops
    ]
    return "".join(['{\n    (%0) = "pd_op.data" () {name:"x"} : () -> tensor<1xf32>\n', *lines, "}\n"])


def events_of(name, texts):
    """The events of a run, the text after each pass, and how many of the dumps were read whole."""
    format, dumps = find_format(name), [TextFile(f"{n}", "log", t.__str__, 1 + 1000 * n) for n, t in enumerate(texts)]
    module, events, results = format.read(texts[0], "log"), [], []
    with patch.object(format, "read", wraps=format.read) as read:
        for event in observe(Series("", name, dumps[0], [DumpedPass("pass", dump) for dump in dumps[1:]]), module):
            events.append(event)
            results += [module.text()] if isinstance(event, PassEnd) else []
    return events, results, sum(call.args[0] in texts for call in read.call_args_list)


def events_read_whole(name, texts):
    with patch.object(find_format(name).matching, "op_lines", None):
        return events_of(name, texts)[0]


def dumps_of(write, ops, edits):
    texts = [write(ops)]
    for number, (how, place) in enumerate(edits, 1_000):
        ops = edited(ops, how, place, number)
        texts.append(write(ops))
    return texts


EDITS = st.tuples(
    st.sampled_from(["bypass", "operator", "insert", "unused", "operand", "inside"]), st.integers(0, SIZE)
)


@pytest.mark.parametrize(
    ("write", "kinds"),
    [(mlir, ["add"]), (mlir, ["region", "store", "pair", "call"]), (mlir, ["note"]), (hlo, ["call"]), (pir, ["add"])],
)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1_000), edits=st.lists(EDITS, min_size=5, max_size=8))
def test_the_steps_are_those_of_whole_dumps(write, kinds, seed, edits):
    texts = dumps_of(write, program(random.Random(seed), kinds), edits)
    events, results, _ = events_of(write.__name__, texts)
    assert results == texts[1:]
    assert events == events_read_whole(write.__name__, texts)


@pytest.mark.parametrize("write", [mlir, hlo, pir])
def test_only_the_first_changed_dump_is_read_whole(write):
    edits = [("bypass", 20), ("bypass", 50), ("insert", 100), ("operator", 200), ("unused", 10), ("bypass", 280)]
    events, _, read_whole = events_of(write.__name__, dumps_of(write, program(random.Random(1), ["add"]), edits))
    assert (sum(isinstance(event, Step) for event in events), read_whole) == (6, 1)


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (mlir, "%100 = arith.addf %99,", "%100 = arith.addf %lost,"),
        (mlir, "%100 = arith.addf", "%250 = arith.addf"),
        (mlir, "%100 = arith.addf", "%lost = arith.addf"),
        (mlir, "%100 = arith.addf", "%100 = arith.addf ("),
        (hlo, "add(%add.99, %x)", "call(%add.99, %x), to_apply=%add.98"),
        (hlo, "add(%add.99, %x)", "add(%add.99, %other)"),
        (hlo, "%add.100 = f32[] add(", "%add.100 = f32[] add(%lost, "),
        (hlo, "  %add.100 = ", "  %add.250 = f32[] negate(%x)\n  %add.100 = "),
        (hlo, "  %add.100 = ", "  ROOT %add.100 = "),
    ],
)
def test_a_fault_in_the_changed_lines_is_reported_as_in_a_whole_dump(write, old, new):
    ops = [Op(number, "add", (number - 1, ARGUMENT)) for number in range(1, SIZE)]
    texts = dumps_of(write, ops, [("operator", 10), ("operator", 20)])
    texts.insert(2, texts[1].replace(old, new))
    events, results, _ = events_of(write.__name__, texts)
    assert [event.kind for event in events if isinstance(event, Finding)] == ["unreadable"]
    assert results[-1] == texts[-1]
    assert events == events_read_whole(write.__name__, texts)


def pir_op(number, name, operand, size=1):
    return f'    (%{number}) = "pd_op.{name}" (%{operand}) {{}} : (tensor<{size}xf32>) -> tensor<1xf32>\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [("", pir_op(302, "relu", 300, size=-1)), (pir_op(301, "abs", 1), pir_op(302, "relu", 300))],
    ids=["the user prints another type for its result", "a name inside it is defined earlier too"],
)
def test_a_change_beside_a_loop_gives_the_steps_of_whole_dumps(before, after):
    start = pir([Op(number, "add", (number - 1, ARGUMENT)) for number in range(1, SIZE)]).removesuffix("}\n")
    loop = f'    (%300) = "pd_op.while" (cond=%1, inputs=%2) {{\n    ^%arg_0 {{}}\n{pir_op(301, "exp", 1)}    }}\n'
    ends = [loop + pir_op(302, "abs", 300), loop + pir_op(302, "relu", 300), before + loop + after]
    texts = [f"{start}{end}}}\n" for end in ends]
    assert events_of("pir", texts)[0] == events_read_whole("pir", texts)
