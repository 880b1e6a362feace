"""What a step says besides its edits: what its rule printed, and where the compiler may differ."""

import json
import subprocess
import sys

import pytest

import irstep
from examples import irstep_command, irstep_json
from irstep import Guard, rule

NEGATIONS = """func.func @f(%a: f32) -> f32 {
  %0 = arith.negf %a : f32
  %1 = arith.negf %0 : f32
  return %1 : f32
}
"""
NOISY_RULES = """
import os, subprocess, sys
from irstep import rule
print("loading")

@rule("inner = arith.negf(x)\\nroot = arith.negf(inner)")
def noisy(match, rewriter):
    print("at", match.root.label)
    os.write(1, b"raw\\n")
    print("buffered", file=sys.__stdout__)
    subprocess.run([sys.executable, "-c", "print('child')"])
    rewriter.replace(match.root, match.x)
"""
STATE, TENSOR = "<UMonad, NoShape>", "<Tensor[Float32], (2)>"
ATTACHED_TWICE = f"""# IR entry: @f
subgraph attr:
subgraph @f(%para1_x) {{
  %0(a) = Assign(%para1_x, %para1_x, UMonad[U])
      : ({TENSOR}, {TENSOR}, {STATE}) -> ({TENSOR})
  %1(u1) = UpdateState(UMonad[U], %0)
      : ({STATE}, {TENSOR}) -> ({STATE})
  %2(u2) = UpdateState(%1, %0)
      : ({STATE}, {TENSOR}) -> ({STATE})
  %3(d) = Depend(%0, %2)
      : ({TENSOR}, {STATE}) -> ({TENSOR})
  Return(%3)
      : ({TENSOR})
}}
"""
USELESS = "updatestate_useless_node_eliminate"


def test_a_step_keeps_what_its_guards_and_replacement_printed(tmp_path, capsys):
    def is_second(match):
        print("trying", match.root.label)
        return match.x.op is not None

    @rule("root = arith.negf(x)", Guard("it is the second", is_second))
    def chatty(match, rewriter):
        print("x" * 20_000, file=sys.stderr)
        raise RuntimeError

    irstep.save(irstep.run(irstep.parse(NEGATIONS), chatty), tmp_path / "t.irstep")
    (step,) = irstep.load(tmp_path / "t.irstep").trace.steps
    assert step.output.startswith("trying %1\nxxx")
    assert step.output.endswith("… and 10,011 more characters\n")
    assert capsys.readouterr().out == "trying %0\ntrying %1\n"


def test_printing_never_reaches_the_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.mlir").write_text(NEGATIONS)
    (tmp_path / "r.py").write_text(NOISY_RULES)
    arguments = ["run", "f.mlir", "--rules", "r.py", "-p", "r", "--json", "--trace", "t.irstep"]
    done = subprocess.run([sys.executable, "-m", "irstep_viewer", *arguments], capture_output=True, text=True)
    assert json.loads(done.stdout)["steps"][0]["output"] == "at %1\n"
    assert {"loading", "at %1", "raw", "buffered", "child"} <= set(done.stderr.splitlines())
    assert "| at %1\n" in irstep_command("run", "t.irstep").stdout


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "f.ir").write_text(ATTACHED_TWICE)
    return str(tmp_path / "f.ir")


def test_a_step_that_only_some_releases_take_says_so(dump):
    (step,) = irstep_json("run", dump, "-p", USELESS)["steps"]
    assert "Release 2.7 does not make this rewrite" in step["caveat"]
    assert f"unsure: {step['caveat']}" in irstep_command("run", dump, "-p", USELESS).stdout
    assert step["caveat"] in irstep_command("run", dump, "-p", USELESS, "-o", "-").stderr
    assert f"unsure: {step['caveat']}" in irstep_command("why", dump, "-p", USELESS, "--at", "%2").stdout


@pytest.mark.parametrize(("release", "steps"), [("2.7", 0), ("2.10", 1)])
def test_a_chosen_release_leaves_no_doubt(dump, release, steps):
    listing = irstep_command("run", dump, "-p", USELESS, "--release", release).stdout
    assert (listing.count("repeated_attach"), "unsure" in listing) == (steps, False)


def test_steps_that_all_releases_take_are_quiet():
    trace = irstep.run(
        irstep.parse(ATTACHED_TWICE.replace("UpdateState(%1, %0)", "UpdateState(%1, @f)")), USELESS
    ).trace
    assert [(step.rule, step.caveat) for step in trace.steps] == [("attached_graph", "")]
    assert not trace.passes[0].end.caveat


def test_a_rule_that_only_the_other_release_has_is_named_by_the_pass():
    @rule("root = Depend(x, _)", releases=["2.7"])
    def older(match, rewriter):
        rewriter.replace(match.root, match.x)

    trace = irstep.run(irstep.parse(ATTACHED_TWICE), older).trace
    assert not trace.steps
    assert "older was not applied at %3, though it may match. Release 2.7 makes" in trace.passes[0].end.caveat


def test_a_dump_of_1x_is_told_that_it_gets_later_rules(tmp_path):
    (tmp_path / "old.ir").write_text(ATTACHED_TWICE.replace("# IR entry:", "#IR entry      :"))
    (entry,) = irstep_json("run", str(tmp_path / "old.ir"), "-p", "updatestate,dce")["caveats"]
    assert "from release 1.x" in entry["caveat"]


def test_a_pass_names_the_place_where_an_ambiguous_reference_stopped_a_rule():
    inner = f"""subgraph attr:
subgraph @g() {{
  %0(u3) = UpdateState(UMonad[U], $(@f:same))
      : ({STATE}, {TENSOR}) -> ({STATE})
  Return(%0)
      : ({STATE})
}}
"""
    text = ATTACHED_TWICE.replace("%0(a)", "%0(same)").replace("%3(d) = Depend(%0,", "%3(same) = Mul(@g,") + inner
    (record,) = irstep.run(irstep.parse(text), "updatestate_pure_node_eliminate").trace.passes
    assert (
        "was not applied at %0, though it may match. The text does not say which node $(@f:same)" in record.end.caveat
    )
