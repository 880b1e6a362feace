import re
import tarfile

import pytest

from corpus import CORPUS, corpus_text, needs_corpus
from damage import damaged
from effect_graphs import dump
from examples import EXAMPLES, MINDSPORE
from irstep.errors import InputError
from irstep.formats.mindspore import FORMAT
from irstep.inputs import open_input
from irstep.ir import Kind, SourceLine
from irstep.ir.lookup import find_node
from mindspore_pairs import PAIRS, oracle, pair_text, table

TRACKER = MINDSPORE.read_text(encoding="utf-8")
SWITCH = (EXAMPLES / "mindspore_switch_call.ir").read_text(encoding="utf-8")
FAILURE = (EXAMPLES / "mindspore_analyze_fail.ir").read_text(encoding="utf-8")
F32 = "<Tensor[Float32], (2)>"


def one_call(statement, types=None):
    type_line = f"      : {types}\n" if types else ""
    text = f"# IR entry: @f\n%para1_x: {F32}\n\nsubgraph @f() {{\n  %0(a) = {statement}\n{type_line}  Return(%0)\n}}\n"
    module = FORMAT.read(text)
    assert module.text() == text
    assert module.problems == []
    return find_node(module, "%0")


def assert_agrees_with_the_oracle(text):
    module = FORMAT.read(text)
    assert module.text() == text
    try:
        truth = oracle().count(*oracle().parse(text))
    except oracle().IrError:
        assert module.problems
    else:
        assert FORMAT.count(module) == (truth["nodes"], truth["by_operator"], truth["operands"])


@needs_corpus
def test_pairs_count_as_the_oracle_does_and_print_as_they_were():
    for name, row in PAIRS.items():
        assert_agrees_with_the_oracle(pair_text(name))
        release = FORMAT.release(FORMAT.read(pair_text(name, "after")))
        assert release == ("2.0" if row["mindspore"] == "2.0.0" else "2.10")


@needs_corpus
@pytest.mark.parametrize(("run", "stride"), [("training-1.0.0", 2), ("control_flow-2.0.0", 20), ("small-2.10.0", 20)])
def test_dumps_of_real_runs_open(run, stride):
    with tarfile.open(CORPUS / f"mindspore/runs/{run}.tar.xz") as archive:
        files = {file.name: archive.extractfile(file).read().decode() for file in archive if file.name.endswith(".ir")}
    for name, text in sorted(files.items()):
        assert FORMAT.recognizes(text) == ("actor_set" not in name and "somas" not in name)
    for text in [text for _, text in sorted(files.items()) if FORMAT.recognizes(text)][::stride]:
        assert_agrees_with_the_oracle(text)


@needs_corpus
def test_a_large_dump_has_the_compilers_count():
    row = next(row for row in table("mindspore/large/large.tsv") if row["file"] == "transformer_1k.final.ir.xz")
    assert FORMAT.count(FORMAT.read(corpus_text(f"mindspore/large/{row['file']}"))).ops == int(row["nodes"])


@pytest.mark.parametrize(
    ("statement", "types", "operands"),
    [
        ('Print("a, (b", %para1_x)', f"(<String, NoShape>, {F32}) -> ({F32})", ['"a, (b"', "%para1_x"]),
        ('Print("%1", "@f")', f"(<String, NoShape>, <String, NoShape>) -> ({F32})", ['"%1"', '"@f"']),
        ("Print(step, (one), %para1_x)", f"(<String, NoShape>, {F32}) -> ({F32})", ["step, (one)", "%para1_x"]),
        (
            "Print(a, (b, %para1_x, c) %1, d, IO)",
            f"(<String, NoShape>, {F32}, <String, NoShape>, <IOMonad, NoShape>) -> ({F32})",
            ["a, (b", "%para1_x", "c) %1, d", "IO"],
        ),
        (
            "Print(%7, @me, $(x)",
            f"(<String, NoShape>, <String, NoShape>, <String, NoShape>) -> ({F32})",
            ["%7", "@me", "$(x"],
        ),
        ("Print(:(, %para1_x)", f"(<String, NoShape>, {F32}) -> ({F32})", [":(", "%para1_x"]),
        ("Tile(%para1_x, ((), (I64(2), I64(3))))", None, ["%para1_x", "((), (I64(2), I64(3)))"]),
        ("Mul(Tensor(value=\n[[1 2]\n [3 4]]), None)", None, ["Tensor(value= [[1 2] [3 4]])", "None"]),
        ("EnvironCreate()", f"() -> ({F32})", []),
    ],
)
def test_operands_are_split_where_the_compiler_joined_them(statement, types, operands):
    op = one_call(statement, types)
    assert [value.name for value in op.operands] == operands
    assert not op.links


def test_callees_are_links():
    module = FORMAT.read(SWITCH)
    call = next(op for op in module.ops() if op.name == "call_indirect")
    assert call.links[0].op.name == "Switch"
    assert FORMAT.link_role(call, 0) == "callee"
    assert one_call("x[@@f](None)").links[0].name == "%para1_x"
    assert one_call("call @f()").links[0].kind is Kind.SYMBOL
    assert one_call("HyperMap[add]{fn: add{(A, B)}}(%para1_x)").name == "HyperMap"


def test_a_graph_inside_a_constant_is_mentioned():
    op = one_call("switch_layer(%para1_x, (@f, @f))")
    assert [link.name for link in op.links] == ["@f", "@f"]
    assert FORMAT.link_role(op, 0) == "mention"


def test_a_free_variable_is_a_use_and_an_ambiguous_one_is_left_open():
    text = dump("p = Neg(x)\nq = Abs(p)\nr = g(q)", g="u\nr = Add(y, y)").replace("$(@main:para6_y)", "$(@main:p)")
    module = FORMAT.read(text)
    assert [use.owner.name for use in find_node(module, "main:%0").result.uses] == ["Abs", "Add", "Add"]

    module = FORMAT.read(text.replace("%1(q)", "%1(p)"))
    add = find_node(module, "g:%0")
    assert add.operands[0].kind is Kind.UNRESOLVED
    assert [value.op.name for value in add.operands[0].candidates] == ["Neg", "Abs"]
    assert {(problem.severity, problem.op, problem.message) for problem in module.problems} == {
        ("warning", add.id, "$(@main:p) fits 2 nodes")
    }


def test_a_failure_report_opens_on_the_failing_call():
    module = FORMAT.read(FAILURE)
    first, *frames = module.problems
    assert (first.severity, first.line, len(frames)) == ("diagnostic", 117, 2)
    assert first.message.startswith("For 'MatMul', the type of 'x2' should be same as 'x1'")
    assert FORMAT.location(module.op(first.op))[0].code == "return self.matmul(x, self.weight)"
    assert module.text() == FAILURE


@needs_corpus
def test_other_failure_reports():
    module = FORMAT.read(corpus_text("mindspore/runs/analyze_fail-2.0.0.ir"))
    assert module.op(module.problems[0].op).name == "S-Prim-MatMul"
    assert "call depth limit" in FORMAT.read(corpus_text("mindspore/public/nwt_analyze_fail.ir")).problems[0].message


def test_the_dat_format_is_named():
    text = "# [No.1] construct.1\nfuncgraph fg_1(\n    %para1 : Tensor(I32)[2]\n) {\n}\n"
    with pytest.raises(InputError, match=r"this is a \.dat dump of MindSpore 1\.x; open the \.ir file"):
        open_input("graph.dat", text=text)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Depend(%1, %2)", "Depend(%1, %99)", "%99 is not defined before this call"),
        ("Depend(%1, %2)", "Depend(%1, %3)", "%3 is not defined before this call"),
        ("Depend(%1, %2)", "Depend(%1, %2", "the operand list of this call does not end"),
        ("Depend(%1, %2)", "Depend(%1, %2x)", "cannot read the operand %2x"),
        ("  %3(CNode_72)", "  %2(CNode_72)", "%2 is defined twice"),
        ("  %3(CNode_72)", "what?\n  %3(CNode_72)", "neither a call, a type line nor a comment"),
        ("construct_19() {", "construct_19( {", "cannot read this graph's header"),
    ],
)
def test_damage_is_named_with_its_line(old, new, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        FORMAT.read(TRACKER.replace(old, new, 1), "a.ir")
    assert (error.value.file, error.value.line) == ("a.ir", line_of(TRACKER, old))


def test_every_cut_is_noticed():
    for end in range(0, SWITCH.rindex("}"), 37):
        with pytest.raises(InputError):
            FORMAT.read(SWITCH[:end])
    with pytest.raises(InputError, match="cut off: it lacks the graph"):
        FORMAT.read(SWITCH[: SWITCH.rindex("subgraph attr:")])


@pytest.mark.parametrize("change", [lambda text: text.replace("\n", " \t\n"), str.rstrip])
@pytest.mark.parametrize("text", [TRACKER, SWITCH, FAILURE], ids=["tracker", "switch", "failure"])
def test_trailing_blanks_and_a_missing_final_newline_change_nothing(text, change):
    def facts(module):
        ops = [(op.line, FORMAT.signature(op), FORMAT.summary(op), FORMAT.location(op)) for op in module.ops()]
        return ops, module.problems, FORMAT.release(module), FORMAT.entry(module).label

    module = FORMAT.read(change(text))
    assert facts(module) == facts(FORMAT.read(text))
    assert module.text() == change(text)


@pytest.mark.parametrize("text", [TRACKER, SWITCH, FAILURE], ids=["tracker", "switch", "failure"])
def test_damaged_dumps_give_an_error_or_print_as_they_were(text):
    refused = 0
    for seed in range(150):
        broken = damaged(text, seed)
        try:
            module = FORMAT.read(broken)
        except InputError as error:
            refused += 1
            assert 1 <= error.line <= broken.count("\n") + 1
        else:
            assert module.text() == broken
            assert FORMAT.count(module).ops
    assert refused > 30


def test_what_a_call_says_about_itself():
    module = FORMAT.read(TRACKER)
    assign = find_node(module, "%11")
    assert FORMAT.summary(assign) == "%11(CNode_11$y) = PrimFunc_Assign(%para4_mean, %10, %9)"
    assert (assign.name, FORMAT.detail(assign), FORMAT.stable_name(assign)) == ("Assign", "mean", "CNode_11$y")
    assert FORMAT.location(assign)[0] == SourceLine("tracker.py", 14, "self.mean = y * 0.25")
    assert [FORMAT.is_effect(value) for value in assign.operands] == [False, False, True]
    assert find_node(module, "%3").attributes == {"side_effect_propagate": "I64(1)"}


@pytest.mark.parametrize(
    ("comment", "scope"),
    [
        ("# Scope: (Default/net-Net/0-Dense)", ("net-Net", "0-Dense")),
        ("# Fullname with scope: (Gradients/Default/net-Net/Neg-op3)", ("Gradients", "net-Net")),
        ("#scope: (Default)", ()),
    ],
)
def test_scopes(comment, scope):
    assert FORMAT.scope(one_call(f"Neg(%para1_x)\n      {comment}")) == scope


def test_the_signature_leaves_out_names_counters_and_the_order_of_attributes():
    def signature(attributes, note=""):
        return FORMAT.signature(
            one_call(f"Split(%para1_x) {attributes}", f"({F32}) -> (<Tuple[], TupleShape(){note}>)")
        )

    plain = signature("primitive_attrs: {axis: 0, n: 2}")
    noisy = '{instance name: s} primitive_attrs: {n: 2, axis: 0} cnode_primal_attrs: {unique_id: "7"}'
    assert signature(noisy, ", elements_use_flags={[const vector]{1, 1}}") == plain
    assert signature("primitive_attrs: {axis: 1, n: 2}") != plain


@pytest.mark.parametrize(
    ("type", "short"),
    [
        ("<Tensor[Float32], (64, 10)>", "f32[64,10]"),
        ("<Ref[Tensor[BFloat16]], (-1), ref_key=w>", "ref bf16[?]"),
        ("<Tensor[Int32]x[const vector][4, 3]>", "i32[4,3]"),
        ("<Tuple[Tensor[Float32]*2,Tuple[Int64,Bool]], TupleShape((2), (2), TupleShape(NoShape, NoShape))>", "3 items"),
        ("<UMonad, NoShape>", "U"),
        ("<IOMonad, NoShape>", "IO"),
        ("<UInt8, NoShape>", "u8"),
    ],
)
def test_short_types(type, short):
    assert FORMAT.short_type(type) == short


def test_a_variable_may_stand_for_its_value_and_nothing_else():
    assert FORMAT.same_type(F32, "<Ref[Tensor[Float32]], (2), ref_key=a>")
    assert not FORMAT.same_type(F32, "<Tensor[Float32], (3)>")
    assert not FORMAT.same_type(F32, "<Tensor[Float16], (2)>")
    assert not FORMAT.same_type("<UMonad, NoShape>", "<IOMonad, NoShape>")


@pytest.mark.parametrize(
    ("statement", "flags"),
    [
        ("PrimFunc_Add(%para1_x, %para1_x)", {"pure", "commutative", "fusible"}),
        ("MatMul(%para1_x, %para1_x)", {"pure"}),
        ("Load(%para1_x, U)", {"reads"}),
        ("PrimFunc_AssignAdd(%para1_x, %para1_x)", {"reads", "writes"}),
        ("PrimFunc_InplaceCopy(%para1_x, %para1_x)", {"reads", "writes"}),
        ("Mystery(%para1_x, UMonad[U])", {"reads", "writes"}),
        ("BatchNorm(%para1_x) primitive_attrs: {side_effect_mem: Bool(1)}", {"reads", "writes"}),
        ("Mystery(%para1_x, IOMonad[IO])", {"io"}),
        ("Print(%para1_x)", {"io"}),
        ("Fill(%para1_x) primitive_attrs: {side_effect_hidden: true}", set()),
        ("Mystery(%para1_x)", set()),
        ("call @f(%para1_x, U)", set()),
    ],
)
def test_meanings(statement, flags):
    meaning = one_call(statement).meaning
    assert {name for name in meaning.__slots__ if getattr(meaning, name)} == flags


def test_a_result_that_is_written_in_place_is_not_pure():
    assert not one_call("Neg(%para1_x)", f"({F32}) -> (<Ref[Tensor[Float32]], (2), is_inplace>)").meaning.pure


@pytest.mark.parametrize(
    ("constant", "is_exact"),
    [
        ("Tensor(shape=[9], dtype=Int32, value=[1 2 3 ... 7 8 9])", False),
        ("Tensor(shape=[], dtype=Float32, value=1)", False),
        ("F32(0.35)", False),
        ("Tensor(shape=[], dtype=Float32, value=0)", True),
        ("Tensor(shape=[], dtype=Int64, value=1)", True),
    ],
)
def test_constants_that_the_text_does_not_settle(constant, is_exact):
    assert (FORMAT.inexact(one_call(f"Mul(%para1_x, {constant})")) is None) == is_exact


def test_an_open_reference_fits_only_calls_of_its_type_and_is_equal_to_no_other():
    text = dump("p = Neg(x)\nq = UpdateState(U, p)\nr = g(q)", g="u\nr = Add(y, y)")
    text = text.replace("$(@main:para6_y)", "$(@main:p)").replace("(q) =", "(p) =")
    module = FORMAT.read(text)
    add = find_node(module, "g:%0")
    assert [value.op.name for value in add.operands[0].candidates] == ["Neg"] and module.text() == text
    assert module.problems[0].message == "$(@main:p) fits 2 nodes by name, and 1 of them by type"
    assert FORMAT.inexact(add) is None
    add = find_node(FORMAT.read(text.replace("(r) = call", "(p) = call")), "g:%0")
    assert FORMAT.inexact(add) == "the dump does not say which node $(@main:p) is"


def test_an_op_whose_result_is_overwritten_is_elementwise_all_the_same():
    op = find_node(FORMAT.read(dump("p = AbsGrad(x, y)")), "%0")
    op.result.type = "<Ref[Tensor[Float32]], (2)>"
    assert (op.meaning.pure, op.meaning.fusible) == (False, "elementwise")
