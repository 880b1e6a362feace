import random
import subprocess
from itertools import pairwise

import pytest

from compilers import needs
from corpus import CORPUS, corpus_files, needs_corpus
from effect_graphs import dump
from irstep.analysis.checks import checked
from irstep.ir.lookup import find_node
from irstep.jobs import Job, plan
from irstep.passes.fusion import PASSES, why_not_fused
from irstep.registry import identify, read
from irstep.rewrite import Options, why

ORDERS = ["operands-first", "results-first"]


def function(*lines):
    """`q = addf p x` is an arith op. `opaque` is pure and never fused; `effect` is unknown."""
    text = "func.func @f(%x: f32, %flag: i1) -> f32 {\n"
    for line in lines:
        name, _, operator, *names = line.split()
        operands, types = ", ".join(f"%{each}" for each in names), ", ".join(["f32"] * len(names))
        full = {"opaque": "builtin.unrealized_conversion_cast", "effect": "test.effect"}.get(
            operator, f"arith.{operator}"
        )
        text += f'  %{name} = "{full}"({operands}) : ({types}) -> f32\n'
    return text + f"  return %{name} : f32\n}}\n"


DIAMOND = function("p = negf x", "w = opaque p", "q = addf p w")


def fuse(text, name="fuse", **options):
    rule_files = options.pop("rule_files", ())
    job = Job(path="test", text=text, passes=(name,), rule_files=rule_files, options=Options(**options), check=True)
    return plan(job).finish()


def refusals(cursor):
    cursor.seek(0)
    return [[cursor.module.op(id).label for id in step.cycle] for step in cursor.trace.steps if step.kind == "refusal"]


def test_a_chain_is_contracted_step_by_step_and_outlined():
    text = function("a = negf x", "w = opaque x", "b = negf a", "c = addf b w")
    cursor = fuse(text)
    steps = cursor.trace.steps
    assert [step.rule for step in steps] == ["merge_producer", "merge_producer", "reorder_block", "outline_group"]
    assert {type(edit).__name__ for step in steps[:2] for edit in step.edits} == {"Regroup"}
    assert [op.name for op in cursor.module.functions()[1].blocks[0]] == ["arith.negf"] * 2 + [
        "arith.addf",
        "func.return",
    ]
    assert not cursor.module.groups and "irstep's policy, not the compiler's" in cursor.trace.passes[0].start.note
    cursor.seek(0)
    assert cursor.module.text() == text


@pytest.mark.parametrize(
    ("text", "path", "reason"),
    [
        (DIAMOND, "p w q", "%p → %w → %q"),
        (function("p = negf x", "e = effect p", "g = effect x", "q = addf p g"), "p e g q", "order of effects"),
        (
            function("a = negf x", "p = negf x", "w = opaque p", "b = addf a w", "v = opaque a", "q = addf p v"),
            "p w b a v q",
            "%b is fused with %a",
        ),
        (
            DIAMOND.replace(
                '"builtin.unrealized_conversion_cast"(%p) : (f32) -> f32',
                "scf.if %flag -> f32 {\n scf.yield %p : f32\n } else {\n scf.yield %x : f32\n }",
            ),
            "p w q",
            "%w reads %p inside a region",
        ),
        (
            "HloModule m\n\nENTRY %e {\n  %x = f32[] parameter(0)\n  %p = f32[] negate(%x)\n"
            "  %w = f32[] reshape(%x), control-predecessors={%p}\n  ROOT %q = f32[] add(%p, %w)\n}\n",
            "p w q",
            "a control edge puts %w after %p",
        ),
        (dump("p = Neg(x)\nu = UpdateState(U, p)\nl = Load(a, u)\nq = Add(p, l)"), "0 1 2 3", "%0 → %1 → %2 → %3"),
        (
            dump("p = Neg(x)\nw = g(U)\nq = Add(p, w)", g="u\nr = MatMul(x, y)").replace("para5_x), ", "p), "),
            "0 1 2",
            "as a free variable",
        ),
    ],
    ids=["data", "effects", "earlier group", "region", "control", "monad", "free variable"],
)
def test_a_refusal_shows_the_forbidding_path(text, path, reason):
    cursor = fuse(text)
    assert reason in next(step.note for step in cursor.trace.steps if step.kind == "refusal")
    assert refusals(cursor) == [[f"%{name}" for name in path.split()]]


def test_a_merge_and_a_refusal_show_each_of_their_two_ops_once():
    steps = fuse(function("p = negf x", "w = opaque p", "q = addf p w", "r = negf q")).trace.steps
    roles = {step.kind: list(step.matched) for step in steps if step.rule == "merge_producer"}
    assert roles == {"refusal": ["producer", "consumer"], "rewrite": ["producer", "consumer"]}


def test_two_groups_are_refused_again_once_they_have_grown():
    text = function("p = negf x", "w = opaque p", "q = addf p w", "t = negf p", "r = mulf q t")
    assert refusals(fuse(text)) == [["%p", "%w", "%q"], ["%t", "%p", "%w", "%q", "%r"]]


@pytest.mark.parametrize(("holder", "fused"), [("scf.execute_region", True), ("linalg.matmul", False)])
def test_the_body_of_a_kernel_is_left_alone(holder, fused):
    body = '%a = arith.negf %x : f32\n%b = arith.negf %a : f32\n"scf.yield"(%b) : (f32) -> ()\n'
    text = f'func.func @f(%x: f32) {{\n%r = "{holder}"() ({{\n{body}}}) : () -> f32\nreturn\n}}\n'
    assert bool(fuse(text).trace.steps) == fused


def test_ops_on_a_cycle_of_a_graph_region_are_left_alone():
    lines = ["%a = arith.addf %b, %d", "%b = arith.negf %a", "%s = arith.negf %s", "%d = arith.negf %c"]
    text = "module {\n" + "".join(f"  {line} : f32\n" for line in lines) + '  %c = "test.c"() : () -> f32\n'
    cursor = fuse(text + "  %e = arith.negf %a : f32\n  %f = arith.negf %e : f32\n}\n")
    assert [len(step.matched["group"]) for step in cursor.trace.steps if step.rule == "outline_group"] == [2]
    assert not cursor.trace.findings


def meaning_of(module):
    """The function's result and effects as terms, with calls looked through."""
    terms, effects = {}, []

    def run(body, arguments):
        values = dict(zip(body.blocks[0].arguments, arguments, strict=True))
        for op in body.blocks[0]:
            operands = [values[value] for value in op.operands]
            results = run(op.links[0].owner, operands) if op.links else [hash((op.name, *operands))]
            effects.extend(results * (op.name == "test.effect"))
            values.update(zip(op.results, results, strict=False))
        return operands

    terms["result"] = run(module.functions()[0], [1, 2])
    return terms, effects


def random_function(seed):
    chance, names, lines = random.Random(seed), ["x"], []
    for number in range(chance.randint(3, 25)):
        operator = chance.choice(["addf", "addf", "mulf", "opaque", "opaque", "effect"])
        lines.append(f"v{number} = {operator} {' '.join(chance.choices(names[-6:], k=2))}")
        names.append(f"v{number}")
    return function(*lines)


@pytest.mark.parametrize("order", ORDERS)
def test_random_graphs_keep_their_meaning_and_every_refusal_is_justified(order):
    refused = 0
    for seed in range(120):
        text = random_function(seed)
        cursor = fuse(text, order=order)
        result = read(identify(cursor.module.text()))
        assert not cursor.trace.findings and not list(checked(result, ()))
        assert meaning_of(result) == meaning_of(read(identify(text)))
        for number, step in enumerate(cursor.trace.steps, 1):
            cursor.seek(number)
            path = [cursor.module.op(id) for id in step.cycle]
            for first, second in pairwise(path):
                grouped = first.group is not None and first.group == second.group
                effects = first.name == second.name == "test.effect" and first.position() < second.position()
                assert second in first.users or grouped or effects
            if path:
                refused += 1
                assert [path[0].id, path[-1].id] == step.matched["producer"] + step.matched["consumer"]
                assert any(op.group is None or op.group not in (path[0].group, path[-1].group) for op in path[1:-1])
                assert why_not_fused(path[-1], path[0]).path
    assert refused > 50


@needs("mlir-opt-22")
def test_mlir_opt_accepts_the_result():
    text = "\n// -----\n".join(fuse(random_function(seed)).module.text() for seed in range(20))
    assert "func.call" in text
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--split-input-file"]
    assert subprocess.run(command, input=text, text=True, capture_output=True).stderr == ""


@needs_corpus
@pytest.mark.parametrize(
    "pattern", ["hlo/*.before.hlo", "paddle/[cdmw]*.pir", "mlir/stablehlo/*_loc.mlir", "mindspore/pairs/d*/before.ir"]
)
def test_the_corpus_fuses_and_reads_back(pattern):
    groups = 0
    for file in corpus_files(pattern):
        cursor = fuse(file.read_text())
        groups += sum(step.rule == "outline_group" for step in cursor.trace.steps)
        assert not cursor.trace.findings
        again = fuse(cursor.module.text()).trace
        assert not again.findings and not any(step.edits for step in again.steps), file.relative_to(CORPUS)
    assert groups > 5


def test_a_rules_file_replaces_the_policy(tmp_path):
    rules = tmp_path / "greedy.py"
    rules.write_text(
        "from irstep.passes.fusion import fuse_pass\n"
        "ALL = fuse_pass('all', lambda producer, consumer: True)\n"
        "BAD = fuse_pass('bad', lambda producer, consumer: 1 / 0)\n"
    )
    cursor = fuse(DIAMOND, "all", rule_files=(str(rules),))
    assert [op.name for op in cursor.module.functions()[0].blocks[0]] == ["func.call", "func.return"]
    (step,) = fuse(DIAMOND, "bad", rule_files=(str(rules),)).trace.steps
    assert step.kind == "error" and "ZeroDivisionError" in step.note


def test_a_skipped_contraction_is_left_out():
    cursor = fuse(function("a = negf x", "b = negf a", "c = negf b"), skipped=(1,))
    assert [op.label for op in cursor.module.functions()[1].blocks[0]][:-1] == ["%b", "%c"]


@pytest.mark.parametrize(
    ("node", "reason"),
    [("%w", "by irstep's policy, not the compiler's"), ("%p", "%p → %w → %q"), ("%q", "%p → %w → %q")],
)
def test_why_explains_the_rules(node, reason):
    module = read(identify(DIAMOND))
    verdict = why(find_node(module, node), PASSES[0].rules, module)[0]
    assert verdict.rule.name == "merge_producer" and not verdict.matches and reason in verdict.reason


def test_why_not_fused_keeps_facts_and_policy_apart():
    module = read(identify(function("p = negf x", "w = effect p", "q = addf p w", "r = negf q")))
    x, p, w, q, r = (find_node(module, f"%{name}") for name in "xpwqr")
    cycle = why_not_fused(q, p)
    assert not cycle.fusible and cycle.path == [p, w, q]
    assert [(fact.kind, list(fact.nodes)) for fact in cycle.facts] == [("path", [p, w, q]), ("users", [p, w])]
    unwanted = why_not_fused(w, q)
    assert [fact.kind for fact in unwanted.facts] == ["path", "effects"] and not unwanted.path
    assert "%w is test.effect, and irstep does not know" in unwanted.policy[0].sentence
    assert not any("policy" in fact.sentence for fact in cycle.facts + unwanted.facts)
    assert why_not_fused(q, r).fusible
    assert why_not_fused(x, p).facts[0].sentence == "%x is not computed by an op"


def test_a_pir_op_that_reads_an_updated_parameter_fuses_but_not_across_the_update():
    one, two = "(tensor<4xf32>) -> tensor<4xf32>", "(tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>"
    cursor = fuse(f"""{{
    (%0) = "builtin.parameter" () {{parameter_name:"w"}} : () -> tensor<4xf32>
    (%1) = "pd_op.exp" (%0) {{}} : {one}
    (%2) = "pd_op.tanh" (%1) {{}} : {one}
    (%3) = "pd_op.relu_" (%0) {{}} : {one}
    (%4) = "pd_op.add" (%2, %0) {{}} : {two}
}}
""")
    assert [op.name for op in cursor.module.ops() if op.parent.name == "cinn_op.group"] == [
        "pd_op.exp",
        "pd_op.tanh",
        "cf.yield",
    ]
    assert refusals(cursor) == [["%2", "%1", "%3", "%4"]]
