"""`cse`, `dce` and `fuse` leave an op alone where a change could alter what the program computes."""

import re

import pytest

import irstep
from irstep.analysis.storage import accesses
from irstep.compare.difference import difference
from irstep.ir import Operation
from irstep.ir.lookup import find_node
from irstep.passes.cse import merge_duplicate
from irstep.passes.fusion import why_not_fused
from irstep.rewrite import why

TENSOR = "tensor<2xf32>"


def steps(text, passes):
    return irstep.run(irstep.parse(text), passes).trace.steps


def merges(text):
    return sum(step.rule == "merge_duplicate" and bool(step.edits) for step in steps(text, "cse"))


def groups(text):
    return sum(step.rule == "outline_group" for step in steps(text, "fuse"))


def refusals(text):
    return [step.note for step in steps(text, "fuse") if step.kind == "refusal"]


def pir(lines):
    """A program from lines like `b = abs a; c = add a b`, in which `x` and `y` are inputs."""
    text = ""
    for line in ["x = data", "y = data", *lines.split("; ")]:
        results, _, call = line.rpartition("= ")
        call, _, attributes = call.partition(" {")
        operator, *operands = call.split()
        operator = operator if re.search(r"[.(]", operator) else f"pd_op.{operator}"
        made, used = (", ".join(f"%{name}" for name in names) for names in (results.split(), operands))
        types = [", ".join([TENSOR] * len(names)) for names in (operands, results.split())]
        text += f'    ({made}) = "{operator}" ({used}) {{{attributes.rstrip("}")}}} : ({types[0]}) -> {types[1]}\n'
    return f"{{\n{text}}}\n"


OVERWRITE_A = [
    "l = builtin.combine a; m f = check_finite_and_unscale_ l y",
    "l = builtin.combine y a; m = builtin.slice l; w = relu_ m",
    "w = where_ y a y",
    "w = assign_out_ y a",
    'w = assign_(phi_kernel) y a {op_name:"pd_op.assign_out_"}',
    "w = assign_(phi_kernel) y a",
    "w = relu_grad_ y a",
    "v = reshape a y; u = transpose v; w = relu_ u",
    "l = builtin.combine a; v = einsum l; w = relu_ v",
    "w = mystery a",
    "s i o = cf.stack_create; cf.tuple_push i a; v = cf.tuple_pop o; w = relu_ v",
]
LEAVE_A = ["w = where_ a y a", "w = add_ y a", "v = assign a; w = relu_ v", "w = print a", "w = dropout a"]


@pytest.mark.parametrize("middle", OVERWRITE_A + LEAVE_A)
def test_pir_reads_stay_on_their_side_of_a_write(middle):
    text = pir(f"a = exp x; b = abs a; {middle}; c = abs a; d = subtract b c; e = fetch d")
    assert merges(text) == (middle in LEAVE_A)
    module = irstep.run(irstep.parse(text), "fuse").module
    order = [op.label for op in module.ops()]
    if middle in OVERWRITE_A:
        write = "%w" if "%w" in order else "%m"
        assert order.index("%b") < order.index(write) < order.index("%c")


def test_pir_reads_merge_where_no_write_lies_between_them():
    assert merges(pir("a = exp x; b = abs a; c = abs a; w = relu_ a; d = add b c; e = fetch d")) == 1


def test_two_inputs_may_be_one_tensor():
    assert merges(pir("b = abs x; w = relu_ y; c = abs x; d = add b c; e = fetch d")) == 0


@pytest.mark.parametrize("export", ["builtin.set_parameter", "builtin.shadow_output"])
def test_two_named_variables_do_not_become_one_tensor(export):
    assert merges(pir(f"a = exp x; b = exp x; {export} a; {export} b")) == 0
    assert merges(pir(f"a = exp x; b = exp x; c = add a b; {export} c")) == 1


def test_why_names_the_op_whose_result_is_overwritten():
    module = irstep.parse(pir("a = exp x; b = exp x; v = reshape a y; w = relu_ v; e = fetch b")).module
    reasons = [why(find_node(module, name), [merge_duplicate], module)[0].reason for name in ("%a", "%b")]
    assert reasons == [
        "the result of %a may be overwritten or exported, so it cannot be shared",
        "%a is equal, but its result may be overwritten or exported",
    ]


def test_diff_sees_a_read_move_past_a_write_through_a_list():
    write = "l = builtin.combine x; m f = check_finite_and_unscale_ l y"
    before, after = pir(f"b = abs x; {write}; e = fetch b"), pir(f"{write}; b = abs x; e = fetch b")
    assert not difference(irstep.parse(before).module, irstep.parse(after).module).same


def mindspore(*calls):
    """Calls like `Neg(%para2_w)`, numbered from 0. The graph returns them all."""
    tensor, reference = "<Tensor[Float32], (2)>", "<Ref[Tensor[Float32]], (2), ref_key=w>"
    calls = [*calls, f"MakeTuple({', '.join(f'%{number}' for number in range(len(calls)))})"]
    body = ""
    for number, call in enumerate(calls):
        types = ", ".join(reference if "_w" in name else tensor for name in call.split(", "))
        body += f"  %{number}(n{number}) = {call}\n      : ({types}) -> ({tensor})\n"
    head = f"# IR entry: @main\n%para1_x: {tensor}\n%para2_w: {reference}\n\nsubgraph attr:\nsubgraph @main() {{\n"
    return f"{head}{body}  Return(%{len(calls) - 1})\n      : ({tensor})\n}}\n"


@pytest.mark.parametrize("write", ["Assign", "AssignAdd", "InplaceCopy", "ApplyMomentum", "Mystery"])
def test_mindspore_reads_without_loads_do_not_merge_wherever_the_write_is_listed(write):
    reads = ["Neg(%para2_w)", "Neg(%para2_w)"]
    assert merges(mindspore(f"{write}(%para2_w, %para1_x)", *reads)) == 0
    assert merges(mindspore(f"{write}(%para2_w, %para1_x)", "Neg(%para1_x)", "Neg(%para1_x)")) == 1
    assert merges(mindspore(*reads)) == 1


def test_mindspore_groups_do_not_surround_effects_that_have_no_order_yet():
    calls = "Abs(%para1_x)", "Assign(%para2_w, %0)", "Neg(%para2_w)", "Add(%0, %2)", "Neg(%0)", "Neg(%3)"
    assert groups(mindspore(*calls)) == 2
    assert sorted(refusals(mindspore(*calls))) == [
        "%0 stays apart from %3: %3 depends on %2, whose order among the effects the graph does not give yet.",
        "%2 cannot move into a fused computation: %para2_w may be overwritten, and the graph does not say when it is "
        "read here.",
    ]


def mlir(body):
    arguments = "%x: i32, %y: i32, %n: index, %t: tensor<2xi32>, %m: memref<9xi32>, %p: !llvm.ptr"
    return f"func.func private @g()\nfunc.func @f({arguments}) {{\n{body}\nreturn\n}}\n"


@pytest.mark.parametrize(
    ("comment", "attributes", "erased"),
    [
        ("", "has_side_effect = false", True),
        ("// has_side_effect = true\n", "has_side_effect = false", True),
        ("// has_side_effect = false\n", "has_side_effect = true", False),
        ("", 'backend_config = "has_side_effect = false", has_side_effect = true', False),
        ("", "backend_config = {has_side_effect = false}, has_side_effect = true", False),
        ("", "called_computations = [@g], has_side_effect = false", False),
    ],
)
def test_only_its_own_attribute_makes_a_custom_call_pure(comment, attributes, erased):
    call = f"%0 = stablehlo.custom_call @log(%t) {{{attributes}}} : (tensor<2xi32>) -> tensor<2xi32>"
    assert len(steps(mlir(comment + call), "dce")) == erased


@pytest.mark.parametrize(("load", "erased"), [("%p", True), ("volatile %p", False), ('%p {note = "volatile"}', True)])
def test_a_comment_or_string_does_not_make_a_load_volatile(load, erased):
    assert len(steps(mlir(f"// not volatile\n%0 = llvm.load {load} : !llvm.ptr -> i32"), "dce")) == erased


GUARDS = [
    '"demo.guard"(%c) : (i1) -> ()',
    'cf.assert %c, "zero"',
    "scf.while : () -> () {\nscf.condition(%c)\n} do {\nscf.yield\n}",
]


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    "guarded",
    ["arith.divsi %x, %y : i32", "tensor.extract %t[%n] : tensor<2xi32>", "memref.load %m[%n] : memref<9xi32>"],
)
def test_an_op_that_may_trap_stays_after_its_guard(guard, guarded):
    lines = ["%s = arith.addi %x, %x : i32", "%c = arith.cmpi ne, %s, %y : i32", guard, f"%d = {guarded}"]
    text = mlir("\n".join([*lines, "%r = arith.addi %s, %d : i32", "vector.print %r : i32"]))
    module = irstep.parse(text).module
    obstacles = why_not_fused(find_node(module, "%s"), find_node(module, "%r"))
    assert [op.label for op in obstacles.path[-2:]] == ["%d", "%r"]
    assert refusals(text) and not refusals(text.replace(guarded, "arith.muli %x, %y : i32"))


CHAIN = "%a = arith.addi %n, %n : index\n%b = arith.muli %a, %n : index\n"
STORE = "affine.store %x, %m[symbol(%b)] : memref<9xi32>\n"
PRINT = "vector.print %b : index\n"


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        (f"affine.for %i = 0 to 2 {{\n{CHAIN}{STORE}}}", False),
        (f"scf.for %i = %n to %n step %n {{\n{CHAIN}{STORE}}}", False),
        (f"affine.for %i = 0 to 2 {{\n{CHAIN}{PRINT}}}", True),
        (CHAIN + STORE, True),
        (f'"demo.table"() ({{\nscf.for %i = %n to %n step %n {{\n{CHAIN}{PRINT}}}\n}}) : () -> ()', False),
    ],
    ids=["affine symbol", "symbol in scf", "no symbol", "top level", "unknown op"],
)
def test_mlir_groups_are_outlined_only_where_the_call_verifies(body, fused):
    assert (groups(mlir(body)), len(refusals(mlir(body)))) == (fused, not fused)


def test_a_snippet_keeps_the_values_that_the_rest_may_use():
    text = "%a = arith.addi %x, %x : i32\n%b = arith.addi %x, %x : i32\n%c = arith.muli %a, %b : i32\n"
    assert not any(step.edits for step in steps(text, "cse,dce,fuse"))


def test_accesses_look_through_views():
    view = "memref<?xi32>"
    text = mlir(f"%v = memref.cast %m : memref<9xi32> to {view}\nmemref.store %x, %v[%n] : {view}")
    store = next(op for op in irstep.parse(text).module.ops() if op.name == "memref.store")
    assert [[value.name for value in values] for values in accesses(store)] == [[], ["%m"]]


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize("update", ["dynamic-update-slice({}, u, i)", "fusion({}, u, i), kind=kLoop, calls=update"])
def test_a_scheduled_hlo_module_keeps_the_copies_that_are_updated_in_place(scheduled, update):
    parameters = "p = f32[4] parameter(0)\n  u = f32[1] parameter(1)\n  i = s32[] parameter(2)"
    text = f"""HloModule m{", is_scheduled=true" * scheduled}
update {{
  {parameters}
  ROOT r = f32[4] dynamic-update-slice(p, u, i)
}}
ENTRY main {{
  {parameters}
  a = f32[4] copy(p)
  b = f32[4] copy(p)
  c = f32[4] {update.format("a")}
  ROOT r = (f32[4], f32[4]) tuple(b, c)
}}
"""
    assert merges(text) == (not scheduled)


def test_an_hlo_string_does_not_look_like_an_elided_literal():
    line = 'f32[] negate(p), metadata={op_name="{...}"}'
    assert merges(
        f"HloModule m\nENTRY e {{\n p = f32[] parameter(0)\n a = {line}\n b = {line}\n r = f32[] add(a, b)\n}}\n"
    )


@pytest.mark.parametrize("passes", ["cse", "dce", "fuse"])
def test_work_grows_linearly_with_the_depth_of_hlo_calls(passes, monkeypatch):
    def chain(depth):
        text = "HloModule m\n"
        for level in range(depth):
            calls = [f"call(p), to_apply={side}{level - 1}" if level else "negate(p)" for side in "lr"]
            body = f"p = f32[] parameter(0)\n a = f32[] {calls[0]}\n b = f32[] {calls[1]}\n ROOT s = f32[] add(a, b)"
            text += "".join(f"{side}{level} {{\n {body}\n}}\n" for side in "lr")
        return text

    visits, blocks = [], Operation.blocks.fget
    monkeypatch.setattr(Operation, "blocks", property(lambda op: visits.append(op) or blocks(op)))
    counts = []
    for depth in (50, 200):
        visits.clear()
        steps(chain(depth), passes)
        counts.append(len(visits))
    assert counts[1] < 5 * counts[0]
