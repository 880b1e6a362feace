"""XLA's log beside its dumps gives a step for each rewrite, and the dumps stay the judge."""

import random
import re
import shutil
import subprocess
import tarfile

import pytest

import irstep
from compilers import python_with
from corpus import fixture_root
from examples import EXAMPLES, irstep_command, irstep_json
from irstep.record import record
from irstep.trace.history import node_history
from irstep_viewer.picture.text.step_text import IrTextModel
from irstep_viewer.window.state.step_runs import fold_steps, title_of

EXAMPLE = EXAMPLES / "xla_run.tar.xz"


@pytest.fixture
def dumps(tmp_path):
    """A copy of a recording in which a producer is shared, a broadcast sinks and a layout needs a copy."""
    return shutil.copytree(fixture_root() / "hlo" / "reports" / "shared_producer", tmp_path / "dumps")


def steps_of(path, name):
    return [step for step in irstep_json("run", path)["steps"] if step["pass"] == name]


def edit_log(dumps, edit):
    log = dumps / "xla.log"
    log.write_text("\n".join(edit(log.read_text().split("\n"))))


def ends_on_every_dump(dumps):
    cursor = irstep.load(dumps)
    for one in cursor.trace.passes:
        cursor.seek_offset(one.end_offset)
        assert cursor.module.text() == (dumps / one.start.snapshot).read_text(), one.name
        assert not cursor.module.groups
    return cursor


def test_the_example_tells_each_replacement_as_an_expression():
    assert [(step["kind"], step["rule"], step["summary"]) for step in steps_of(EXAMPLE, "algsimp")] == [
        ("rewrite", "divide → multiply", "%div.3 = divide(%x.1, 4) becomes multiply(%x.1, 0.25)."),
        (
            "rewrite",
            "multiply → exponential",
            "%mul.2 = multiply(exponential(%multiply), exponential(%bias.1)) "
            "becomes exponential(add(%multiply, %bias.1)).",
        ),
        (
            "rewrite",
            "log(exponential) → existing value",
            "%log.1 = log(exponential(%dot_general.1)) is replaced by %dot_general.1, which exists already.",
        ),
    ]


def test_the_example_names_no_folder():
    with tarfile.open(EXAMPLE) as archive:
        texts = [archive.extractfile(member).read().decode() for member in archive if member.isfile()]
    assert not [text for text in texts if re.search(r'[ "]/\w+/', text)]


def test_every_reported_rewrite_is_a_step_and_each_pass_ends_on_its_dump(dumps):
    trace = ends_on_every_dump(dumps).trace
    recorded = [step for step in trace.steps if step.origin == "recorded"]
    assert len(recorded) == sum(one.end.reported for one in trace.passes) == 34
    assert irstep_json("check", dumps)["ok"]


def test_the_rewrites_of_a_loop_are_steps_on_the_ops_that_xla_made_without_a_report():
    loop = fixture_root() / "hlo" / "reports" / "loop"
    cursor = ends_on_every_dump(loop)
    for one in cursor.trace.passes:
        assert sum(cursor.trace.step(number).origin == "recorded" for number in one.steps) == one.end.reported
    for name, count in [("while-loop-invariant-code-motion", 21), ("adding_copies_to_resolve_interference", 15)]:
        (one,) = (one for one in cursor.trace.passes if one.name == name and one.steps)
        assert one.end.reported == count
        for number in one.steps[:-1]:
            cursor.seek(number)
            status = irstep.ir_status(cursor)
            assert status.is_reconstructed and not status.problem
    steps = steps_of(loop, "while-loop-invariant-code-motion")
    assert [step["matched"]["root"] for step in steps if step["rule"] == "hoist"] == ["%exp.3", "%add.5"]
    assert {step["kind"] for step in steps if step["rule"] == "prepare"} == {"observed"}


def test_two_elements_of_a_loops_state_with_one_value_keep_their_own_copies():
    cursor = irstep.load(fixture_root() / "hlo" / "reports" / "loop")
    cursor.seek(next(one for one in cursor.trace.passes if one.name.startswith("adding_copies")).steps[0])
    copies = [op for op in cursor.module.format.entry(cursor.module).walk() if op.name == "copy"]
    assert {op.label: op.operands[0].op.attributes["index"] for op in copies} == {
        "%copy": "0",
        "%copy.1": "1",
        "%copy.2": "2",
    }


def test_an_op_that_neither_dump_has_comes_and_goes(dumps):
    steps = steps_of(dumps, "algsimp")
    (made,) = steps[1]["created"]
    assert (steps[1]["rule"], steps[2]["rule"]) == ("broadcast → reshape", "reshape(reshape) → reshape")
    assert made in steps[2]["erased"]


def test_the_ir_after_a_replacement_is_one_that_xla_had_but_not_that_inside_a_fusion(dumps):
    cursor = irstep.load(dumps)
    had = {}
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek(number)
        status = irstep.ir_status(cursor)
        assert not status.problem
        had.setdefault((cursor.current_pass.name, cursor.step.rule == "fuse"), set()).add(not status.is_reconstructed)
    assert had["algsimp", False] == had["fusion", False] == {True}
    assert had["fusion", True] == {False}


def test_after_a_missing_report_no_step_of_the_pass_is_exact(dumps):
    edit_log(dumps, lambda lines: [line for line in lines if "new broadcast: %broadcast.1 " not in line])
    trace = ends_on_every_dump(dumps).trace
    steps = [trace.step(number) for one in trace.passes if one.name == "algsimp" for number in one.steps]
    assert {step.origin for step in steps} == {"recorded", "observed"}
    assert not any(step.is_exact for step in steps)


def test_each_fusion_is_a_step_in_xlas_order(dumps):
    logged = re.findall(r"\] Fusing %(\S+) = ", (dumps / "xla.log").read_text())
    fused = [step["matched"] for step in steps_of(dumps, "fusion") if step["rule"] == "fuse"]
    assert [roles.get("original", roles["producer"]) for roles in fused] == [f"%{name}" for name in logged]
    assert any("original" in roles for roles in fused)


def test_xlas_reasons_for_not_fusing_are_refusals():
    cursor = irstep.load(EXAMPLE)
    fusion = next(one for one in cursor.trace.passes if one.name == "fusion")
    told = set()
    for refusal in fusion.end.refusals:
        cursor.seek(refusal.step)
        told.add((*(cursor.module.op(id).label for id in refusal.nodes[:2]), refusal.reason))
    assert ("%multiply_add_fusion", "%tanh.1", "expensive producer would be duplicated") in told
    answer = irstep_json("why", EXAMPLE, "--at", "tanh.1", "--with", "mul.3", status=1)["compiler"]
    assert [entry["reason"] for entry in answer] == ["expensive producer would be duplicated"]


def test_dumps_alone_give_a_step_for_each_fusion_and_copy(dumps):
    (dumps / "xla.log").unlink()
    ends_on_every_dump(dumps)
    assert [(step["rule"], step["kind"]) for step in steps_of(dumps, "fusion")] == [("fuse", "observed")] * 3
    (copy,) = steps_of(dumps, "layout-assignment")
    assert copy["summary"] == "%copy copies %transpose.1 from layout {0,1} to {1,0}, for %reshape.1."


@pytest.mark.parametrize(
    "edit",
    [
        lambda line: "" if "dump.cc" in line else line,
        lambda line: re.sub(r"^I\d{4} ([\d:.]+) +\d+ ", r"2024-05-01 \1: I external/xla/xla/service/", line),
        lambda line: f"{line}  \r",
        lambda line: re.sub(r"^I", "[rank0]: I", line),
    ],
    ids=["without the dumps' names", "TensorFlow's prefix", "trailing spaces and CRLF", "a launcher's prefix"],
)
def test_a_users_log_gives_the_same_steps(dumps, edit):
    expected = irstep_json("run", dumps)["steps"]
    edit_log(dumps, lambda lines: map(edit, lines))
    (dumps / "xla.log").rename(dumps.parent / "stderr.txt")
    assert irstep_json("run", dumps.parent)["steps"] == expected


def test_a_log_that_is_not_understood_gives_observed_steps_and_a_sentence(dumps):
    edit_log(dumps, lambda lines: [line.replace("Running HLO pass pipeline", "Starting") for line in lines])
    algsimp = next(one for one in ends_on_every_dump(dumps).trace.passes if one.name == "algsimp")
    assert algsimp.start.origin == "observed"
    assert "no passes of this module that irstep can read" in algsimp.start.note


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_log_still_ends_on_the_dumps(dumps, seed):
    def damage(lines):
        chance = random.Random(seed)
        reports = [index for index, line in enumerate(lines) if re.search("transformed|Removing|Fusing", line)]
        for index in chance.sample(reports, 12):
            lines[index] = chance.choice(["", lines[index][:90], lines[chance.choice(reports)]])
        return lines

    edit_log(dumps, damage)
    ends_on_every_dump(dumps)


PROGRAM = """
import os, sys, jax, numpy
print("mine", os.environ.get("TF_CPP_VMODULE"), file=sys.stderr)
print(jax.jit(lambda x: jax.lax.fori_loop(0, 2, lambda _, y: jax.numpy.tanh(y / 4), x))(numpy.zeros(2, "f")))
"""


@pytest.mark.parametrize("passes_only", [False, True])
def test_onetakes_xlas_log_and_keeps_it_out_of_the_terminal(capfd, passes_only):
    with record([python_with("jax"), "-c", PROGRAM], passes_only=passes_only) as (status, path):
        assert (status, tuple(capfd.readouterr())) == (0, ("[0. 0.]\n", "mine None\n"))
        assert ("divide → multiply" in irstep_command("run", path).stdout) != passes_only


def test_the_log_lines_that_the_user_asked_for_still_arrive(capfd, monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    monkeypatch.setenv("TF_CPP_VMODULE", "hlo_pass_pipeline=1")
    with record([python_with("jax"), "-c", PROGRAM]) as (_, path):
        shown = capfd.readouterr().err
        assert "divide → multiply" in irstep_command("run", path).stdout
    assert "HLO pass algsimp" in shown
    assert "hlo_computation.cc" not in shown


def test_xla_parses_the_ir_after_every_step(dumps, tmp_path):
    cursor = irstep.load(dumps)
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek(number)
        (tmp_path / f"{number}.hlo").write_text(cursor.module.text())
    parse = "import sys; from jaxlib.xla_client import hlo\n"
    parse += "for path in sys.argv[1:]: hlo.hlo_module_from_text(open(path).read())"
    subprocess.run([python_with("jax"), "-c", parse, *tmp_path.glob("*.hlo")], check=True)


def test_the_list_of_steps_keeps_fused_constants_in_their_place():
    cursor = irstep.load(EXAMPLE)
    fusion = next(one for one in cursor.trace.passes if one.name == "fusion")
    rows = fold_steps(cursor, fusion).rows
    assert [number for row in rows for number in getattr(row, "steps", [row])] == list(fusion.steps)
    assert [title_of(cursor, number) for number in fusion.steps[:3]] == [
        "Fuse · maximum",
        "Fuse · broadcast",
        "Fuse · constant",
    ]


IN_PLACE = """\
import jax, jax.numpy as jnp
def f(x, y):
    s = jnp.sum(-(jnp.exp(x) * jnp.exp(y)), axis=0)
    return s / 4.0, jnp.tanh(s), y + jnp.zeros_like(y).at[jnp.array([0, 2])].add(x[:2])
jax.jit(f)(jnp.ones((4, 8)), jnp.ones((4, 8)))
"""


def test_a_recording_for_the_numbers_has_the_changes_made_in_place(capfd):
    with record([python_with("jax"), "-c", IN_PLACE], numbers=True) as (status, path):
        assert (status, tuple(capfd.readouterr())) == (0, ("", ""))
        trace = irstep.load(path).trace
    first = next(one for one in trace.passes if one.name == "algsimp")
    steps = [trace.step(number) for number in first.steps]
    assert len(steps) == first.end.reported and all(step.origin == "recorded" and step.is_exact for step in steps)
    (negation,) = (step.note for step in steps if step.rule == "reduce → negate")
    assert negation.endswith("reduce(negate(%exponential), 0) becomes negate(reduce(%exponential, 0)).")
    assert any("changed in place to scatter(add(" in step.note for step in steps)


GRADIENT = """\
import jax, jax.numpy as jnp
def f(x):
    scaled = x / jnp.sqrt(x.var(0) + 1)
    return -jax.nn.log_softmax(scaled)[:, 0].mean()
jax.jit(jax.grad(f))(jnp.arange(16.0).reshape(2, 8))
"""


def test_the_steps_of_a_gradient_are_exact_where_xla_reshapes_an_operand_or_merges_two():
    with record([python_with("jax"), "-c", GRADIENT], numbers=True) as (_, path):
        cursor = irstep.load(path)
    first = next(one for one in cursor.trace.passes if one.name == "algsimp")
    steps = {number: cursor.trace.step(number) for number in first.steps}
    assert len(steps) == first.end.reported
    (padding,) = (number for number, step in steps.items() if step.rule == "pad → broadcast")
    assert steps[padding].is_exact
    cursor.seek(padding)
    (pad,) = (op for op in map(cursor.module.op, steps[padding].change.created) if op.name == "pad")
    assert pad.operands[0].type == "f32[1]{0}"
    assert any(step.is_exact for step in steps.values() if "broadcast(divide(1, " in step.note)


def test_a_change_of_the_modules_header_shows_in_the_steps_text():
    cursor = irstep.load(EXAMPLE)
    cursor.seek(21)
    assert title_of(cursor, 21) == "Change attributes · module"
    (line,) = IrTextModel(cursor, cursor.step.change).changes()
    assert "is_scheduled=true" in line.text


def test_the_history_of_an_op_names_its_fusion():
    cursor = irstep.load(EXAMPLE)
    cursor.seek(7)
    producer = cursor.module.op(cursor.step.matched["producer"][0])
    assert (7, "changed", [], "Joined a fused group") in node_history(cursor.trace, cursor.module, producer)


def test_a_roots_marker_is_neither_a_line_of_the_steps_text_nor_counted():
    cursor = irstep.load(EXAMPLE)
    steps = irstep_json("run", EXAMPLE)["steps"]
    cursor.seek(next(step["index"] for step in steps if step["rule"] == "outline"))
    added = [line.text for line in IrTextModel(cursor, cursor.step.change).changes() if line.mark == "created"]
    assert added and all(" = " in line or line.endswith("{") for line in added)
    (wrapper,) = (one for one in cursor.trace.passes if one.name == "fusion")
    assert wrapper.end.created == sum(len(steps[number - 1]["created"]) for number in wrapper.steps)


TWO_LOOPS = """\
import jax, jax.numpy as jnp
def f(x):
    return jax.lax.scan(lambda h, row: (jnp.tanh(h * row), h), jnp.ones(4), x)[0].sum()
jax.jit(jax.grad(f))(jnp.ones((6, 4)))
"""


def test_a_rebuilt_loop_is_still_a_loop_and_matches_no_other():
    with record([python_with("jax"), "-c", TWO_LOOPS]) as (_, path):
        rebuilt = [step for step in steps_of(path, "simplify-while-loops") if step["rule"].startswith("while")]
    assert rebuilt
    for step in rebuilt:
        assert re.match(r"The loop \S+ is replaced by the new loop \S+, whose state has \d+ elements", step["summary"])
        assert "%while" not in step["matched"].get("matched", "")


def test_the_unnumbered_operands_of_a_loops_tuple_are_not_taken_for_other_ops():
    """The loop of a random number has two counters, which XLA merges."""
    script = "import jax; jax.jit(lambda: jax.random.bits(jax.random.key(0), (4,)))()"
    with record([python_with("jax"), "-c", script]) as (_, path):
        first, *_ = steps_of(path, "simplify-while-loops")
    assert (first["rule"], "without printing" in first["summary"]) == ("while → while", False)
