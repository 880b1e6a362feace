"""A pass log is split into series and passes, whatever else it holds."""

import json

import pytest

import irstep
from corpus import CORPUS, corpus_files, corpus_text, needs_corpus
from damage import damaged
from irstep.errors import InputError
from irstep.formats.mlir import FORMAT
from irstep.jobs import Job
from mlir_logs import (
    PROGRAM,
    function_of,
    holding,
    kernels,
    listed,
    log_of,
    outcomes,
    split,
    timeline,
)
from mlir_tools import mlir_opt, needs_mlir_opt, structure, whole
from series import text_file

LOGS = CORPUS / "mlir/logs"
PIPELINE = "--pass-pipeline=builtin.module(symbol-dce,func.func(cse,canonicalize),sccp)"


@pytest.mark.parametrize("with_input", [False, True])
@pytest.mark.parametrize("path", corpus_files("mlir/logs/*.truth.json"), ids=lambda path: path.name)
def test_passes_agree_with_the_truth(path, with_input):
    truth, name = json.loads(path.read_text()), path.name.removesuffix(".truth.json")
    log = LOGS / name if (LOGS / name).is_dir() else LOGS / f"{name}.log"
    cursor, found = listed(Job(path=str(log), first_ir=str(LOGS / truth["command"][1]) if with_input else None))
    expected = [(each["pass"], each["symbol"], each["changed"]) for each in truth["passes"]]
    if "after_change" in name or name == "failing_only":
        expected = [each for each in expected if each[2] is not False or (name, each[0]) == ("after_change", "sccp")]
        expected = expected[-len(truth["dumps"]) :]
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    assert all(ours[2] in (None, theirs[2]) for ours, theirs in zip(found, expected, strict=True))
    if with_input and name != "before_all":
        assert found == expected
        if truth["exit_code"] == 0:
            assert structure(cursor.module) == structure(whole((LOGS / f"{name}.stdout.mlir").read_text()))


@needs_corpus
def test_a_failed_pass_has_its_diagnostic():
    failed = split(corpus_text("mlir/logs/failing_pass.log"))[0].passes[-1]
    assert failed.diagnostic.startswith("inputs/fails.mlir:9:5: error: Yield operand #0")
    assert "see current operation" in failed.diagnostic


@needs_corpus
def test_a_cut_off_dump_is_unknown():
    series = split(corpus_text("awkward/17_log_truncated.log"))[0]
    assert [(each.name, each.after is None) for each in series.passes] == [("canonicalize", False), ("cse", True)]
    assert series.cut_off[1] == 31


@needs_corpus
def test_noise_is_ignored():
    text = corpus_text("mlir/logs/nested_multi_func.log")
    noisy = "starting\n" + text.replace("//----- //\n", "//----- //\nW0101 slow\n").replace(" {\n", " {\nI0101 hi\n")
    clean, other = ([structure(whole(each.after.read())) for each in split(log)[0].passes] for log in (text, noisy))
    assert other == clean


@needs_mlir_opt
@pytest.mark.parametrize(
    "options",
    [
        ["--mlir-print-ir-before-all"],
        ["--mlir-print-ir-before-all", "--mlir-print-op-generic", "--mlir-print-debuginfo"],
        ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-ir-after-change"],
        ["--mlir-print-ir-before-all", "--mlir-print-ir-module-scope"],
    ],
)
def test_before_dumps_give_the_results_of_earlier_passes(options):
    run = mlir_opt(PROGRAM, PIPELINE, "--mlir-disable-threading", *options)
    _, found = listed(Job(path="log", text=run.stderr + run.stdout))
    assert found == [
        ("symbol-dce", None, True),
        ("cse", "a", True),
        ("canonicalize", "a", False),
        ("cse", "b", False),
        ("canonicalize", "b", True),
        ("sccp", None, False),
    ]


def test_each_named_module_is_a_series():
    def dump(title, name):
        return f"// -----// IR Dump After {title} //----- //\nmodule @{name} {{\n}}\n\n\n"

    found = split(dump("CSEPass: cse", "one") + dump("X (x)", "one") + dump("Old", "two") + dump("Y ()", "two"))
    assert {each.name: [p.name for p in each.passes] for each in found} == {"one": ["cse", "x"], "two": ["Old", "Y"]}


def log_survives_damage(text, seed):
    try:
        for series in split(damaged(text, seed)):
            for dump in (series.first, *[each.after for each in series.passes if each.after]):
                FORMAT.read(dump.read())
    except InputError:
        return False
    return True


@needs_corpus
def test_damaged_logs():
    texts = [corpus_text(path) for path in corpus_files("mlir/logs/*.log") if path.stat().st_size < 11_000]
    assert sum(log_survives_damage(texts[seed % len(texts)], seed) for seed in range(100)) > 20


def test_text_after_a_header_is_no_part_of_the_name():
    header = "// -----// IR Dump After CSE (cse) ('func.func' operation: @a) //----- // W0101 slow\n"
    (found,) = split(2 * f"{header}{PROGRAM}\n\n")
    assert [(each.name, each.target) for each in found.passes] == [("cse", "@a")] * 2


def test_a_failed_pass_without_a_result_says_that_it_failed():
    before = f"// -----// IR Dump Before Lower (lower) //----- //\n{PROGRAM}\n\n"
    after = before.replace("Before Lower", "After Lower Failed")
    cursor, _ = listed(Job(path="log", text=f"{before}in.mlir:1:1: error: no\n{after}"))
    assert cursor.trace.passes[-1].start.note == "This pass failed, and left no IR to compare."


def test_an_attribute_is_the_same_with_an_alias_and_without_its_mnemonic():
    aliased, stripped = (holding("func.func @f()", f"hal.bind layout({it})", "return") for it in ("#l", "<slots = 2>"))
    module = f"#l = #hal.pipeline.layout<slots = 2>\n{holding('module @whole', aliased)}"
    _, found = outcomes(("After", "a", module), ("After", "b", stripped), ("After", "c", stripped.replace("2", "3")))
    assert found[1:] == [("b", False), ("c", True)]


def test_irees_phases_are_a_run():
    names = ["m.10.executable-targets.mlir", "m.1.input.mlir", "m.2.abi.mlir"]
    (series,) = FORMAT.sort_dumps([text_file(PROGRAM, name) for name in names], None)
    assert (series.first.name, [each.name for each in series.passes]) == (names[1], ["abi", "executable-targets"])


def test_a_dump_may_start_with_any_header():
    old, new = (
        holding(f"spirv.module Logical GLSL450{more}", "spirv.x") for more in ("", " requires #spirv.vce<v1.0>")
    )
    assert outcomes(("Before", "vce", old), ("After", "vce", new))[1] == [("vce", True)]


def with_blob(module, data):
    return f'{module}\n\n{{-#\n  dialect_resources: {{\n    builtin: {{\n      w: "0x{data}"\n    }}\n  }}\n#-}}'


def test_resources_count_between_dumps_and_outlast_those_that_lack_them():
    old, new = (holding("func.func @f()", "%0 = a.c dense_resource<w> : i8", *more, "return") for more in (["a.x"], []))
    _, found = outcomes(
        ("Before", "tidy", old),
        ("After", "tidy", new),
        ("Before", "keep", with_blob(holding("module @whole", new), "01")),
        ("After", "keep", with_blob(holding("module @whole", new), "01")),
        ("Before", "again", new),
        ("After", "again", new.replace("%0", "%1")),
        ("After", "scale", with_blob(holding("module @whole", new), "02")),
    )
    assert found == [("tidy", True), ("keep", False), ("again", False), ("scale", True)]


STACK = """PLEASE submit a bug report to the project.
 #0 0x00007f llvm::sys::PrintStackTrace(llvm::raw_ostream&, int)
 #5 0x00007f mlir::Foo::rewrite(mlir::Operation*)
 #6 0x00007f (anonymous namespace)::LowerPass::runOnOperation()
 #7 0x00007f mlir::detail::OpToOpPassAdaptor::runOnOperation(bool)
"""
REPORT = """a.mlir:0:0: error: Failures have been detected while processing an MLIR pass pipeline
a.mlir:0:0: note: Pipeline failed while executing [`LowerPass` on 'func.func' operation: @a]: reproducer generated
"""


@pytest.mark.parametrize("message", [STACK, REPORT])
@pytest.mark.parametrize("before", ["", PROGRAM, log_of(("After", "cse", PROGRAM))])
def test_a_log_that_names_a_failed_pass_ends_with_that_pass(before, message):
    (series,) = split(before + message)
    failed = series.passes[-1]
    assert (failed.name, failed.after) == ("LowerPass", None)
    assert failed.diagnostic.startswith("it crashed in mlir::Foo::rewrite" if message is STACK else REPORT[:40])
    assert series.first.read().strip() == (PROGRAM.strip() if before else "")


def test_a_comment_names_no_failure():
    assert split(PROGRAM + "".join(f"// CHECK: {line}\n" for line in (REPORT + STACK).splitlines())) == []


def test_a_dump_in_another_form_is_no_change():
    texts = (mlir_opt(kernels(1), *form).stdout.strip() for form in ([], ["--mlir-print-op-generic"]))
    (series,) = split(log_of(*zip(["Before", "After"], ["p", "p"], [text + "\n" for text in texts], strict=True)))
    ((start, end),) = timeline(series)[1]
    assert (end.changed, end.approximate) == (False, True)
    assert "different forms" in start.note


def test_a_log_of_one_pass_and_one_side_says_that_others_may_have_run():
    first, second = (holding("module @whole", function_of(op)) for op in "ab")
    notes = [
        timeline(split(log_of(("After", name, first), ("After", "cse", second)))[0])[1][1][1].caveat
        for name in ("cse", "other")
    ]
    assert ["Other passes" in note for note in notes] == [True, False]


@needs_mlir_opt
def test_an_op_that_only_changes_its_form_is_in_no_step():
    program = """func.func @f(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, f32, f32) {
      %0 = linalg.map { arith.addf } ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>)
      %1 = math.exp %x : f32
      %2 = math.exp %x : f32
      return %0, %1, %2 : tensor<4xf32>, f32, f32
    }"""
    before, after = (mlir_opt(program, *flags).stdout.strip() for flags in ([], ["--cse", "--mlir-print-op-generic"]))
    cursor = irstep.parse(log_of(("Before", "p", before + "\n"), ("After", "p", after + "\n")))
    assert [step.rule for step in cursor.trace.steps] == ["merge_duplicates"]
    assert cursor.trace.passes[0].end.created == 0
    cursor.seek_end()
    assert cursor.module.text().strip() == after


@needs_mlir_opt
@pytest.mark.parametrize("scope", [[], ["--mlir-print-ir-module-scope"]])
def test_a_pass_that_runs_again_inside_the_inliner_starts_no_new_series(scope):
    program = """func.func @f(%x: f32) -> f32 {
      %0 = func.call @g(%x) : (f32) -> f32
      return %0 : f32
    }
    func.func private @g(%x: f32) -> f32 {
      %0 = math.exp %x : f32
      return %0 : f32
    }"""
    flags = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-disable-threading", *scope]
    (series,) = split(mlir_opt(program, "--canonicalize", "--inline", *flags).stderr)
    assert [dumped.name for dumped in series.passes if dumped.listed] == ["canonicalize", "inline"]


@needs_mlir_opt
def test_a_pass_that_was_not_dumped_starts_no_new_series():
    flags = ["--mlir-print-ir-before=cse", "--mlir-print-ir-after=cse"]
    (series,) = split(mlir_opt(PROGRAM, "--cse", "--symbol-dce", "--cse", *flags).stderr)
    assert [dumped.name for dumped in series.passes] == ["cse", "changes between dumps", "cse"]
