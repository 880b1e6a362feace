"""The IR, the names and the sentences of the steps between two dumps."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import irstep
from compilers import python_with
from corpus import corpus_files
from examples import EXAMPLES, irstep_command, irstep_json
from irstep.runs.validity import ir_status
from irstep.trace.templates import summary_of
from irstep.trace_file import unpack
from mlir_tools import mlir_opt
from series import function, observed, with_an_invalid_step

LOGS = Path(__file__).parent / "logs"
LOWERINGS = {"control_flow.log.xz": LOGS / "control_flow.mlir", "matmul.log.xz": None}


def each_step(cursor):
    cursor.seek(0)
    while cursor.forward():
        yield cursor.step


def sentences(before, after):
    return [step.note for step in observed(before, ("pass", after)).trace.steps]


def computations(*texts):
    return "HloModule m\n\n" + "\n".join(texts)


def computation(header, *lines):
    return f"{header} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


@pytest.mark.parametrize("log", LOWERINGS)
def test_mlir_opt_accepts_the_text_after_every_step(log):
    cursor = irstep.load(LOGS / log, first_ir=LOWERINGS[log])
    texts = [cursor.module.text() for _ in each_step(cursor)]
    assert len(texts) > 50
    result = mlir_opt("// -----\n".join(texts), "--split-input-file", "-o", "/dev/null")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("dumps", corpus_files("hlo/dumps/*.tar.xz"), ids=lambda path: path.name)
def test_xla_parses_the_text_after_every_step(dumps):
    cursor = irstep.load(dumps)
    texts = json.dumps([cursor.module.text() for _ in each_step(cursor)])
    script = (
        "import sys, json, jaxlib.xla_client as x; print(len([*map(x.hlo.hlo_module_from_text, json.load(sys.stdin))]))"
    )
    result = subprocess.run(
        [python_with("jax"), "-c", script], input=texts, text=True, capture_output=True, check=False
    )
    assert result.stdout == f"{len(cursor.trace.steps)}\n", result.stderr


def test_irstep_finds_no_fault_after_any_step():
    cursor = irstep.load(LOGS / "control_flow.log.xz", first_ir=LOGS / "control_flow.mlir")
    assert {(status.is_reconstructed, status.problem) for status in (ir_status(cursor) for _ in each_step(cursor))} == {
        (True, "")
    }


@pytest.mark.parametrize("log", LOWERINGS)
def test_every_value_has_a_name_from_the_dump_before_or_after(log):
    cursor = irstep.load(LOGS / log, first_ir=LOWERINGS[log])

    def labels():
        return {value.label for op in cursor.module.ops() for value in (*op.results, *op.operands)}

    before = labels()
    for record in cursor.trace.passes:
        cursor.seek_end(record)
        after = labels()
        for number in record.steps:
            cursor.seek(number)
            assert labels() <= before | after
            assert "%renamed" not in cursor.module.text()
        before = after


def test_new_ops_are_called_what_the_next_dump_calls_them():
    (step,) = irstep_json("run", LOGS / "lower_affine.log")["steps"]
    assert (step["erased"], step["created"], step["changed"]) == (["%0"], ["%c3", "%0", "%1"], ["%2"])
    cursor = irstep.load(LOGS / "lower_affine.log")
    cursor.seek(1)
    assert "%2 = arith.addi %1, %c2147483647" in cursor.module.text()


def test_an_op_that_is_still_to_go_yields_its_name_in_the_text_and_keeps_it_as_a_label():
    before = function(
        "%0 = arith.addi %a, %b", "%1 = arith.muli %a, %a", "memref.store %0, %m[] : memref<i32>", "return %1"
    )
    after = function(
        "%0 = arith.ori %a, %b", "%1 = arith.xori %0, %a", "memref.store %1, %m[] : memref<i32>", "return %a"
    )
    cursor = observed(before, ("pass", after))
    cursor.seek(1)
    assert "%_old.1 = arith.muli" in cursor.module.text() and "return %_old.1" in cursor.module.text()
    assert [op.label for op in cursor.module.ops() if op.name in ("arith.xori", "arith.muli")].count("%1") == 2


def test_the_ops_of_a_confirmed_pass_have_the_names_of_the_dump():
    before = irstep.run(EXAMPLES / "mindspore_updatestate.ir", "updatestate_depend_eliminate").module.text()
    name = "updatestate_assign_eliminate"
    made = irstep.run(irstep.parse(before), name)
    numbers = iter(range(1_000))
    renumbered = {op.label: f"%{next(numbers)}" for op in made.module.ops() if op.label.startswith("%")}
    after = re.sub(r"%\d+\b", lambda name: renumbered.get(name[0], name[0]), made.module.text())
    cursor = observed(before, (name, after))
    assert cursor.trace.passes[0].start.origin == "confirmed"
    final = {op.id: op.label for op in cursor.module.ops()}
    created = [(id, cursor.module.op(id).label) for step in each_step(cursor) for id in step.change.created]
    assert created and all(final[id] == label for id, label in created if id in final)


def test_a_computation_moves_in_front_of_its_new_caller():
    add = computation(
        "%add (a: f32[], b: f32[]) -> f32[]",
        "%a = f32[] parameter(0)",
        "%b = f32[] parameter(1)",
        "ROOT %s = f32[] add(%a, %b)",
    )
    start = ("%x = f32[4]{0} parameter(0)", "%z = f32[] parameter(1)")
    reduce = "ROOT %r = f32[] reduce(%x, %z), dimensions={0}, to_apply=%add"
    others = [
        computation(f"%n{n} (p{n}: f32[]) -> f32[]", f"%p{n} = f32[] parameter(0)", f"ROOT %e{n} = f32[] negate(%p{n})")
        for n in range(2)
    ]
    main, fused = "ENTRY %main (x: f32[4], z: f32[]) -> f32[]", "%fused (x.1: f32[4], z.1: f32[]) -> f32[]"
    inside = [line.replace("%x", "%x.1").replace("%z", "%z.1") for line in (*start, reduce)]
    fusion = "ROOT %f = f32[] fusion(%x, %z), kind=kLoop, calls=%fused"
    before = computations(*others, add, computation(main, *start, reduce))
    after = computations(add, computation(fused, *inside), *others, computation(main, *start, fusion))
    cursor = observed(before, ("fusion", after))
    cursor.seek(1)
    assert cursor.step.note == "reduce %r goes into the new fusion %f."
    assert cursor.module.text().index("%add (") < cursor.module.text().index("%fused (")


def test_two_generics_that_are_fused_are_one_step():
    (step,) = irstep.load(LOGS / "linalg_fusion.log").trace.steps
    assert (step.rule, step.note.count("linalg.generic") > 0, "become one op" in step.note) == ("combine", True, True)


def test_an_activation_that_becomes_an_attribute_is_one_step():
    product = '%0 = "x.fc"(%a, %b) {{activation = "{}"}} : (i32, i32) -> i32'
    before = function(product.format(""), '%1 = "x.gelu"(%0) : (i32) -> i32', "return %1")
    after = function(product.format("gelu"), "return %0")
    assert sentences(before, after) == ["x.fc %0 and x.gelu %1 become one op."]


def test_bufferization_does_not_lose_the_matmul_on_the_way():
    cursor = irstep.load(LOGS / "matmul.log.xz")
    (record,) = [record for record in cursor.trace.passes if record.name == "one-shot-bufferize"]
    for number in record.steps:
        cursor.seek(number)
        assert cursor.module.text().count("linalg.matmul ins") == 1


@pytest.mark.parametrize(
    ("before", "after", "sentence"),
    [
        (["%0 = arith.muli %a, %b"], ["%0 = arith.muli %b, %a"], "arith.muli %0 swaps its commutative operands."),
        (["%0 = arith.subi %a, %b"], ["%0 = arith.subi %b, %a"], "arith.subi %0 swaps its operands."),
        (
            ["%0 = arith.ori %a, %b", "%1 = arith.addi %a, %a"],
            ["%0 = arith.ori %a, %b"],
            "arith.addi %1 is unused and removed.",
        ),
        (
            ["%0 = arith.ori %a, %b", "memref.store %a, %m[] : memref<i32>"],
            ["%0 = arith.ori %a, %b"],
            "memref.store is removed.",
        ),
        (
            ["%1 = arith.ori %a, %b", "%2 = arith.xori %1, %b", "%0 = arith.xori %2, %b"],
            ["%0 = arith.ori %a, %b"],
            "arith.xori %2 and arith.xori %0 simplify to arith.ori %1.",
        ),
    ],
)
def test_a_sentence_tells_the_whole_change(before, after, sentence):
    assert sentences(function(*before, "return %0"), function(*after, "return %0")) == [sentence]


def test_only_a_step_between_dumps_is_reconstructed():
    cursor = irstep.load(LOGS / "lower_affine.log")
    assert ir_status(cursor) == irstep.IrStatus()
    cursor.seek(1)
    assert "reconstructed this IR between two dumps of lower-affine" in irstep.ir_status(cursor).sentence
    cursor.seek_end()
    assert not ir_status(cursor).is_reconstructed
    own = irstep.run(EXAMPLES / "xla_fusion.hlo", "fuse")
    own.seek(1)
    assert not ir_status(own).is_reconstructed


def test_saving_a_step_says_that_it_is_reconstructed(tmp_path):
    result = irstep_command("run", LOGS / "lower_affine.log", "--step", 1, "-o", tmp_path / "out.mlir")
    assert "reconstructed" in result.stderr and "arith.muli" in (tmp_path / "out.mlir").read_text()


def test_an_invalid_step_is_not_saved_and_the_dump_is_offered(tmp_path):
    trace, out = with_an_invalid_step(tmp_path / "t.irstep"), tmp_path / "out.mlir"
    result = irstep_command("run", trace, "--step", 1, "-o", out, status=2)
    assert "is not valid" in result.stderr and "--from after_lower" in result.stderr
    cursor = irstep.load(trace)
    cursor.seek(1)
    for ir in (cursor, cursor.module):
        with pytest.raises(irstep.InputError, match=r"not valid.*seek_end"):
            irstep.write(ir, out)
    assert cursor.number == 1 and not out.exists()
    with cursor.before() as module:
        irstep.write(module, out)
    assert out.read_text() == cursor.trace.source.text
    irstep_command("run", trace, "--from", "after_lower", "-o", out)
    assert "arith.muli" in out.read_text()


def test_no_folder_of_this_machine_gets_into_a_trace_or_a_page(tmp_path):
    log, rules, ir = tmp_path / "cut.log", tmp_path / "boom.py", tmp_path / "a.mlir"
    log.write_text((LOGS / "lower_affine.log").read_text()[:-60])
    ir.write_text(function("%0 = arith.addi %a, %b", "return %0"))
    rules.write_text(
        "import json\nfrom irstep import Pass, rule\n"
        '@rule("root = *(*_)")\ndef boom(match, rewriter):\n    """Boom."""\n    json.loads("")\n'
        'PASS = Pass("boom", [boom])\n'
    )
    for job, shown in (([log], "cut.log:"), ([ir, "--rules", rules, "-p", "boom"], 'File "boom.py"')):
        irstep_command("run", *job, "--trace", tmp_path / "t", status=2)
        irstep_command("export", *job, "-o", tmp_path / "t.html", status=2)
        stored, page = unpack((tmp_path / "t").read_bytes(), "").decode("latin-1"), (tmp_path / "t.html").read_text()
        assert shown in stored
        assert not [folder for folder in (str(tmp_path), sys.base_prefix) if folder in stored + page]


def test_mlir_opt_accepts_the_steps_between_a_generic_and_a_custom_dump():
    declaration = "func.func private @g(i32) -> i32\n"
    stores = ["memref.store %a, %m[] : memref<i32>"] * 12
    before = function("%0 = arith.addi %a, %b", *stores, "return %0")
    after = function("%0 = call @g(%a) : (i32) -> i32", *stores, "return %0")
    before = mlir_opt(declaration + before, "--mlir-print-op-generic").stdout
    after = mlir_opt(declaration + after.replace("return", "memref.store %b, %m[] : memref<i32>\n  return")).stdout
    cursor = observed(before, ("pass", after))
    texts = [cursor.module.text() for _ in each_step(cursor)]
    assert any('"func.func"' in text and "func.call @g" in text for text in texts)
    result = mlir_opt("// -----\n".join(texts), "--split-input-file", "-o", "/dev/null")
    assert (result.returncode, result.stderr) == (0, "")
    cursor.seek_end()
    assert cursor.module.text() == after


def _in_loops(operator, *ranges):
    opened = [f"{operator} {one} {{" for one in ranges]
    return [*opened, "memref.store %a, %m[] : memref<i32>", *["}"] * len(ranges)]


def _only_sentence(before, after):
    cursor = observed(function(*before, "return %a"), ("pass", function(*after, "return %a")))
    assert len(cursor.trace.steps) == 1
    return summary_of(cursor.trace, cursor.module, 1)


def test_a_nest_of_loops_that_becomes_another_is_told_from_its_outer_loop():
    before = _in_loops("affine.for", "%i = 0 to 8", "%j = 0 to 4")
    after = _in_loops("affine.parallel", "(%i) = (0) to (8)", "(%j) = (0) to (4)")
    assert _only_sentence(before, after).startswith("affine.for over %i is replaced by affine.parallel over %i; 1 op")


def test_a_loop_whose_body_joins_another_is_not_called_unused():
    first, second = "memref.store %a, %m[] : memref<i32>", "memref.store %b, %m[] : memref<i32>"
    before = ["affine.for %i = 0 to 8 {", first, "}", "affine.for %j = 0 to 8 {", second, "}"]
    sentence = _only_sentence(before, ["affine.for %i = 0 to 8 {", first, second, "}"])
    assert sentence.endswith(" is removed.")


def test_a_control_edge_that_goes_is_not_called_an_operand():
    text = "HloModule m\n\nENTRY e {\n  x = f32[] parameter(0)\n  a = f32[] copy(x)\n  b = f32[] negate(x)EDGE\n"
    text += "  ROOT c = f32[] add(a, b)\n}\n"
    cursor = observed(text.replace("EDGE", ", control-predecessors={a}"), ("pass", text.replace("EDGE", "")))
    assert summary_of(cursor.trace, cursor.module, 1) == "negate b loses 1 control edge."


def test_ops_that_leave_a_loop_together_are_all_named():
    hoisted, store = ["%0 = arith.addi %a, %b", "%1 = arith.muli %0, %b"], "memref.store %1, %m[] : memref<i32>"
    loop = "affine.for %i = 0 to 8 {"
    sentence = _only_sentence([loop, *hoisted, store, "}"], [*hoisted, loop, store, "}"])
    assert sentence == "arith.addi %0 and arith.muli %1 move out of affine.for."


def test_a_new_argument_of_a_later_block_is_not_told_as_the_functions():
    def text(passed, taken):
        return f"func.func @f(%a: i32) -> i32 {{\n  cf.br ^next{passed}\n^next{taken}:\n  return %a : i32\n}}\n"

    cursor = observed(text("", ""), ("pass", text("(%a : i32)", "(%x: i32)")))
    assert "now has 1 argument in the block ^next instead of 0" in summary_of(cursor.trace, cursor.module, 1)
