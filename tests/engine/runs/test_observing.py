import gc
import weakref

import samples
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.registry import identify, read
from irstep.runs import observe
from irstep.trace import PassEnd
from irstep_viewer.collector import long_lived
from series import function, observed, series_of, text_file

TWICE = function("%0 = arith.addi %a, %b", "%1 = arith.addi %a, %b", "%2 = arith.muli %0, %1", "return %2")
ONCE = function("%0 = arith.addi %a, %b", "%1 = arith.muli %0, %0", "return %1")
SQUARE = function("%0 = arith.muli %a, %a", "return %0")


def steps_of(cursor):
    return [(step.kind, step.rule, step.note) for step in cursor.trace.steps]


def test_separate_changes_are_separate_steps_that_say_what_became_what():
    before = function(
        "%0 = arith.addi %a, %b",
        "%1 = arith.addi %a, %b",
        "%2 = arith.muli %0, %1",
        "%3 = arith.xori %2, %b",
        "%4 = arith.subi %3, %a",
        "%5 = arith.andi %4, %4",
        "return %5",
    )
    after = function(
        "%0 = arith.addi %a, %b",
        "%1 = arith.muli %0, %0",
        "%2 = arith.xori %1, %b",
        "%3 = arith.ori %2, %a",
        "%4 = arith.andi %3, %3",
        "return %4",
    )
    cursor = observed(before, ("canonicalize", after))
    assert steps_of(cursor) == [
        ("observed", "merge_duplicates", "arith.addi %1 is merged into the equal arith.addi %0."),
        ("observed", "replace", "arith.subi %4 is replaced by arith.ori %3."),
    ]
    ((old, new),) = cursor.trace.step(2).replaced
    assert [cursor.module.value(id).op.name for id in (old, new)] == ["arith.subi", "arith.ori"]
    assert cursor.module.text() == after


def test_a_pass_that_rewrites_everything_is_one_step():
    def chain(operator):
        return function("%0 = x.start", *(f"%{n + 1} = {operator} %{n}, %a" for n in range(40)), "return %40")

    (step,) = observed(chain("arith.addi"), ("lower", chain("llvm.add"))).trace.steps
    assert (step.rule, step.note) == (
        "rewrite_all",
        "40 ops removed (arith.addi × 40); 40 ops added (llvm.add × 40); 1 op changed (func.return).",
    )
    assert len(step.replaced) == 40


def test_a_new_op_means_the_same_before_the_aliases_are_renumbered():
    def program(aliases, *lines):
        return aliases + function(*lines, "return %a")

    first, second = "affine_map<(d0) -> (d0 + 1)>", "affine_map<(d0) -> (d0 * 2)>"
    before = program(f"#map = {first}\n", '"x.old"() {map = #map} : () -> ()')
    after = program(
        f'#map = {second}\n#map1 = {first}\n#loc1 = loc("a.py":7:1)\n#loc2 = loc("name"(#loc1))\n',
        '"x.new"() {map = #map} : () -> () loc(#loc2)',
        '"x.old"() {map = #map1} : () -> ()',
    )
    cursor = observed(before, ("add", after))
    cursor.seek(1)
    (made,) = map(cursor.module.op, cursor.step.change.created)
    assert made.attributes == {"map": second}
    assert made.text.rstrip().endswith('loc("name"("a.py":7:1))')


def test_a_pass_that_irstep_has_is_replayed_and_confirmed():
    trace = observed(TWICE, ("cse", ONCE)).trace
    assert trace.passes[0].start.origin == "confirmed"
    assert [step.kind for step in trace.steps] == ["rewrite"]
    assert trace.rule_of(1).summary


def test_a_replay_that_gives_another_result_leaves_no_mark():
    cursor = observed(TWICE, ("cse", SQUARE), ("later", TWICE))
    start = cursor.trace.passes[0].start
    assert start.origin == "observed"
    assert "irstep's cse does not give this dump" in start.note
    assert {step.kind for step in cursor.trace.steps} == {"observed"}
    assert cursor.module.text() == TWICE


def test_a_dump_that_repeats_refutes_a_replay_that_rewrites():
    cursor = observed(TWICE, ("cse", TWICE))
    assert (cursor.trace.passes[0].start.origin, cursor.trace.passes[0].changed) == ("observed", False)
    assert cursor.module.text() == TWICE


def test_a_nested_pass_is_replayed_on_its_function_alone():
    other = TWICE.replace("@f", "@g")
    trace = observed(TWICE + other, DumpedPass("cse", text_file(ONCE + other), target="@f")).trace
    assert (trace.passes[0].start.origin, len(trace.steps)) == ("confirmed", 1)


def test_fuse_and_passes_without_their_input_are_never_confirmed():
    trace = observed(ONCE, ("fuse", ONCE), DumpedPass("cse", text_file(ONCE), before_known=False)).trace
    assert [(record.start.origin, record.changed) for record in trace.passes] == [
        ("observed", False),
        ("observed", None),
    ]


def test_an_unreadable_dump_in_the_middle_loses_only_itself():
    whole = samples.MINDSPORE
    after = whole.replace("PrimFunc_Add", "PrimFunc_Mul")
    cursor = observed(whole, ("broken", whole[: whole.index("  Return")]), ("next", after), ("last", after))
    trace = cursor.trace
    assert [(record.changed, len(record.steps)) for record in trace.passes] == [(None, 0), (None, 1), (False, 0)]
    (finding,) = trace.findings
    assert finding.kind == "unreadable"
    assert finding.message.startswith(f"after_broken:{finding.line}: the file is cut off")
    assert cursor.module.text() == after


def test_open_references_make_a_comparison_approximate():
    whole = samples.MINDSPORE
    trace = observed(whole, ("same", whole), ("open", whole.replace("x, %para1_x", "x, %para9_gone"))).trace
    assert [record.end.approximate for record in trace.passes] == [False, True]


def test_dumps_are_read_only_when_reached_and_a_long_run_keeps_only_the_last(monkeypatch):
    monkeypatch.setattr("irstep.runs.from_dumps._SHORT_RUN", 0)
    module = read(identify(TWICE))
    parsed, real = [], type(module.format).read

    def remember(format, *arguments):
        parsed.append(weakref.ref(scratch := real(format, *arguments)))
        return scratch

    monkeypatch.setattr(type(module.format), "read", remember)
    passes = series_of(TWICE, ("a", ONCE), ("b", ONCE), ("c", SQUARE), ("d", SQUARE)).passes
    never = DumpedPass("e", TextFile("e", "e", lambda: 1 / 0))
    gc.collect()
    with long_lived():
        events = observe(Series("run", "mlir", text_file(TWICE), [*passes, never]), module)

        ends = [next(event for event in events if isinstance(event, PassEnd)) for _ in range(4)]
        assert [end.changed for end in ends] == [True, False, True, False]
        assert [scratch() is None for scratch in parsed] == [True, False]


def test_the_dump_decides_whether_rounded_constants_were_equal():
    full = '"pd_op.full" () {dtype:float32,shape:[1],value:0.333333} : () -> tensor<1xf32>'
    add = '"pd_op.add" (%0, {}) {{}} : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>'
    twice = f"{{\n    (%0) = {full}\n    (%1) = {full}\n    (%2) = {add.format('%1')}\n}}\n"
    once = f"{{\n    (%0) = {full}\n    (%1) = {add.format('%0')}\n}}\n"
    merged, kept = (observed(twice, ("cse", after)).trace for after in (once, twice))
    assert (merged.passes[0].start.origin, [step.rule for step in merged.steps]) == ("confirmed", ["merge_duplicate"])
    assert not kept.steps


def test_loops_that_come_around_a_body_or_leave_it_are_named_by_their_counters():
    def nest(*counters):
        loops = [f"affine.for %{counter} = 0 to {4 + 4 * (counter == 'i')} {{" for counter in counters]
        return function(*loops, "memref.store %a, %m[] : memref<i32>", *"}" * len(loops), "return %a")

    assert steps_of(observed(nest("i"), ("tile", nest("t", "u", "i"))))[0][1:] == (
        "wrap",
        "affine.for over %i is put inside 2 new affine.for ops.",
    )
    assert steps_of(observed(nest("t", "i"), ("promote", nest("i")))) == [
        ("observed", "replace", "affine.for over %t is replaced by its body, affine.for over %i.")
    ]
