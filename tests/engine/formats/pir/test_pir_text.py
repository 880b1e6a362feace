import json

import pytest

import irstep
from corpus import CORPUS, corpus_files, corpus_text, needs_corpus
from irstep.errors import InputError
from irstep.formats.pir import FORMAT
from irstep.ir import Kind, Rewriter
from irstep.ir.lookup import find_node
from irstep_assets import EXAMPLES

TENSOR = "tensor<4xf32>"
X = f'(%0) = "pd_op.data" () {{name:"x"}} : () -> {TENSOR}'

OTHER_FORMS = """\
{
 (%0) = "pd_op.data" [id:7] () {dtype:(pd_op.DataType)float32,name:"x"} : () -> builtin.tensor<-1x4xb>
 (%1) = "pd_op.print" (%0) {message:"two, \\"lines\\"
} %0",n:1} : (builtin.tensor<-1x4xb>) -> pd_dist.tensor<4xf32, mesh_shape:[2], partial(0,SUM)>
 (%2) = pd_op.if (%0) -> builtin.tensor<f32>{
   (%3) = "pd_op.sum" (%1) {} : (t) -> builtin.tensor<f32> { (shape[], data[NULL]) }\t(op_3)
   () = "cf.yield" (%3) {} : (builtin.tensor<f32>) ->
 } else {
 }
 () = "my.region" (%2) {} : (builtin.tensor<f32>) ->
 {
   () = "cf.yield" () {} : () ->
 }

}
"""


def op(result, name, *operands, attributes="", type=TENSOR):
    used, types = ", ".join(f"%{operand}" for operand in operands), ", ".join([type] * len(operands))
    return f'(%{result}) = "pd_op.{name}" ({used}) {{{attributes}}} : ({types}) -> {type}'


def program(*lines):
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def survivors(text, passes):
    return [found.label for found in FORMAT.counted(irstep.run(irstep.parse(text), passes).module)]


@needs_corpus
@pytest.mark.parametrize("path", corpus_files("paddle/*.pir"), ids=lambda path: path.name)
def test_corpus_equals_the_truth_and_prints_as_read(path):
    text, truth = corpus_text(path), json.loads(path.with_suffix(".truth.json").read_text())
    module = FORMAT.read(text)
    assert FORMAT.recognizes(text)
    assert FORMAT.count(module) == (truth["ops"], truth["by_name"], truth["uses"])
    assert sum(value.kind is Kind.LITERAL for user in module.ops() for value in user.operands) == truth["null_operands"]
    top = {found: number for number, found in enumerate(FORMAT.entry(module).blocks[0])}
    uses = [(top[made], result.index, use) for made in top for result in made.results for use in result.uses]
    assert sorted([at, n, top[use.owner], use.index] for at, n, use in uses if use.owner in top) == truth["use_list"]
    assert (module.text(), module.problems) == (text, [])


def test_older_forms_line_breaks_in_strings_and_shape_notes():
    module = FORMAT.read(OTHER_FORMS)
    assert (module.text(), module.problems, FORMAT.count(module).ops) == (OTHER_FORMS, [], 7)
    assert find_node(module, "%1").attributes == {"message": '"two, \\"lines\\"\n} %0"', "n": "1"}
    assert [(found.line, len(found.regions)) for found in module.ops() if found.regions] == [(1, 1), (5, 2), (10, 1)]
    assert [FORMAT.short_type(find_node(module, name).result.type) for name in ("%0", "%1")] == ["bool[?,4]", "f32[4]"]


@needs_corpus
@pytest.mark.parametrize("name", ["while_backward", "to_static_backward", "cond"])
def test_renamed_text_reads_back_with_equal_signatures(name):
    module = FORMAT.read(corpus_text(f"paddle/{name}.pir"))
    values = [value for made in module.ops() for value in (*made.results, *made.operands)]
    assert all(value.type for value in values)
    Rewriter(module).set_field("name", [(value, f"%v{value.id}") for value in values])
    again = FORMAT.read(module.text())
    assert [[value.id for value in user.operands] for user in again.ops()] == [
        [value.id for value in user.operands] for user in module.ops()
    ]
    assert list(map(FORMAT.signature, again.ops())) == list(map(FORMAT.signature, module.ops()))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (program(X, X), 3, "%0 is defined twice"),
        (program(X, op(1, "sin", 2)), 3, "%2 is not defined"),
        (program(X, op(1, "sin", 0).replace("(%0)", "(%0, %0)")), 3, "differ in number"),
        (program(X, op(1, "sin", 0).partition(" : ")[0]), 3, "lacks its types"),
        (program(X, '() = "pd_op.if" (%0) {} -> {', op(1, "sin", 0), "} else {", op(2, "sin", 1), "}"), 6, "%1 is not"),
        (program(X)[:-2], 2, "cut off"),
        (program(X, *['() = "pd_op.if" (%0) {} -> {'] * 3000), 2004, "nested more than"),
    ],
    ids=range(7),
)
def test_bad_text_is_refused_with_its_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        FORMAT.read(text).require_whole()
    assert raised.value.line == line


def test_dce_keeps_what_may_be_an_unmarked_output():
    lines = X, op(1, "sin", 0), op(2, "cos", 0)
    assert survivors(program(*lines), "dce") == ["%0", "%1", "%2"]
    assert survivors(program(*lines, op(3, "fetch", 2)), "dce") == ["%0", "%2", "%3"]


@pytest.mark.parametrize("name", ["relu_", "batch_norm", "dropout", "uniform", "print", "all_reduce", "mystery"])
def test_in_place_random_and_unknown_ops_stay(name):
    text = program(X, op(1, name, 0), op(2, name, 0), op(3, "add", 1, 2), op(4, name, 0), op(5, "fetch", 3))
    assert len(survivors(text, "cse,dce")) == 6


@pytest.mark.parametrize("other_users", [0, 40])
def test_cse_respects_tensors_that_are_overwritten(other_users):
    users = [op(10 + number, "print", 0) for number in range(other_users)]
    read_twice = program(X, *users, op(1, "sin", 0), op(2, "relu_", 0), op(3, "sin", 0), op(4, "add", 1, 3))
    written_later = program(X, *users, op(1, "sin", 0), op(3, "sin", 0), op(2, "relu_", 1), op(4, "add", 2, 3))
    assert "%3" in survivors(read_twice, "cse") and "%3" in survivors(written_later, "cse")
    assert "%3" not in survivors(read_twice.replace("relu_", "relu"), "cse")


@pytest.mark.parametrize(
    ("attributes", "merged"),
    [
        ("dtype:float32,value:0.123457", False),
        ("dtype:float32,value:1", False),
        ("dtype:int64,value:1.23457e+06", False),
        ("dtype:float32,shape:[4],value:0", True),
        ("dtype:float32,value:-inf", True),
        ("dtype:int32,value:1", False),
        ("dtype:int32,value:0", True),
        ("lambda:20", False),
        ("dtype:int32,value:2.5", True),
        ("dtype:bool,value:0.5", True),
        ("dtype:float16,value:1", True),
        ("dtype:(pd_op.DataType)bfloat16,value:-0.125", True),
        ("dtype:float16,value:1.00049", False),
        ("dtype:float16,epsilon:1e-05", False),
        ("dtype:float16,value:1e999", False),
        ("dtype:int64,value:[3,2147483647]", True),
    ],
)
def test_cse_refuses_floats_that_may_be_rounded(attributes, merged):
    name = "full_int_array" if "value:[" in attributes else "full"
    text = program(op(0, name, attributes=attributes), op(1, name, attributes=attributes), op(2, "add", 0, 1))
    (step,) = irstep.run(irstep.parse(text), "cse").trace.steps
    assert (step.kind, "may be rounded" in step.note) == (("rewrite", False) if merged else ("refusal", True))


def test_a_group_yields_what_is_read_outside_and_what_may_be_an_output():
    module = FORMAT.read(program(X, op(1, "sin", 0), op(2, "cos", 1), op(3, "exp", 2), op(4, "print", 1)))
    FORMAT.outline(Rewriter(module), [find_node(module, name) for name in ("%1", "%2", "%3")])
    assert module.text() == program(
        X,
        f'(%5, %6) = "cinn_op.group" () -> {TENSOR}, {TENSOR} {{',
        *(f"    {line}" for line in (op(1, "sin", 0), op(2, "cos", 1), op(3, "exp", 2))),
        f'    () = "cf.yield" (%1, %3) {{}} : ({TENSOR}, {TENSOR}) -> ',
        "}",
        op(4, "print", 5),
    )


@needs_corpus
@pytest.mark.parametrize("name", ["cond", "while_backward", "mlp_train_sgd", "multi_result_combine_split"])
def test_fused_programs_read_back(name):
    cursor = irstep.run(CORPUS / f"paddle/{name}.pir", "cse,dce,fuse")
    again = FORMAT.read(cursor.module.text())
    assert (FORMAT.count(again), again.problems) == (FORMAT.count(cursor.module), [])
    cursor.seek(0)
    assert cursor.module.text() == corpus_text(f"paddle/{name}.pir")


def test_the_example_merges_and_refuses():
    (example,) = [example for example in EXAMPLES if example.file.endswith(".pir")]
    cursor = irstep.run(example.path, *example.passes)
    assert {step.kind for step in cursor.trace.steps} == {"rewrite", "refusal"}
    assert "cinn_op.group" in cursor.module.text()


@pytest.mark.parametrize(
    ("name", "kind"),
    [("tanh_grad", "elementwise"), ("sum_grad", "broadcast"), ("expand_grad", "reduce"), ("matmul_grad", None)],
)
def test_a_gradient_is_as_fusible_as_its_forward_op(name, kind):
    meaning = find_node(FORMAT.read(program(X, op(1, name, 0))), "%1").meaning
    assert meaning.pure and (meaning.fusible or None) == kind


@pytest.mark.parametrize("name", ["array_length", "array_read", "array_to_tensor"])
def test_what_is_read_from_an_array_and_then_overwritten_is_not_shared(name):
    text = program(X, op(1, name, 0), op(2, name, 0), op(3, "scale_", 1), op(4, "add", 2, 3))
    assert "%2" in survivors(text, "cse")
    assert "%2" not in survivors(text.replace("scale_", "scale"), "cse")
