"""The dump of a pass on a function or an inner module goes to the right place in the whole module."""

from dataclasses import replace

import pytest

from irstep.formats.mlir import FORMAT
from irstep.jobs import Job
from irstep.runs import observe
from irstep.trace import PassEnd
from mlir_logs import (
    AFTER,
    BEFORE,
    CHANGE,
    PROGRAM,
    SCOPE,
    function_of,
    holding,
    kernels,
    listed,
    log_of,
    outcomes,
    split,
    timeline,
)
from mlir_tools import first, mlir_opt, needs_mlir_opt, structure, whole
from series import text_file


@needs_mlir_opt
def test_functions_of_one_name_in_inner_modules():
    program = f"module {{\n{PROGRAM}{PROGRAM.replace('mulf', 'divf')}}}\n"
    pipeline = "--pass-pipeline=builtin.module(sccp,builtin.module(func.func(cse,canonicalize),symbol-dce))"
    run = mlir_opt(program, pipeline, "--mlir-disable-threading", "--mlir-print-ir-after-all")
    cursor, found = listed(Job(path="log", text=run.stderr))
    assert [each[:2] for each in found if each[2]] == [("cse", "a"), ("canonicalize", "b"), ("symbol-dce", None)] * 2
    assert structure(cursor.module) == structure(whole(run.stdout))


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
    (series,) = FORMAT.split_log(text_file(log, "log"), log, text_file(text, "in"))
    expected = states(replace(series, passes=[replace(each, excerpt=None) for each in series.passes]))
    read, texts = FORMAT.read, []
    monkeypatch.setattr(FORMAT, "read", lambda text, *place: texts.append(text) or read(text, *place))
    assert states(series) == expected
    assert sum(changed is True for changed, *_ in expected) >= 4
    assert sum(text.count("func.func") > 1 for text in texts) <= 1 + (sides == ["before"])


def logged(program, passes, *options):
    """The series of a real run, and the compiler's output."""
    run = mlir_opt(program, f"--pass-pipeline=builtin.module({passes})", "--mlir-disable-threading", *options)
    log, text = run.stderr + run.stdout, mlir_opt(program, *[each for each in options if "-ir-" not in each]).stdout
    (series,) = FORMAT.split_log(text_file(log, "log"), log, text_file(text, "in"))
    return series, whole(run.stdout)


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


def two_modules(*functions):
    return holding("module @whole", *[holding(f"module @m{n}", each) for n, each in enumerate(functions)])


def test_a_dump_that_a_thread_wrote_early_goes_to_the_function_that_it_shows():
    a, b, new_a, new_b = (function_of(*ops) for ops in ("abcx", "klmx", "abc", "klm"))
    module, _ = outcomes(("After", "first", two_modules(a, b)), ("After", "drop", new_b), ("After", "drop", new_a))
    assert module.text().strip() == two_modules(new_a, new_b)


def test_a_dump_goes_to_the_closer_of_two_nested_modules_whatever_its_turn():
    inner = holding("module", function_of("a"))
    before, after = (holding(f"module attributes {{demo.{mark}}}", inner, "demo.b", "demo.c") for mark in "xy")
    whole = holding("module @whole", before)
    dumps = ("first", whole), ("same", before), ("same", after), ("last", holding("module @whole", after))
    module, found = outcomes(*[("After", *dump) for dump in dumps])
    assert found[1:] == [("same", False), ("same", True), ("last", False)]
    assert module.text().strip() == holding("module @whole", after)


def test_functions_of_one_name_are_kept_apart_without_their_modules():
    dumps = [
        (side, "drop", function_of(*ops))
        for side, ops in zip(["Before", "After"] * 2, ["ax", "a", "bx", "b"], strict=True)
    ]
    module, found = outcomes(*dumps)
    assert found == [("drop", True)] * 2
    assert [op.name for op in module.ops() if "demo" in op.name] == ["demo.a", "demo.b"]


def test_a_pass_says_so_where_its_function_is_a_guess():
    a, b = function_of(*"abx"), function_of(*"aby")
    log = log_of(("After", "first", two_modules(a, b)), ("After", "drop", function_of(*"ab")), ("After", "same", b))
    assert ["several" in end.caveat for _, end in timeline(split(log)[0])[1]] == [False, True, False]


def test_a_pass_says_so_where_one_function_may_be_two():
    (series,) = split(log_of(("After", "drop", function_of("a")), ("After", "drop", function_of("b"))))
    assert ["several" in end.caveat for _, end in timeline(series)[1]] == [False, True]
