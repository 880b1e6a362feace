import pytest

from corpus import corpus_files, corpus_text
from irstep.formats.mlir import FORMAT
from irstep.ir import Block, Kind, Rewriter, Value
from mlir_tools import first, mlir_opt, needs_mlir_opt, structure, whole

BRANCHES = """func.func @f(%c: i1, %x: f32) -> f32 {
  %0 = scf.if %c -> (f32) {
    %1 = math.exp %x : f32
    scf.yield %1 : f32
  } else {
    %1 = math.sin %x : f32
    %2 = arith.addf %1, %1 : f32
    scf.yield %2 : f32
  }
  return %0 : f32
}"""

REDUCE = """func.func @f(%x: tensor<4xf32>, %i: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.reduce(%x init: %i) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> loc("r")
  return %0 : tensor<f32>
}
"""  # noqa: E501


@pytest.mark.parametrize(
    "path", corpus_files("mlir/stablehlo/[sw]*.mlir") + corpus_files("mlir/upstream/[gos]*[a-bd-z].mlir"), ids=str
)
def test_every_name_can_change(path):
    module = whole(corpus_text(path))
    expected = [inputs for _, inputs in structure(module)]
    for node in module.nodes:
        if isinstance(node, Value) and node.name:
            node.name = f"{node.name[0]}{'new ' if node.kind is Kind.SYMBOL else 'new'}{node.name[1:]}"
        elif isinstance(node, Block) and node.name:
            node.name += "x"
    again = whole(module.text())
    assert [inputs for _, inputs in structure(again)] == expected
    assert [op.label for op in again.ops() if op.text] == [op.label for op in module.ops() if op.text]


def test_a_hoisted_op_does_not_clash_with_a_sibling():
    module = whole(BRANCHES)
    Rewriter(module).move(first(module, "math.exp"), first(module, "scf.if"))
    text = module.text()
    assert text.count("%1 =") == 1
    assert structure(whole(text)) == structure(module)
    assert first(module, "math.sin").label == "%1"


def test_a_changed_reducer_is_written_out():
    module = whole(REDUCE)
    add, rewriter = first(module, "stablehlo.add"), Rewriter(module)
    rewriter.replace(add, rewriter.create("stablehlo.subtract", *add.operands[::-1], like=add, at=add))
    text = module.text()
    assert "applies" not in text
    assert text.count('} loc("r")') == 1
    assert structure(whole(text)) == structure(module)


def test_a_new_op_takes_a_custom_ops_attributes():
    module = whole(
        "func.func @f(%x: tensor<2x3xf32>) {\n"
        '  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32> loc("t")\n  return\n}\n'
    )
    old = first(module, "stablehlo.transpose")
    new = Rewriter(module).create(old.name, *old.operands, attributes=old.attributes, like=old, at=old)
    assert FORMAT.fill(new) == (
        '  %1 = "stablehlo.transpose"(%x) {permutation = array<i64: 1, 0>} '
        ': (tensor<2x3xf32>) -> tensor<3x2xf32> loc("t")\n'
    )
    assert FORMAT.signature(new) == FORMAT.signature(old)


def test_an_alias_outlives_the_function_below_it():
    module = whole('func.func private @a()\n#k = 1 : i32\nfunc.func private @b()\n"a.b"() {k = #k} : () -> ()\n')
    Rewriter(module).erase(first(module, "func.func").next)
    assert first(whole(module.text()), "a.b").attributes == {"k": "1 : i32"}


@needs_mlir_opt
@pytest.mark.parametrize("form", [(), ("--mlir-print-op-generic", "--mlir-print-debuginfo")])
def test_outlined_groups_are_accepted_by_mlir(form):
    module = whole(mlir_opt(BRANCHES, *form).stdout.rstrip())
    rewriter = Rewriter(module)
    call = FORMAT.outline(rewriter, [first(module, "math.sin"), first(module, "arith.addf")])
    FORMAT.outline(rewriter, [first(module, "scf.if")])
    assert [value.type for value in call.operands] == ["f32"]
    assert [op.label for op in module.functions()] == ["@f", "@fused_1", "@fused_2"]
    inlined = mlir_opt(module.text(), "--inline")
    assert inlined.stderr == ""
    assert inlined.stdout == mlir_opt(BRANCHES, "--inline").stdout


def test_each_group_is_outlined_into_its_own_module_in_its_functions_form():
    body = "%0 = arith.negf %x : f32\nscf.execute_region {\n%1 = arith.negf %0 : f32\nscf.yield\n}\nfunc.return\n"
    custom = f"func.func @f(%x: f32) {{\n{body}}}\n"
    properties = '<{function_type = (f32) -> (), sym_name = "f"}>'
    generic = f'"func.func"() {properties} ({{\n^bb0(%x: f32):\n{body}}}) : () -> ()\n'
    module = whole(f"module {{\nmodule {{\n{custom}}}\nmodule {{\n{generic}}}\n}}\n")
    rewriter = Rewriter(module)
    calls = [FORMAT.outline(rewriter, [op]) for op in list(module.ops()) if op.name == "arith.negf"]
    assert [call.links[0].owner.parent for call in calls] == [call.function.parent for call in calls]
    assert ['"func.call"' in call.text for call in calls] == [False, False, True, True]
