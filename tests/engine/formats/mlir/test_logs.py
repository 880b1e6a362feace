import json
from dataclasses import replace

import pytest

import irstep
from corpus import CORPUS, corpus_files, corpus_text, needs_corpus
from damage import damaged
from irstep.errors import InputError
from irstep.formats.mlir import FORMAT
from irstep.ir.dumps import TextFile
from irstep.jobs import Job, plan
from irstep.runs import observe
from irstep.trace import PassEnd, PassStart
from mlir_tools import first, mlir_opt, needs_mlir_opt, structure, whole

LOGS = CORPUS / "mlir/logs"

PROGRAM = """module {
  memref.global "private" @unused : memref<f32>
  func.func private @dead() {
    return
  }
  func.func @a(%x: f32) -> f32 {
    %0 = arith.mulf %x, %x : f32
    %1 = arith.mulf %x, %x : f32
    %2 = arith.addf %0, %1 : f32
    return %2 : f32
  }
  func.func @b(%x: i32) -> i32 {
    %zero = arith.constant 0 : i32
    %0 = arith.addi %x, %zero : i32
    return %0 : i32
  }
}
"""
PIPELINE = "--pass-pipeline=builtin.module(symbol-dce,func.func(cse,canonicalize),sccp)"


def split(text):
    return FORMAT.split_log(TextFile("log", "log", lambda: text), text, None)


def listed(job):
    cursor = plan(job).finish()
    passes = [record for record in cursor.trace.passes if record.start.listed]
    return cursor, [(record.name, record.start.target[1:] or None, record.changed) for record in passes]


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


@needs_mlir_opt
def test_functions_of_one_name_in_inner_modules():
    program = f"module {{\n{PROGRAM}{PROGRAM.replace('mulf', 'divf')}}}\n"
    pipeline = "--pass-pipeline=builtin.module(sccp,builtin.module(func.func(cse,canonicalize),symbol-dce))"
    run = mlir_opt(program, pipeline, "--mlir-disable-threading", "--mlir-print-ir-after-all")
    cursor, found = listed(Job(path="log", text=run.stderr))
    assert [each[:2] for each in found if each[2]] == [("cse", "a"), ("canonicalize", "b"), ("symbol-dce", None)] * 2
    assert structure(cursor.module) == structure(whole(run.stdout))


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


CALLERS = """
#map = affine_map<(d0) -> (d0 + 1)>
func.func private @outside(i32) -> i32
// a comment
func.func @a(%x: i32, %i: index) -> (i32, index) {
  %zero = arith.constant 0 : i32
  %0 = arith.addi %x, %zero : i32
  %1 = func.call @outside(%0) : (i32) -> i32
  %2 = affine.apply #map(%i)
  %3 = affine.apply #map(%2)
  %4:2 = func.call @a(%1, %3) : (i32, index) -> (i32, index)
  return %4#0, %4#1 : i32, index
}

func.func @b(%x: i32, %c: i1) -> i32 {
  %0 = arith.muli %x, %x : i32
  %1 = arith.muli %x, %x : i32
  %f = func.constant @outside : (i32) -> i32
  %2 = scf.if %c -> i32 {
    %3 = func.call_indirect %f(%0) : (i32) -> i32
    scf.yield %3 : i32
  } else {
    %3 = func.call @b(%1, %c) : (i32, i1) -> i32
    scf.yield %3 : i32
  }
  return %2 : i32
}
"""


def states(series):
    module = FORMAT.read(series.first.read())
    return [
        (event.changed, event.ops, module.text(), structure(module))
        for event in observe(series, module)
        if isinstance(event, PassEnd)
    ]


@needs_mlir_opt
@pytest.mark.parametrize("program", [CALLERS, f"module {{\nmodule @one {{{PROGRAM[8:]}module @two {{{PROGRAM[8:]}}}"])
@pytest.mark.parametrize("sides", [["after"], ["before"], ["before", "after"]])
@pytest.mark.parametrize("form", [[], ["--mlir-print-op-generic", "--mlir-print-debuginfo"]])
def test_a_pass_on_a_function_reads_only_that_and_gives_what_the_whole_module_would(program, sides, form, monkeypatch):
    passes = "func.func(cse,canonicalize,convert-scf-to-cf,lower-affine)"
    pipeline = f"--pass-pipeline=builtin.module({passes if program is CALLERS else f'builtin.module({passes})'})"
    run = mlir_opt(program, pipeline, "--mlir-disable-threading", *form, *[f"--mlir-print-ir-{s}-all" for s in sides])
    log, text = run.stderr + run.stdout, mlir_opt(program, *form).stdout if form else program
    (series,) = FORMAT.split_log(TextFile("log", "log", lambda: log), log, TextFile("in", "in", lambda: text))
    expected = states(replace(series, passes=[replace(each, excerpt=None) for each in series.passes]))
    read, texts = FORMAT.read, []
    monkeypatch.setattr(FORMAT, "read", lambda text, *place: texts.append(text) or read(text, *place))
    assert states(series) == expected
    assert sum(changed is True for changed, *_ in expected) >= 4
    assert sum(text.count("func.func") > 1 for text in texts) <= 1 + (sides == ["before"])


BEFORE, AFTER, CHANGE, SCOPE = (
    f"--mlir-print-ir-{mode}" for mode in ("before-all", "after-all", "after-change", "module-scope")
)


def logged(program, passes, *options):
    """The series of a real run, and the compiler's output."""
    run = mlir_opt(program, f"--pass-pipeline=builtin.module({passes})", "--mlir-disable-threading", *options)
    log, text = run.stderr + run.stdout, mlir_opt(program, *[each for each in options if "-ir-" not in each]).stdout
    (series,) = FORMAT.split_log(TextFile("log", "log", lambda: log), log, TextFile("in", "in", lambda: text))
    return series, whole(run.stdout)


def timeline(series):
    module = FORMAT.read(series.first.read())
    events = [event for event in observe(series, module) if isinstance(event, PassStart | PassEnd)]
    return module, list(zip(events[::2], events[1::2], strict=True))


def kernels(count):
    """Each in its own module, and all of one name. Every other one has a duplicate."""
    modules = "".join(
        f"""gpu.module @k{number} {{ gpu.func @kernel(%m: memref<f32>, %x: f32) kernel {{
          %a = arith.mulf %x, %x : f32
          %b = arith.{"subf" if number % 2 else "mulf"} %x, %x : f32
          %c = arith.addf %a, %b : f32
          memref.store %c, %m[] : memref<f32>
          gpu.return
        }} }}\n"""
        for number in range(count)
    )
    sizes = "blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%m : memref<f32>, %x : f32)"
    launches = "".join(f"gpu.launch_func @k{number}::@kernel {sizes}\n" for number in range(count))
    host = f"func.func @main(%m: memref<f32>, %x: f32, %n: index) {{\n{launches}return\n}}"
    return f"module attributes {{gpu.container_module}} {{\n{modules}{host}\n}}"


@needs_mlir_opt
@pytest.mark.parametrize(
    "options",
    [
        [AFTER],
        [BEFORE, AFTER],
        [AFTER, CHANGE],
        [BEFORE, AFTER, CHANGE],
        [AFTER, "--mlir-print-op-generic", "--mlir-print-debuginfo"],
    ],
)
@pytest.mark.parametrize("early", ["gpu.func(cse)", "cse"])
def test_passes_on_inner_modules_read_only_those_and_find_the_right_kernel(options, early, monkeypatch):
    passes = f"gpu.module({early},convert-gpu-to-nvvm,llvm.func(canonicalize))"
    series, output = logged(kernels(4), passes, *options)
    truth, _ = logged(kernels(4), passes, BEFORE, AFTER, SCOPE)
    expected = [(start.name, start.target, end.ops) for start, end in timeline(truth)[1] if end.changed]
    read, texts = FORMAT.read, []
    monkeypatch.setattr(FORMAT, "read", lambda text, *place: texts.append(text) or read(text, *place))
    module, found = timeline(series)
    assert [(start.name, start.target, end.ops) for start, end in found if end.changed] == expected
    assert sum("@k0" in text and "@k1" in text for text in texts) == 1
    assert structure(module) == structure(output)
    assert first(module, "gpu.launch_func").links[0].owner is first(module, "llvm.func")


@needs_mlir_opt
@pytest.mark.parametrize("passes", ["gpu.module(cse)", "gpu.module(gpu.func(cse))"])
@pytest.mark.parametrize("options", [[AFTER], [BEFORE], [AFTER, SCOPE]])
def test_cse_is_confirmed_in_the_inner_module_that_it_ran_on(passes, options):
    _, found = timeline(logged(kernels(4), passes, *options)[0])
    assert [end.changed for _, end in found] == [True, False, True, False]
    assert [start.origin for start, _ in found[::2]] == ["confirmed"] * 2
    assert not any("does not give" in start.note for start, _ in found)


INLINED = """
func.func private @square(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %0 = call @square(%zero) : (i32) -> i32
  %1 = arith.addi %0, %x : i32
  return %1 : i32
}
"""


@needs_mlir_opt
@pytest.mark.parametrize(
    ("options", "inside"),
    [
        ([BEFORE, AFTER], ["inline", "canonicalize"]),
        ([BEFORE, AFTER, CHANGE], ["inline", "canonicalize"]),
        ([AFTER], ["inline and canonicalize"]),
        ([AFTER, CHANGE], ["inline and canonicalize"]),
        ([BEFORE], ["canonicalize and inline", "canonicalize"]),
    ],
)
def test_the_inliners_work_has_its_name(options, inside):
    _, found = timeline(logged(INLINED, "func.func(canonicalize),inline,symbol-dce", *options)[0])
    changes = [(start.groups, start.name, start.target) for start, end in found if end.changed]
    assert changes == [*[(("inline",), name, "@main") for name in inside], ((), "inline", "")]
    if CHANGE not in options:
        assert [start.name for start, _ in found if start.listed] == [*["canonicalize"] * 2, "inline", "symbol-dce"]


def log_of(*dumps):
    """Each dump is a side, a pass and a text. Only the whole module, `@whole`, gets the extra blank line."""
    ends = {True: "\n\n\n", False: "\n\n"}
    return "".join(
        f"// -----// IR Dump {side} Pass: {name} //----- //\n{text}{ends['@whole' in text]}"
        for side, name, text in dumps
    )


def holding(header, *ops):
    return "\n".join([f"{header} {{", *[f"  {line}" for op in ops for line in op.split("\n")], "}"])


def outcomes(*dumps):
    (series,) = split(log_of(*dumps))
    module, found = timeline(series)
    return module, [(*start.groups, start.name, end.changed) for start, end in found]


def test_an_op_without_a_name_is_known_by_the_symbols_in_it():
    a, b, new_b = (holding("util.initializer", f"util.touch {what}") for what in ("@a", "@b", "@b {fast}"))
    module, found = outcomes(("After", "first", holding("module @whole", a, b)), ("After", "speed", new_b))
    assert found[1:] == [("speed", True)]
    assert module.text().strip() == holding("module @whole", a, new_b)


def test_an_inner_module_may_hold_modules_itself():
    inner = holding("module attributes {jit}", holding("module", "demo.op"))
    dumps = ("After", "first", holding("module @whole", inner)), ("After", "second", inner.replace("op", "other"))
    _, found = outcomes(*dumps, ("After", "third", holding("module @whole", inner.replace("op", "other"))))
    assert found[1:] == [("second", True), ("third", False)]


def test_a_pass_on_an_inner_op_holds_the_passes_that_it_runs():
    old, new = (holding("func.func @f()", op, "return") for op in ("demo.old", "demo.new"))
    before, after = (holding("hal.executable private @e", function) for function in (old, new))
    _, found = outcomes(
        ("After", "first", holding("module @whole", before)),
        ("Before", "translate", before),
        ("Before", "lower", old),
        ("After", "lower", new),
        ("After", "translate", after),
    )
    assert found[1:] == [("translate", "lower", True), ("translate", True)]


def test_an_attribute_is_the_same_with_an_alias_and_without_its_mnemonic():
    aliased, stripped = (holding("func.func @f()", f"hal.bind layout({it})", "return") for it in ("#l", "<slots = 2>"))
    module = f"#l = #hal.pipeline.layout<slots = 2>\n{holding('module @whole', aliased)}"
    _, found = outcomes(("After", "a", module), ("After", "b", stripped), ("After", "c", stripped.replace("2", "3")))
    assert found[1:] == [("b", False), ("c", True)]


def test_irees_phases_are_a_run():
    names = ["m.10.executable-targets.mlir", "m.1.input.mlir", "m.2.abi.mlir"]
    (series,) = FORMAT.sort_dumps([TextFile(name, name, lambda: PROGRAM) for name in names], None)
    assert (series.first.name, [each.name for each in series.passes]) == (names[1], ["abi", "executable-targets"])


@needs_mlir_opt
def test_each_snapshot_inside_the_inliner_has_its_own_name():
    series, _ = logged(
        INLINED + INLINED.replace("@square", "@again").replace("@main", "@other"), "inline", BEFORE, AFTER
    )
    names = [each.after.name for each in series.passes]
    assert len(set(names)) == len(names) == 9


@needs_mlir_opt
@pytest.mark.parametrize("program", [kernels(2), kernels(1).replace("@k0", "@kernel")])
@pytest.mark.parametrize(("options", "changed"), [([BEFORE, AFTER], [True, True, False, True]), ([AFTER], [None] * 4)])
def test_a_log_without_its_input_starts_from_the_earliest_dump_of_each_kernel(program, options, changed):
    pipeline = "--pass-pipeline=builtin.module(gpu.module(gpu.func(cse),convert-gpu-to-nvvm))"
    (series,) = split(mlir_opt(program, pipeline, "--mlir-disable-threading", *options).stderr)
    count = program.count("gpu.module")
    assert [series.first.read().count(operator) for operator in ("gpu.module", "gpu.func")] == [count, count]
    assert [end.changed for _, end in timeline(series)[1]] == changed[: 2 * count]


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
    assert failed.diagnostic.startswith(message.partition("\n")[0])
    assert series.first.read().strip() == (PROGRAM.strip() if before else "")


def test_a_comment_names_no_failure():
    assert split(PROGRAM + "".join(f"// CHECK: {line}\n" for line in (REPORT + STACK).splitlines())) == []


def function_of(*ops):
    return holding("func.func @f()", *[f"demo.{op}" for op in ops], "return")


def two_modules(*functions):
    return holding("module @whole", *[holding(f"module @m{n}", each) for n, each in enumerate(functions)])


def test_a_dump_that_a_thread_wrote_early_goes_to_the_function_that_it_shows():
    a, b, new_a, new_b = (function_of(*ops) for ops in ("abcx", "klmx", "abc", "klm"))
    module, _ = outcomes(("After", "first", two_modules(a, b)), ("After", "drop", new_b), ("After", "drop", new_a))
    assert module.text().strip() == two_modules(new_a, new_b)


def test_functions_of_one_name_are_kept_apart_without_their_modules():
    dumps = [
        (side, "drop", function_of(*ops))
        for side, ops in zip(["Before", "After"] * 2, ["ax", "a", "bx", "b"], strict=True)
    ]
    module, found = outcomes(*dumps)
    assert found == [("drop", True)] * 2
    assert [op.name for op in module.ops() if "demo" in op.name] == ["demo.a", "demo.b"]


def test_a_dump_in_another_form_is_no_change():
    texts = (mlir_opt(kernels(1), *form).stdout.strip() for form in ([], ["--mlir-print-op-generic"]))
    (series,) = split(log_of(*zip(["Before", "After"], ["p", "p"], [text + "\n" for text in texts], strict=True)))
    ((start, end),) = timeline(series)[1]
    assert (end.changed, end.approximate) == (False, True)
    assert "different forms" in start.note


def test_a_pass_says_so_where_its_function_is_a_guess():
    a, b = function_of(*"abx"), function_of(*"aby")
    log = log_of(("After", "first", two_modules(a, b)), ("After", "drop", function_of(*"ab")), ("After", "same", b))
    assert ["several" in end.caveat for _, end in timeline(split(log)[0])[1]] == [False, True, False]


def test_a_pass_says_so_where_one_function_may_be_two():
    (series,) = split(log_of(("After", "drop", function_of("a")), ("After", "drop", function_of("b"))))
    assert ["several" in end.caveat for _, end in timeline(series)[1]] == [False, True]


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
