"""The debug log of MLIR's pattern drivers becomes named steps, and the dumps stay the judge."""

import json
import random
import re
import sys
import textwrap
from collections import Counter

import pytest

import irstep
from compilers import python_with
from corpus import CORPUS, corpus_text, fixture_files, require_corpus
from irstep.formats.mlir.reports.debug_log.syntax import short_name
from irstep.record import record

RULE = "//===-------------------------------------------===//\n"
PREFIX = re.compile(r"^\[[^\]\n]*\] ?", re.M)
BEFORE = """func.func @f(%arg0: i32) -> i32 {
  %c2_i32 = arith.constant 2 : i32
  %0 = arith.muli %arg0, %c2_i32 : i32
  %1 = arith.maxsi %0, %0 : i32
  return %1 : i32
}
"""
HALFWAY = BEFORE.replace("muli %arg0, %c2_i32", "addi %arg0, %arg0")
AFTER = "func.func @f(%arg0: i32) -> i32 {\n  %0 = arith.addi %arg0, %arg0 : i32\n  return %0 : i32\n}\n"


def dump(side, text, name="Simplify (simplify)"):
    return f"// -----// IR Dump {side} {name} //----- //\n{text}\n"


def visit(driver, name, address, *lines):
    return f"\n{RULE}{driver} operation : '{name}'({address}) {{\n" + "".join(f"{line}\n" for line in lines) + RULE


def greedy(ir=False):
    """A log as LLVM 17 writes it, which logs a fold's changes inside its visit."""
    return "".join(
        [
            visit("Processing", "arith.constant", "0x10", "} -> failure : pattern failed to match"),
            visit(
                "Processing",
                "arith.muli",
                "0x20",
                "  * Pattern {anonymous}::MulOfMul : 'arith.muli -> ()' {",
                "    ** Failure : the operand is no product",
                "  } -> failure : pattern failed to match",
                "  * Pattern demo::Double<demo::Op<1>> : 'arith.muli -> (arith.addi)' {",
                "    ** Insert  : 'arith.addi'(0x50)",
                "    ** Replace : 'arith.muli'(0x20)",
                "    ** Erase   : 'arith.muli'(0x20)",
                "  } -> success : pattern applied successfully",
                f"// *** IR Dump After Pattern Application ***\n{HALFWAY}" * ir,
                "} -> success : pattern matched",
            ),
            visit(
                "Processing",
                "arith.constant",
                "0x10",
                "  ** Erase   : 'arith.constant'(0x10)",
                "} -> success : operation is trivially dead",
            ),
            visit("Processing", "arith.addi", "0x50", "} -> failure : pattern failed to match"),
            visit(
                "Processing",
                "arith.maxsi",
                "0x30",
                "  ** Replace : 'arith.maxsi'(0x30)",
                "  ** Erase   : 'arith.maxsi'(0x30)",
                "} -> success : operation was folded",
            ),
            f"// *** IR Dump After Successful Folding ***\n{AFTER}\n" * ir,
            visit("Processing", "func.return", "0x40", "} -> failure : pattern failed to match"),
        ]
    )


ROLLED_BACK = visit(
    "Legalizing",
    "arith.muli",
    "0x20",
    "  * Fold {",
    "  } -> FAILURE : unable to fold",
    "  * Pattern : 'arith.muli -> ()' {",
    'Trying to match "demo::ToShift"',
    "    ** Insert  : 'arith.shli'(0x6000)",
    "    ** Replace : 'arith.muli'(0x20)",
    '"demo::ToShift" result 1',
    "    Legalizing operation : 'arith.shli'(0x6000) {",
    "    } -> FAILURE : no matched legalization pattern",
    "  } -> FAILURE : failed to legalize generated operation 'arith.shli'(0x6000)",
    "} -> FAILURE : pattern failed to match",
    "{}",
)
TO_ADD = """* Pattern : 'arith.muli -> ()' {
Trying to match "demo::ToAdd"
  ** Insert  : 'arith.addi'(0x70)
  ** Replace : 'arith.muli'(0x20)
} -> SUCCESS : pattern applied successfully
} -> SUCCESS"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "debug.log").write_text(text)
        return irstep.load(tmp_path / "debug.log", **options)

    return load


@pytest.fixture(scope="module")
def triton():
    return fixture_files("triton/add.log")[0].read_text()


def rules(cursor):
    return [step.rule for step in cursor.trace.steps if step.origin == "recorded"]


def roots(cursor):
    steps = [step for step in cursor.trace.steps if step.origin == "recorded"]
    return [cursor.module.op(step.matched["root"][0]).name for step in steps]


def refusals(cursor):
    found = (refusal for record in cursor.trace.passes for refusal in record.end.refusals)
    return [(one.rule, one.reason, [cursor.module.op(id).name for id in one.nodes]) for one in found]


@pytest.mark.parametrize("ir", [False, True])
@pytest.mark.parametrize("prefix", ["", "[greedy-rewriter] Driver.cpp:12 ", "[greedy-rewriter:1] "])
def test_patterns_folds_and_erasures_are_steps(load, ir, prefix):
    log = "".join(prefix + line for line in greedy(ir).splitlines(keepends=True))
    cursor = load(dump("Before", BEFORE) + log + dump("After", AFTER))
    assert [step.rule for step in cursor.trace.steps] == rules(cursor) == ["Double", "erase unused", "fold"]
    assert roots(cursor) == ["arith.muli", "arith.constant", "arith.maxsi"]
    assert refusals(cursor) == [("MulOfMul", "the operand is no product", ["arith.muli"])]
    cursor.seek(1)
    assert [op.name for op in cursor.module.ops() if op.name.startswith("arith.")][1:] == ["arith.addi", "arith.maxsi"]


def test_a_log_without_dumps_starts_on_the_input_or_its_first_ir(load, tmp_path):
    (tmp_path / "in.mlir").write_text(BEFORE)
    assert rules(load(greedy(ir=True), first_ir=tmp_path / "in.mlir")) == ["Double", "erase unused", "fold"]
    assert rules(load(greedy(ir=True))) == ["erase unused", "fold"]
    assert rules(load(BEFORE + greedy(ir=True))) == ["Double", "erase unused", "fold"]
    output = "module {\n" + "".join(f"  {line}\n" for line in AFTER.splitlines()) + "}\n\n"
    assert rules(load(greedy() + output, first_ir=tmp_path / "in.mlir")) == ["Double", "erase unused", "fold"]


def test_a_change_that_is_not_logged_gets_no_patterns_name(load):
    before = BEFORE.replace("  return %1", "  %2 = arith.xori %1, %arg0 : i32\n  return %2")
    cursor = load(dump("Before", before) + greedy(ir=True) + dump("After", AFTER))
    assert rules(cursor) == ["erase unused", "fold"]
    assert any("Double" in step.note for step in cursor.trace.steps if step.origin == "observed")


def test_a_rolled_back_pattern_is_no_rewrite(load):
    cursor = load(dump("Before", BEFORE) + ROLLED_BACK.replace("{}", TO_ADD) + dump("After", HALFWAY))
    assert [step.rule for step in cursor.trace.steps] == ["ToAdd"]
    reason = "It matched, and was rolled back: failed to legalize generated operation 'arith.shli'."
    assert ("ToShift", reason, ["arith.muli"]) in refusals(cursor)


def test_a_conversions_op_is_found_between_ops_that_it_did_not_log(load):
    casts = "  %7 = demo.to %arg0 : i32\n  %8 = arith.addi %7, %7 : i32\n  %0 = demo.from %8 : i32"
    after = BEFORE.replace("  %0 = arith.muli %arg0, %c2_i32 : i32", casts)
    cursor = load(dump("Before", BEFORE) + ROLLED_BACK.replace("{}", TO_ADD) + dump("After", after))
    assert cursor.trace.steps[0].note == "arith.muli %0 is converted to demo.to and arith.addi."


def test_a_failed_conversion_keeps_its_reasons(load):
    log = ROLLED_BACK.replace("{}", "} -> FAILURE : no matched legalization pattern")
    error = "in.mlir:3:8: error: failed to legalize operation 'arith.muli'\n"
    cursor = load(dump("Before", BEFORE) + log + error + dump("After", BEFORE, "Simplify Failed (simplify)"))
    assert not cursor.trace.steps
    assert [(rule, nodes) for rule, _, nodes in refusals(cursor)] == [
        (rule, ["arith.muli"]) for rule in ("legalize", "ToShift", "legalize")
    ]


def test_a_log_with_no_ir_shows_its_last_ops_and_their_refusals(load):
    log = ROLLED_BACK.replace("{}", "} -> FAILURE : no matched legalization pattern")
    with pytest.raises(irstep.InputError, match="no IR to step through"):
        load(log)
    cursor = load(log.replace("  * Fold", '  %7 = "arith.muli"(%5, %6) : (i32, i32) -> i32\n  * Fold'))
    assert [nodes for _, _, nodes in refusals(cursor)] == [["arith.muli"]] * 3
    assert "only the ops after its last rewrite" in cursor.trace.passes[0].end.caveat
    assert [op.name for op in load(log + AFTER).module.functions()] == ["func.func"]


def test_the_module_that_a_pass_prints_sets_its_own_edits_apart_from_its_first_pattern(load):
    unedited, heading = (
        BEFORE.replace("muli %arg0, %c2_i32", "shli %arg0, %arg0"),
        "[simplify]: Module after editing:\n",
    )

    def in_module(function):
        return "module {\n" + textwrap.indent(function, "  ") + "}\n"

    def steps(printed):
        log = dump("Before", in_module(unedited)) + printed + greedy(ir=True) + dump("After", in_module(AFTER))
        cursor = load(log)
        return [step.rule if step.origin == "recorded" else step.origin for step in cursor.trace.steps]

    assert "Double" not in steps("")
    assert steps(heading + in_module(BEFORE)) == ["observed", "Double", "erase unused", "fold"]


def test_folds_without_ir_are_replayed_from_the_next_visits(load):
    def function(*lines):
        return "func.func @f(%arg0: i64) -> i64 {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def processing(name, address, text, *changes, result="failure : pattern failed to match"):
        return visit("Processing", name, address, f"  {text}", *changes, f"}} -> {result}")

    folded, dead = "success : operation was folded", "success : operation is trivially dead"
    product = '%2 = "arith.muli"({}) : (i64, i64) -> i64'
    before = (
        "%c2_i32 = arith.constant 2 : i32",
        "%0 = arith.extsi %c2_i32 : i32 to i64",
        "%1 = arith.muli %0, %arg0 : i64",
    )
    changes = (
        "** Insert  : 'arith.constant'(0x50)",
        "** Replace : 'arith.extsi'(0x20)",
        "** Erase   : 'arith.extsi'(0x20)",
    )
    log = [
        processing("arith.extsi", "0x20", '%1 = "arith.extsi"(%0) : (i32) -> i64', *changes, result=folded),
        processing("arith.constant", "0x50", '%1 = "arith.constant"() <{value = 2 : i64}> : () -> i64'),
        processing("arith.muli", "0x30", product.format("%1, %arg0"), "** Modified: 'arith.muli'(0x30)", result=folded),
        processing("arith.muli", "0x30", product.format("%arg0, %1"), result=dead),
        processing("arith.constant", "0x50", "", result=dead),
        processing("arith.constant", "0x10", "", result=dead),
    ]
    end = "return %arg0 : i64"
    cursor = load(dump("Before", function(*before, end)) + "".join(log) + dump("After", function(end)))
    assert rules(cursor) == ["fold"] * 2 + ["erase unused"] * 3
    assert cursor.trace.step(1).note == "arith.extsi %0 folds to the constant 2 : i64."
    cursor.seek(2)
    assert "arith.muli %arg0, %folded_0 : i64" in cursor.module.text()


def test_interleaved_threads_give_observed_steps_and_a_sentence(load):
    log = "Processing operation : 'arith.muli'(0x20) {\n" + greedy()
    cursor = load(dump("Before", BEFORE) + log + dump("After", AFTER))
    assert {step.origin for step in cursor.trace.steps} == {"observed"}
    assert "not understood at line 12" in cursor.trace.passes[0].start.note


def test_tritons_steps_are_the_rewrites_that_a_listener_saw(load, triton):
    truth = json.loads(corpus_text("recorded/triton/truth.json"))["rewrites"]
    cursor = load(triton)
    named = [
        rule for step in cursor.trace.steps if step.origin == "recorded" for rule in (step.rule, *step.further_rules)
    ]
    ended = [short_name(one.get("pattern") or one["kind"].replace("erase", "erase unused")) for one in truth]
    # The listener hears of a pattern only after those that legalize its new ops. Its step must come before theirs.
    for outer, nested in [("MakeRangeOpConversion", 3), ("StoreOpConversion", 2)]:
        place = ended.index(outer)
        ended.insert(place - nested, ended.pop(place))
    assert named == ended
    greedy_roots = [
        root for rule, root in zip(rules(cursor), roots(cursor), strict=True) if rule in ("fold", "erase unused")
    ]
    names = [
        one["root"].partition(" = ")[2].split()[0].split("(")[0].strip('"') for one in truth if one["kind"] != "pattern"
    ]
    assert [name.removeprefix("builtin.") for name in greedy_roots] == names[: len(greedy_roots)]


@pytest.mark.parametrize("form", ["as it is", "no prefixes", "no IR"])
def test_tritons_log_names_nearly_every_rewrite(load, triton, form):
    if form == "no IR":
        triton = re.sub(r"(?m)^\[[\w-]+ \w+\.cpp:(?:185|54) .*\n", "", triton)
    cursor = load(PREFIX.sub("", triton) if form == "no prefixes" else triton)
    reported = sum(record.end.reported for record in cursor.trace.passes)
    assert reported == 147
    assert len(rules(cursor)) >= (0.95 if form == "no IR" else 0.99) * reported
    assert Counter(rules(cursor))["CanonicalizeConvertFromConvert"] == 7


def test_a_converted_op_has_the_source_line_of_its_root(load, triton):
    cursor, checked = load(triton), 0
    [record] = [one for one in cursor.trace.passes if one.start.name == "convert-triton-gpu-to-llvm"]
    for number in record.steps:
        step = cursor.trace.steps[number - 1]
        if step.rule.endswith("OpConversion") and step.rule != "FuncOpConversion":
            cursor.seek(number)
            format, root = cursor.module.format, cursor.module.op(step.matched["root"][0])
            made = [op for op in map(cursor.module.op, step.change.created) if not op.name.startswith("builtin.")]
            assert {line for op in made for line in format.location(op)[:1]} == set(format.location(root)[:1])
            checked += 1
    assert checked == 18


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_log_still_ends_on_its_dumps(load, triton, seed):
    lines, chance = triton.splitlines(keepends=True), random.Random(seed)
    logged = [number for number, line in enumerate(lines) if re.match(r"\[.*(?:\*\* |\} -> |operation :|\* Pat)", line)]
    for number in chance.sample(logged, 6):
        line, other = lines[number], lines[chance.choice(logged)]
        lines[number] = chance.choice(["", line * 2, other, line[: chance.randrange(len(line))] + "\n"])
    damaged, plain = load("".join(lines)), load(re.sub(r"(?m)^\[.*\n", "", triton))
    for cursor in (damaged, plain):
        cursor.seek_offset(len(cursor.trace.journal))
    assert damaged.module.text() == plain.module.text()


@pytest.mark.skipif(sys.platform == "win32", reason="the tool is a script")
@pytest.mark.parametrize("has_assertions", [True, False])
def test_record_switches_the_log_on_and_hides_it(tmp_path, capfd, has_assertions):
    tool = tmp_path / "demo-opt"
    tool.write_text(
        f"""#!{sys.executable}
import sys
if "--help-hidden" in sys.argv:
    sys.exit(print("  --debug-only=<debug string>" * {has_assertions}))
logs = any(word.startswith("--debug-only=greedy-rewriter") for word in sys.argv)
assert {has_assertions} or not logs
sys.stderr.write({dump("Before", BEFORE)!r} + {greedy(ir=True)!r} * logs)
sys.stderr.write("warning: mine\\n" + {dump("After", AFTER)!r})
"""
    )
    tool.chmod(0o755)
    with record([str(tool)]) as (status, path):
        assert (status, rules(irstep.load(path))) == (0, ["Double", "erase unused", "fold"] * has_assertions)
    assert capfd.readouterr().err == "warning: mine\n"


def test_the_erasures_before_a_pattern_stay_out_of_its_step():
    require_corpus()
    with record([python_with("iree"), CORPUS / "work" / "triton_kernel.py"]) as (_, path):
        trace = irstep.load(path).trace
    steps = [step for step in trace.steps if step.rule == "CanonicalizeConvertFromConvert"]
    reported = sum(record.end.reported for record in trace.passes)
    assert sum(step.origin == "recorded" for step in trace.steps) >= 0.95 * reported
    assert len(steps) > 15 and max(len(step.change.erased) for step in steps) == 1
