"""Single rewrites from MLIR's release builds, which come from running each pass again."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import irstep
from compilers import program, python_with
from corpus import CORPUS, require_corpus
from examples import irstep_command
from irstep.errors import IrstepError
from irstep.formats.mlir.reports.debug_log.syntax import short_name
from irstep.formats.mlir.reports.reruns.action_log import cut_short, read_action_log, visits_of
from irstep.formats.mlir.reports.reruns.recording import parse_pipeline
from irstep.jobs import Job, plan
from irstep.record import record
from irstep.runs.rerunning import can_rerun, rerun_passes
from irstep.trace.templates import roles_of, summary_of
from irstep.trace_file import load, save
from irstep_assets import EXAMPLES
from irstep_viewer.window.state.step_runs import title_of

EXAMPLE = next(example for example in EXAMPLES if example.file == "mlir_run.tar.xz")
DRIVERS_OWN = {"fold", "erase unused", "merge constants", "simplify regions"}
SUMS = """\
func.func @NAME(%x: i32) -> i32 {
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %0 = arith.addi %x, %c2 : i32
  %1 = arith.addi %0, %c3 : i32
  %2 = arith.muli %1, %c2 : i32
  %3 = arith.muli %2, %c3 : i32
  return %3 : i32
}
"""
ONE = SUMS.replace("NAME", "f")
CALLER = "func.func @main(%x: i32) -> i32 {\n  %0 = call @f(%x) : (i32) -> i32\n  return %0 : i32\n}\n"
BOTH = ["AddIAddConstant", "MulIMulIConstant"]
ACTIONS = """\
[thread t] begins (no breakpoint) Action `pass-execution` running `mlir::detail::OpToOpPassAdaptor` on Operation \
`builtin.module` (module {...} loc("a":1:1))`
[thread t] begins (no breakpoint) Action `pass-execution` running `P` on Operation `func.func` (func.func @f() {...} \
loc("a":2:3))`
[thread t] begins (no breakpoint) Action GreedyPatternRewriteIteration(1) (Region #0 for op func.func @f() {...})`
[thread t] begins (no breakpoint) Action `apply-pattern pattern: (anonymous namespace)::A<int (*)(B), 2> \
(%0 = d.add %a, %b : i32 loc("a":3:5))`
[thread t] completed `apply-pattern`
[thread t] begins (no breakpoint) Action `apply-pattern pattern: (anonymous namespace)::A<int (*)(B), 2> \
(%1:2 = "d.add"(%0) : (i32) -> (i32, i32) loc(fused["a":3:5, "a":4:5]))`
[thread t] completed `apply-pattern`
[thread t] begins (no breakpoint) Action `apply-pattern pattern: ns::C \
(%1:2 = "d.add"(%0) : (i32) -> (i32, i32) loc(fused["a":3:5, "a":4:5]))`
[thread t] completed `apply-pattern`
[thread t] completed `GreedyPatternRewriteIteration`
[thread t] completed `pass-execution`
[thread t] completed `pass-execution`
"""


def opt():
    return program("mlir-opt-22", "mlir-opt")


def recorded(tmp_path, text, *flags, tool=None, **options):
    (tmp_path / "in.mlir").write_text(text)
    command = [tool or opt(), str(tmp_path / "in.mlir"), *flags, "-o", str(tmp_path / "out.mlir")]
    with record(command, **options) as (status, path):
        assert status == 0
        return plan(Job(path=path, check=True)).finish()


def patterns(trace, record=None):
    steps = map(trace.step, record.steps) if record else trace.steps
    rules = [rule for step in steps if step.origin == "recorded" for rule in (step.rule, *step.further_rules)]
    return [rule for rule in rules if rule not in DRIVERS_OWN]


def text_at(cursor):
    return cursor.module.format.text(cursor.module).strip()


def reprinted(cursor, *flags):
    """The IR at the cursor, once the tool has verified it and numbered its values."""
    return subprocess.check_output([opt(), *flags], input=text_at(cursor), text=True)


def test_the_example_has_named_steps_and_starts_no_program(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    cursor = plan(Job(path=str(EXAMPLE.path), check=True)).finish()
    trace = cursor.trace
    assert {step.origin for step in trace.steps} == {"recorded"} and not trace.findings
    assert patterns(trace, trace.passes[0]) == ["AddIAddConstant", "SelectNotCond", "RemoveStaticCondition", BOTH[1]]
    assert patterns(trace, trace.passes[1]) == ["ConstantOpLowering"] * 2 + ["VectorConvertToLLVMPattern"] * 3
    first, erasure, fold = trace.steps[:3]
    assert first.note == "arith.addi(arith.addi(%arg0, 2), 3) becomes arith.addi(%arg0, 5)." and first.is_exact
    assert (erasure.rule, fold.rule, fold.is_exact) == ("erase unused", "fold", False)
    cursor.seek(0)
    roles = {role: [op.label for op in ops] for role, ops in roles_of(cursor.module, first).items()}
    assert roles == {"root": ["%1"], "matched": ["%0", "%c2_i32", "%c3_i32"]}
    refusal = trace.passes[0].end.refusals[0]
    assert (refusal.rule, refusal.step, cursor.module.op(refusal.nodes[0]).label) == ("AddIAddConstant", 0, "%0")


def test_reports_that_do_not_fit_give_observed_steps(tmp_path):
    shutil.unpack_archive(EXAMPLE.path, tmp_path)
    (file,) = tmp_path.glob("*/*/irstep-reruns.json")
    stored = json.loads(file.read_text())
    stored["series"][0][0]["data"] = stored["series"][0][0]["data"].replace('"anchor":[0,', '"anchor":[9,')
    file.write_text(json.dumps(stored))
    first, second = plan(Job(path=str(tmp_path))).finish().trace.passes
    assert (first.start.origin, second.start.origin) == ("observed", "recorded") and "do not fit" in first.start.note


def test_the_action_log_gives_names_roots_and_the_visits_that_ended_early():
    (logged,) = read_action_log(ACTIONS)
    assert (logged.location, logged.iterations) == ('"a":2:3', 1)
    assert [(one.name, one.operator, one.location) for one in logged.tries] == [
        ("A", "d.add", '"a":3:5'),
        ("A", "d.add", 'fused["a":3:5, "a":4:5]'),
        ("C", "d.add", 'fused["a":3:5, "a":4:5]'),
    ]
    assert list(cut_short(visits_of(logged.tries))) == [True, False]


def test_a_printed_pipeline_gives_each_pass_its_options():
    text = "builtin.module(\n  func.func(\n    a{x={p(q),r} y=1},\n    b\n  ),\n  c{}\n)\n\nmodule {\n}\n"
    assert list(parse_pipeline(text)) == [(True, "a", "x={p(q),r} y=1"), (True, "b", ""), (False, "c", "")]


@pytest.mark.parametrize("case", ["canonicalize_30", "canonicalize_225", "conversion"])
def test_every_pattern_of_the_listener_appears_in_its_order(tmp_path, case):
    require_corpus()
    folder = CORPUS / "recorded" / case
    truth = json.loads((folder / "truth.json").read_text())
    cursor = recorded(tmp_path, (folder / "input.mlir").read_text(), *truth["passes"])
    assert patterns(cursor.trace) == [short_name(one["pattern"]) for one in truth["rewrites"] if "pattern" in one]
    assert not any(step.further_rules for step in cursor.trace.steps)
    assert text_at(cursor) == (tmp_path / "out.mlir").read_text().strip() and not cursor.trace.findings
    assert all(step.matched.get("root") for step in cursor.trace.steps if step.rule not in DRIVERS_OWN)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--canonicalize"], [BOTH]),
        (["--canonicalize=top-down=false"], [BOTH[::-1]]),
        (['--canonicalize=disable-patterns="(anonymous namespace)::AddIAddConstant"'], [BOTH[1:]]),
        (["--canonicalize=max-num-rewrites=1 max-iterations=1", "--canonicalize"], [BOTH[:1], BOTH[1:]]),
        (["--canonicalize=max-num-rewrites=1"], [BOTH]),
        (["--canonicalize", "--mlir-print-debuginfo"], [BOTH]),
        (["--canonicalize", "--mlir-print-op-generic"], [BOTH]),
    ],
)
def test_the_users_options_hold(tmp_path, flags, expected):
    cursor = recorded(tmp_path, ONE, *flags)
    assert [patterns(cursor.trace, record) for record in cursor.trace.passes] == expected
    assert {step.origin for step in cursor.trace.steps} == {"recorded"} and not cursor.trace.findings


def test_the_users_locations_stay_on_the_ops_between_the_dumps(tmp_path):
    cursor = recorded(tmp_path, ONE, "--canonicalize", "--mlir-print-debuginfo")
    cursor.seek(1)
    returned = next(op for op in cursor.module.ops() if op.name == "func.return")
    assert [place.line for place in cursor.module.format.location(returned)] == [8]
    assert not re.search('"irstep|<stdin>', text_at(cursor))


def test_a_nested_pipeline_is_recorded_for_each_function(tmp_path):
    passes = "canonicalize{max-num-rewrites=1 max-iterations=1},canonicalize"
    pipeline = f"--pass-pipeline=builtin.module(func.func({passes}))"
    text = ONE + SUMS.replace("NAME", "g").replace("%x, %c2 :", "%r, %c2 :").replace(
        "  %0 =", "  %r = call @f(%x) : (i32) -> i32\n  %0 ="
    )
    trace = recorded(tmp_path, text, pipeline).trace
    found = [(record.start.target, patterns(trace, record)) for record in trace.passes]
    assert found == [("@f", BOTH[:1]), ("@f", BOTH[1:]), ("@g", BOTH[:1]), ("@g", BOTH[1:])]


def test_the_inliners_own_canonicalize_is_recorded(tmp_path):
    assert patterns(recorded(tmp_path, ONE + CALLER, "--inline").trace) == BOTH


def test_the_last_try_of_a_pass_counts_if_it_succeeded(tmp_path):
    text = "func.func @f(%m: memref<2xf32>) {\n  memref.copy %m, %m : memref<2xf32> to memref<2xf32>\n  return\n}\n"
    assert patterns(recorded(tmp_path, text, "--canonicalize").trace) == ["FoldSelfCopy"]


def test_a_last_pattern_that_forwards_a_value_is_told_from_an_erasure(tmp_path):
    text = """func.func @f(%n: index, %t: tensor<?xf32>) -> index {
      %c0 = arith.constant 0 : index
      %e = tensor.empty(%n) : tensor<?xf32>
      %forwarded = tensor.dim %e, %c0 : tensor<?xf32>
      return %forwarded : index
    }"""
    pipeline = "--pass-pipeline=builtin.module(func.func(resolve-ranked-shaped-type-result-dims))"
    trace = recorded(tmp_path, text + text.replace("@f", "@g"), pipeline).trace
    assert [len(patterns(trace, record)) for record in trace.passes] == [1, 1]
    assert not trace.findings


def test_a_failed_try_on_an_op_that_is_folded_later_gets_no_name(tmp_path):
    """The second dim is tried in vain, and folds once the first has become a constant."""
    text = """func.func @f(%n: index, %t: tensor<?x4xf32>) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %e = tensor.empty(%c1) : tensor<?xf32>
      %one = tensor.dim %e, %c0 : tensor<?xf32>
      %four = tensor.dim %t, %one : tensor<?x4xf32>
      return %four : index
    }"""
    cursor = recorded(tmp_path, text, "--resolve-ranked-shaped-type-result-dims")
    cursor.seek(0)
    named = [step for step in cursor.trace.steps if step.origin == "recorded"]
    assert [[op.label for op in roles_of(cursor.module, step)["root"]] for step in named] == [["%dim"]]


def test_a_module_inside_an_op_of_another_dialect_is_recorded(tmp_path):
    text = f"gpu.module @kernels {{\nbuiltin.module {{\n{ONE}}}\n}}\n"
    cursor = recorded(tmp_path, text, "--pass-pipeline=builtin.module(gpu.module(builtin.module(canonicalize)))")
    assert patterns(cursor.trace) == BOTH and not cursor.trace.findings
    cursor.seek(1)
    assert "builtin.module {" in text_at(cursor)


def test_folds_do_not_count_as_reported(tmp_path):
    trace = recorded(tmp_path, ONE, "--canonicalize").trace
    assert len(trace.steps) > trace.passes[0].end.reported == 2
    assert trace.passes[0].start.note == "The compiler reported 2 rewrites."


def test_each_step_in_a_module_of_many_functions_has_the_compilers_text(tmp_path):
    text = CALLER + "".join(SUMS.replace("NAME", name) for name in "fgh")
    cursor = recorded(tmp_path, text, "--canonicalize")
    exact = [n for n, step in enumerate(cursor.trace.steps, 1) if step.rule in BOTH]
    assert patterns(cursor.trace) == BOTH * 3 and not cursor.trace.findings
    for count, number in enumerate(exact, 1):
        flag = f"--canonicalize=max-iterations=1 region-simplify=disabled max-num-rewrites={count}"
        cursor.seek(number)
        assert reprinted(cursor) == subprocess.check_output([opt(), flag], input=text, text=True)


def test_an_op_inside_its_parents_line_does_not_stop_the_recording(tmp_path):
    masked = """func.func @m(%m: vector<2xi1>, %v: vector<2xf32>) -> f32 {
      %0 = vector.mask %m { vector.reduction <add>, %v : vector<2xf32> into f32 } : vector<2xi1> -> f32
      return %0 : f32
    }"""
    assert patterns(recorded(tmp_path, ONE + masked, "--canonicalize").trace) == BOTH


def test_an_attribute_that_prints_shorter_than_its_alias_is_no_change(tmp_path):
    place = 'file = #llvm.di_file<"a.c" in "src">, line = 1, type = #llvm.di_basic_type<name = "long">'
    variable = f'#llvm.di_global_variable<name = "g", {place}>'
    held = f"llvm.mlir.global @g() {{dbg_exprs = [#llvm.di_global_variable_expression<var = {variable}>]}} : i64\n"
    trace = recorded(tmp_path, held + ONE, "--canonicalize").trace
    assert patterns(trace) == BOTH and {step.origin for step in trace.steps} == {"recorded"}
    assert not any("llvm.mlir.global" in step.note for step in trace.steps)


def test_dialect_flags_and_aliases_reach_the_rerun(tmp_path):
    text = ONE.replace("  return", '  "my.op"() {map = affine_map<(d0) -> (d0 + 1)>} : () -> ()\n  return')
    cursor = recorded(tmp_path, text, "--allow-unregistered-dialect", "--canonicalize")
    assert patterns(cursor.trace) == BOTH
    cursor.seek(1)
    assert "{map = #map}" in text_at(cursor)


def test_standard_input_is_recorded_and_the_output_is_the_commands_own(tmp_path):
    alone = subprocess.run([opt(), "--canonicalize"], input=ONE, text=True, capture_output=True, check=True)
    words = [
        sys.executable,
        "-m",
        "irstep_viewer",
        "record",
        "-o",
        tmp_path / "t.irstep",
        "--",
        opt(),
        "--canonicalize",
    ]
    done = subprocess.run(words, input=ONE, text=True, capture_output=True, check=True)
    assert done.stdout == alone.stdout and re.fullmatch(r"saved .*\n", done.stderr)
    assert patterns(irstep.load(tmp_path / "t.irstep").trace) == BOTH


def test_nested_loops_are_lowered_in_a_step_each(tmp_path):
    text = """func.func @f(%n: index, %p: i1, %m: memref<index>) {
      scf.for %i = %n to %n step %n {
        scf.if %p {
          memref.store %i, %m[] : memref<index>
        }
      }
      return
    }"""
    cursor = recorded(tmp_path, text, "--pass-pipeline=builtin.module(func.func(convert-scf-to-cf))")
    assert [step.rule for step in cursor.trace.steps] == ["ForLowering", "IfLowering"]
    cursor.seek(1)
    assert "scf.if %arg1" in reprinted(cursor) and "scf.for" not in text_at(cursor)


def test_a_plain_log_gets_its_rewrites_on_the_command_line(tmp_path):
    log = next(example for example in EXAMPLES if example.file == "mlir_passes.log").path
    words = [sys.executable, "-m", "irstep_viewer", "run", log, "--json", "--tool", opt(), "--into"]
    steps = json.loads(subprocess.run([*words, "canonicalize#1"], capture_output=True, check=True).stdout)["steps"]
    assert {step["origin"] for step in steps if step["pass"] == "canonicalize"} >= {"recorded"}
    failed = subprocess.run([*words, "absent"], capture_output=True, text=True, check=False)
    assert failed.returncode == 2 and "no pass called absent" in failed.stderr


def test_iree_opt_is_recorded(tmp_path):
    tool = iree_tool("iree-opt")
    assert patterns(recorded(tmp_path, ONE, "--canonicalize", tool=tool).trace) == BOTH


def test_a_tool_that_rejects_the_switches_gives_observed_steps_and_a_sentence(tmp_path):
    tool = tmp_path / "old-opt"
    rejection = 'case "$*" in *actions*|*help*) echo Unknown argument >&2; exit 1;; esac'
    tool.write_text(f'#!/bin/sh\n{rejection}\nexec {opt()} "$@"\n')
    tool.chmod(0o755)
    trace = recorded(tmp_path, ONE, "--canonicalize", tool=str(tool)).trace
    assert {step.origin for step in trace.steps} == {"observed"}
    assert trace.passes[0].start.note == (
        "old-opt does not take the switches that report rewrites, so any steps are observed."
    )


def test_stepping_into_one_pass_keeps_the_others_and_can_be_saved(tmp_path):
    flags = "--canonicalize=max-num-rewrites=1 max-iterations=1", "--canonicalize", "--convert-arith-to-llvm"
    cursor = recorded(tmp_path, ONE, *flags, passes_only=True)
    trace, result = cursor.trace, text_at(cursor)
    assert not patterns(trace)
    for number in (2, 1):
        assert can_rerun(trace, trace.passes[number])
        save(tmp_path / "t.irstep", [rerun_passes(trace, [number], [opt()], print)])
        (trace,) = load(tmp_path / "t.irstep")
    assert [record.start.origin for record in trace.passes] == ["observed", "recorded", "recorded"]
    assert patterns(trace)[:2] == ["MulIMulIConstant", "ConstantOpLowering"]
    cursor = plan(Job(path=str(tmp_path / "t.irstep"), check=True)).finish()
    assert text_at(cursor) == result and not cursor.trace.findings


def test_a_rerun_that_misses_the_dump_names_no_step(tmp_path):
    """A plain log does not say that the first pass was limited to one rewrite."""
    trace = recorded(tmp_path, ONE, "--canonicalize=max-num-rewrites=1 max-iterations=1", passes_only=True).trace
    again = rerun_passes(trace, [0], [opt()], print)
    assert again.steps == trace.steps and "does not give this dump" in again.passes[0].start.note
    with pytest.raises(IrstepError, match="cannot run"):
        rerun_passes(trace, [0], [str(tmp_path / "missing-opt")], print)


def test_options_in_a_log_cannot_name_a_file_to_write(tmp_path):
    written = tmp_path / "written.mlir"
    header = f"// -----// IR Dump %s X: snapshot-op-locations{{filename={written}}} //----- //\nmodule {{\n%s}}\n\n\n"
    (tmp_path / "a.log").write_text(header % ("Before", ONE) + header % ("After", ONE.replace("addi", "subi")))
    trace = plan(Job(path=str(tmp_path / "a.log"))).finish().trace
    assert "filename" in trace.passes[0].start.options
    assert rerun_passes(trace, [0], [opt()], print).passes[0].start.origin == "observed"
    assert not written.exists()


def test_a_fold_that_swaps_branches_is_not_part_of_the_next_pattern(tmp_path):
    text = """\
func.func @f(%c: i1, %m: memref<i32>, %x: i32) -> i32 {
  %true = arith.constant true
  %c2 = arith.constant 2 : i32
  %not = arith.xori %c, %true : i1
  scf.if %not {
    memref.store %x, %m[] : memref<i32>
  } else {
    %y = arith.muli %x, %x : i32
    memref.store %y, %m[] : memref<i32>
  }
  %0 = arith.addi %x, %c2 : i32
  %1 = arith.addi %0, %c2 : i32
  return %1 : i32
}
"""
    cursor = recorded(tmp_path, text, "--canonicalize")
    fold, pattern = cursor.trace.steps[:2]
    assert (fold.rule, pattern.rule) == ("fold", "AddIAddConstant")
    assert fold.note == "scf.if now tests %arg0 in place of arith.xori(%arg0, true), so its branches change places."
    assert {cursor.module.op(id).name for id in pattern.change.changed} <= {"arith.addi", "func.return"}


def test_a_converted_op_takes_the_place_of_its_root():
    cursor = irstep.load(EXAMPLE.path)
    cursor.seek(10)
    assert cursor.step.rule == "ConstantOpLowering"
    assert cursor.module.functions()[0].blocks[0].first.name == "llvm.mlir.constant"


def test_a_sentence_begins_with_the_op_whose_body_moves(tmp_path):
    cursor = recorded(tmp_path, ONE, "--convert-func-to-llvm")
    assert cursor.trace.steps[0].note.startswith(
        "func.func @f is replaced by llvm.func @f; 7 ops from inside it are kept"
    )


def test_the_inliner_takes_the_body_of_a_function_at_its_last_call(tmp_path):
    cursor = recorded(tmp_path, ONE.replace("func.func", "func.func private") + CALLER, "--inline")
    notes = [step.note for step in cursor.trace.steps]
    assert "func.call %0 is inlined, which takes the body out of func.func @f." in notes


LOOP = """\
func.func @sum(%n: index, %m: memref<8xindex>) -> index {
  %c1 = arith.constant 1 : index
  %total = scf.for %i = %c1 to %n step %c1 iter_args(%so_far = %c1) -> index {
    %x = memref.load %m[%i] : memref<8xindex>
    %next = arith.addi %so_far, %x : index
    scf.yield %next : index
  }
  affine.for %j = 0 to 8 {
    affine.store %total, %m[%j] : memref<8xindex>
  }
  return %total : index
}
"""
LOWERINGS = ["--lower-affine", "--convert-scf-to-cf", "--convert-to-llvm"]


def test_each_pattern_of_a_conversion_is_a_step_that_the_tool_reads(tmp_path):
    cursor = recorded(tmp_path, LOOP, *LOWERINGS)
    trace = cursor.trace
    assert patterns(trace, trace.passes[0]) == ["AffineForLowering", "AffineStoreLowering", "AffineYieldOpLowering"]
    assert sum(record.end.reported for record in trace.passes) == len(patterns(trace)) > 20
    assert not trace.findings and not any(step.further_rules for step in trace.steps)
    # MLIR's own IR is not valid either while a function or a block has new types and its ops do not.
    unverified = ["--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=false"]
    for record_, flags in zip(trace.passes[1:], ([], unverified), strict=True):
        texts = [cursor.seek(number) or text_at(cursor) for number in record_.steps]
        subprocess.run([opt(), "--split-input-file", *flags], input="\n// -----\n".join(texts), text=True, check=True)


def test_a_value_has_one_name_through_a_recorded_pass():
    cursor = irstep.load(EXAMPLE.path)
    for record_ in cursor.trace.passes:
        names = {}
        for number in record_.steps:
            cursor.seek(number)
            change = cursor.step.change
            for op in (*cursor.module.ops(), *map(cursor.module.op, change.erased)):
                for value in op.results:
                    assert names.setdefault(value.id, value.name) == value.name == value.label
        assert len(set(names.values())) == len(names)


def test_skipping_tries_finds_the_listeners_patterns_without_stopping_the_pass(tmp_path, monkeypatch):
    require_corpus()
    monkeypatch.setattr(
        "irstep.formats.mlir.reports.reruns.rerunner.can_stop_after_each_pattern", lambda name, options: False
    )
    folder = CORPUS / "recorded" / "canonicalize_30"
    truth = json.loads((folder / "truth.json").read_text())["rewrites"]
    trace = recorded(tmp_path, (folder / "input.mlir").read_text(), "--canonicalize", passes_only=True).trace
    trace = rerun_passes(trace, [0], [opt()], len)
    assert patterns(trace) == [short_name(one["pattern"]) for one in truth if "pattern" in one]
    assert not any(step.further_rules for step in trace.steps)


def iree_tool(name):
    return python_with("iree").removesuffix("python") + name


def test_a_pattern_on_a_constant_that_another_pattern_made_gets_its_own_step(tmp_path):
    text = """util.func public @f(%device: !hal.device) -> !hal.fence {
      %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
      util.return %fence : !hal.fence
    }"""
    cursor = recorded(tmp_path, text, "--iree-vm-conversion", tool=iree_tool("iree-opt"))
    steps = cursor.trace.steps
    number = next(n for n, step in enumerate(steps) if step.rule == "VMImportOpConversion")
    made = [[cursor.module.op(id).name for id in step.change.created] for step in steps[number : number + 2]]
    assert "arith.constant" in made[0] and "vm.call" in made[0] and made[1] == ["vm.const.i64.zero"]
    assert steps[number + 1].rule == "ConstantOpConversion" and not cursor.trace.findings


def test_a_pattern_that_is_in_the_set_twice_does_not_end_a_visit():
    def tried(pattern, root):
        entry = f"begins (no breakpoint) Action `apply-pattern pattern: {pattern} ({root})`"
        return f"[thread t] {entry}\n[thread t] completed `apply-pattern`\n"

    start = "".join(ACTIONS.splitlines(keepends=True)[:3])
    (logged,) = read_action_log(start + "".join(tried(name, 'd.br ^bb1 loc("a":3:5)') for name in "AAB"))
    assert list(cut_short(visits_of(logged.tries))) == [False]


def test_a_tool_without_the_profile_or_named_levels_of_simplification_is_recorded(tmp_path):
    """MLIR 17 has neither."""
    tool = tmp_path / "old-opt"
    rejection = 'case "$*" in *profile-actions*) echo Unknown argument >&2; exit 1;; esac'
    respell = "sed 's/region-simplify=disabled/unknown=1/; s/region-simplify=false/region-simplify=disabled/g'"
    tool.write_text(f'#!/bin/sh\n{rejection}\n{respell} | {opt()} "$@"\n')
    tool.chmod(0o755)
    trace = rerun_passes(recorded(tmp_path, ONE, "--canonicalize", passes_only=True).trace, [0], [str(tool)], len)
    assert patterns(trace) == BOTH and "erase unused" in [step.rule for step in trace.steps]


def test_an_op_in_the_body_of_a_roots_replacement_is_not_taken_for_the_root(tmp_path):
    text = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = arith.mulf %x, %x : tensor<4xf32>
      %1 = math.tanh %0 : tensor<4xf32>
      return %1 : tensor<4xf32>
    }"""
    cursor = recorded(tmp_path, text, "--convert-elementwise-to-linalg")
    assert cursor.trace.steps[0].note == "arith.mulf %0 is replaced by linalg.generic %2."
    cursor.seek(1)
    assert reprinted(cursor).count("linalg.generic") == 1


TRANSFER_WRITE = """\
func.func @f(%m: memref<?xf32>, %i: index, %v: vector<4xf32>) {
  vector.transfer_write %v, %m[%i] : vector<4xf32>, memref<?xf32>
  return
}
"""


def test_a_pattern_that_changes_its_root_before_a_conversion_replaces_it_has_not_failed(tmp_path):
    trace = recorded(tmp_path, TRANSFER_WRITE, "--convert-vector-to-llvm").trace
    assert patterns(trace)[:2] == ["MaterializeTransferMask", "TransferWriteToVectorStoreLowering"]
    counts = {row.rule: (row.rewrites, row.failures) for row in irstep.what_fired(trace)}
    assert counts["MaterializeTransferMask"] == (1, 0)


def test_a_try_on_an_op_of_neither_dump_is_unsure(tmp_path):
    trace = recorded(tmp_path, TRANSFER_WRITE, "--convert-vector-to-llvm").trace
    save(tmp_path / "t.irstep", [trace])
    rows = {
        row["rule"]: row
        for row in json.loads(irstep_command("fired", tmp_path / "t.irstep", "--json").stdout)["patterns"]
    }
    mask = rows["VectorCreateMaskOpConversion"]
    assert (mask["rewrites"] + mask["uncounted"], mask["failures"]) == (1, 0)
    assert rows["VectorLoadStoreConversion"]["uncounted"] == 0
    assert re.search(r"Not counted: \d+ unsure tr", irstep_command("fired", tmp_path / "t.irstep").stdout)
    assert not any(row.uncounted for row in irstep.what_fired(recorded(tmp_path, ONE, "--canonicalize").trace))


def test_bufferization_is_named_for_what_happens_to_most_ops(tmp_path):
    text = """\
func.func @f(%a: tensor<4xf32>, %z: f32) -> tensor<4xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %f = linalg.fill ins(%z : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %0 = linalg.add ins(%a, %f : tensor<4xf32>, tensor<4xf32>) outs(%f : tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
"""
    cursor = recorded(tmp_path, text, "--one-shot-bufferize=bufferize-function-boundaries")
    assert title_of(cursor, 1) == "Tensors become buffers"
    assert cursor.trace.step(1).note.startswith("Tensors become buffers: 1 op removed (tensor.empty); 1 op added")
    assert title_of(recorded(tmp_path, text, "--one-shot-bufferize"), 1) == "Tensors become buffers"


def test_sentences_say_what_became_of_ops_with_regions(tmp_path):
    text = """\
func.func @f(%a: tensor<4xf32>, %p: i1, %x: i32, %y: i32) -> (tensor<4xf32>, i32) {
  %e = tensor.empty() : tensor<4xf32>
  %0 = linalg.exp ins(%a : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %1 = linalg.abs ins(%0 : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %2 = scf.if %p -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
  return %1, %2 : tensor<4xf32>, i32
}
"""
    flags = "--canonicalize", "--linalg-generalize-named-ops", "--linalg-fuse-elementwise-ops"
    notes = {step.rule: re.sub(r"%\w+", "%v", step.note) for step in recorded(tmp_path, text, *flags).trace.steps}
    assert notes["ConvertTrivialIfToSelect"] == "The new arith.select %v replaces 1 result of scf.if, which stays."
    assert notes["LinalgGeneralizationPattern"] == "linalg.exp %v is replaced by linalg.generic %v."
    assert notes["FuseElementwiseOps"] == "linalg.generic %v and linalg.generic %v become one op."


def test_the_listings_name_the_function_of_a_nested_pass(tmp_path):
    pipeline = "--pass-pipeline=builtin.module(func.func(canonicalize))"
    save(str(tmp_path / "run.irstep"), [recorded(tmp_path, ONE + SUMS.replace("NAME", "g"), pipeline).trace])
    for command in ("run", "info"):
        assert re.findall(r"canonicalize (@\w)", irstep_command(command, tmp_path / "run.irstep").stdout) == [
            "@f",
            "@g",
        ]


def test_a_fold_in_place_names_the_attribute_that_it_changes(tmp_path):
    text = """\
func.func @f(%m: memref<8xf32>, %v: vector<4xf32>) {
  %c0 = arith.constant 0 : index
  vector.transfer_write %v, %m[%c0] : vector<4xf32>, memref<8xf32>
  return
}
"""
    (step,) = recorded(tmp_path, text, "--canonicalize").trace.steps
    assert step.note == "vector.transfer_write folds in place: it gains the attribute in_bounds."


def test_no_pattern_is_credited_with_the_outlining_that_its_pass_does_first(tmp_path):
    text = """\
func.func @f(%x: f32) -> f32 {
  %token, %value = async.execute -> !async.value<f32> {
    %0 = arith.mulf %x, %x : f32
    async.yield %0 : f32
  }
  %1 = async.await %value : !async.value<f32>
  return %1 : f32
}
"""
    trace = recorded(tmp_path, text, "--async-to-async-runtime").trace
    assert {step.origin for step in trace.steps} == {"observed"}
    assert "rebuilds ops by itself" in trace.passes[0].start.note


def test_a_read_that_is_passed_through_a_buffer_is_not_said_to_be_replaced(tmp_path):
    text = """\
func.func @f(%m: memref<8x8xf32>, %i: index, %pad: f32) -> vector<4x4xf32> {
  %0 = vector.transfer_read %m[%i, %i], %pad {in_bounds = [true, true]} : memref<8x8xf32>, vector<4x4xf32>
  return %0 : vector<4x4xf32>
}
"""
    cursor = recorded(tmp_path, text, "--convert-vector-to-scf")
    cursor.seek(1)
    assert cursor.step.rule == "PrepareTransferReadConversion"
    assert re.search(r"gains the attribute .* memref.store", summary_of(cursor.trace, cursor.module, 1))


def test_a_loops_constant_operands_are_not_told_as_all_its_operands(tmp_path):
    text = """\
func.func @f(%from: index, %m: memref<?xindex>) {
  %c4 = arith.constant 4 : index
  scf.for %i = %from to %from step %c4 {
    memref.store %i, %m[%i] : memref<?xindex>
  }
  return
}
"""
    cursor = recorded(tmp_path, text, "--canonicalize")
    cursor.seek(1)
    assert summary_of(cursor.trace, cursor.module, 1).endswith("Among the operands of scf.for was the constant 4.")
