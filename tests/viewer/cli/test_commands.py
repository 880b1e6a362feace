import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from corpus import CORPUS, needs_corpus
from examples import EXAMPLES, MINDSPORE, irstep_command, irstep_json
from samples import CINN, MLIR

COMMANDS = ["info", "run", "vars", "check", "export -o out.svg", "why -p cse", "reduce -o out.mlir", "diff f.mlir"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(MLIR)


def test_info_counts_and_lists_uses():
    counts = irstep_json("info", "f.mlir")
    assert (counts["format"], counts["ops"], counts["uses"], counts["by_name"]["arith.addi"]) == ("mlir", 8, 11, 2)
    node = irstep_json("info", "f.mlir", "--at", "%0")
    assert (node["name"], node["line"], node["operands"]) == ("arith.addi", 3, ["%arg0", "%arg1"])
    assert [(use["line"], use["result"], use["index"]) for use in node["uses"]] == [(5, 0, 0), (6, 0, 0), (6, 0, 1)]
    assert irstep_json("info", "f.mlir", "--at", ":3") == irstep_json("info", "f.mlir", "--at", "f:%0") == node
    assert irstep_json("info", "f.mlir", "-p", "cse", "--step", 1)["ops"] == 7


def test_a_name_in_two_graphs_is_not_guessed():
    Path("two.mlir").write_text(MLIR + MLIR.replace("@f", "@g"))
    assert "f:%0 (:3), g:%0 (:13)" in irstep_command("info", "two.mlir", "--at", "%0", status=2).stderr
    assert irstep_json("info", "two.mlir", "--at", "g:%0")["line"] == 13


def test_run_lists_steps_and_writes_the_result_and_the_trace():
    ran = irstep_json("run", "f.mlir", "-p", "cse,dce", "-o", "out.mlir", "--trace", "t.irstep")
    step, _ = ran["steps"]
    assert (ran["ops_before"], ran["ops_after"]) == (8, 6)
    assert (step["index"], step["pass"], step["kind"]) == (1, "cse", "rewrite")
    assert (step["created"], step["changed"], step["erased"]) == ([], ["%2"], ["%1"])
    assert "%2 = arith.muli %0, %0 : i32\n    %4 = arith.subi %2, %2" in Path("out.mlir").read_text()
    assert irstep_json("run", "t.irstep") == ran
    assert irstep_json("info", "t.irstep")["passes"] == [
        {"name": "cse", "changed": True, "origin": "irstep"},
        {"name": "dce", "changed": False, "origin": "irstep"},
    ]


def test_a_refusal_gives_its_cycle():
    steps = irstep_json("run", EXAMPLES / "stablehlo_refused_fusion.mlir", "-p", "fuse")["steps"]
    assert {step["kind"] == "refusal" for step in steps if len(step.get("cycle", ())) >= 3} == {True}


def test_diff_exits_with_1_on_a_difference():
    irstep_command("run", "f.mlir", "-p", "cse", "-o", "out.mlir")
    found = irstep_json("diff", "f.mlir", "out.mlir", "-o", "d.svg", status=1)
    assert (found["same"], found["added"], found["removed"]) == (False, 0, 2)
    assert "replaced" in Path("d.svg").read_text(encoding="utf-8")
    Path("renamed.mlir").write_text(MLIR.replace("%2", "%9"))
    assert irstep_json("diff", "f.mlir", "renamed.mlir")["same"]


def test_diff_draws_cinn_whose_variables_move():
    irstep_command("run", EXAMPLES / "cinn_capture.cinn", "-p", "outline_parallel", "-o", "out.cinn")
    irstep_command("diff", EXAMPLES / "cinn_capture.cinn", "out.cinn", "-o", "d.svg", status=1)
    assert "int32 r = (base + i)" in Path("d.svg").read_text(encoding="utf-8")


def test_why_exits_with_1_where_nothing_matches():
    assert irstep_json("why", "f.mlir", "-p", "cse", "--at", "%1")["rules"][0]["matches"]
    assert not irstep_json("why", "f.mlir", "-p", "cse", "--at", "%4", status=1)["rules"][0]["matches"]


def test_check_passes_sound_steps():
    assert irstep_json("check", "f.mlir", "-p", "cse").items() >= {"ok": True, "first_bad_step": None}.items()


def test_vars_lists_a_parallel_loops_captures():
    scopes = irstep_json("vars", EXAMPLES / "cinn_capture.cinn")["scopes"]
    assert any(scope["kind"] == "parallel" and scope["undefined"] for scope in scopes)


def test_export_writes_each_step():
    irstep_command("export", MINDSPORE, "-p", "updatestate", "--all-steps", "-o", "all")
    irstep_command("export", MINDSPORE, "-p", "updatestate", "--step", 2, "-o", "two.svg")
    files = sorted(Path("all").iterdir())
    assert len(files) == len(irstep_json("run", MINDSPORE, "-p", "updatestate")["steps"])
    assert files[1].read_bytes() == Path("two.svg").read_bytes()


def test_passes_lists_the_contracts_names():
    names = {entry["name"] for entry in irstep_json("passes")["passes"]}
    assert names >= {"updatestate", "switch_call_monad_eliminate", "fuse", "dce", "cse", "outline_parallel"}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("content", [b"", b"\0\1\2\xff" * 9, MLIR[:150].encode(), b"Dear reader,\n"])
def test_bad_input_gets_file_line_and_cause(command, content):
    Path("bad").write_bytes(content)
    name, *rest = command.split()
    file, line, cause = irstep_command(name, "bad", *rest, status=2).stderr.split(":", 2)
    assert (file, line.isdigit(), len(cause) > 10) == ("bad", True, True)
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run f.mlir -p cs", "f.mlir:1: unknown pass cs; did you mean cse?"),
        ("run f.mlir -p updatestate", "f.mlir:1: the pass updatestate is for mindspore"),
        ("run f.mlir -p cse -o f.mlir", "it is the input"),
        ("run f.mlir -p x --rules missing.py", "missing.py:1: No such file"),
        ("export f.mlir -p cse --step 9 -o out.svg", "f.mlir:1: there is no step 9"),
        ("run f.mlir -p cse -o out --trace out", "the same file"),
        ("diff f.mlir f.mlir -o - --json", "--json takes standard output"),
        ("reduce f.mlir -o missing/out", "its directory is missing"),
        ("export f.mlir -p cse --steps 1-99999999999 -o out.html", "there is no step"),
        ("info f.mlir --at %77", "no node is called %77"),
        (f"run {MINDSPORE.name} -p updatestate --release 3.1", "not of 3.1"),
    ],
)
def test_bad_usage_says_what_is_wrong(arguments, said):
    shutil.copy(MINDSPORE, ".")
    assert said in irstep_command(*arguments.split(), status=2).stderr
    assert Path("f.mlir").read_text() == MLIR


def test_a_rule_that_raises_is_reported_at_its_line_and_nothing_is_written():
    Path("mine.py").write_text("import irstep\n@irstep.rule('r = arith.subi(a, b)')\ndef bad(m, r):\n    1 / 0\n")
    result = irstep_command("run", "f.mlir", "--rules", "mine.py", "-p", "cse,mine", "-o", "out.mlir", status=2)
    assert "mine.py:4: the rule bad failed at step 3: ZeroDivisionError" in result.stderr
    assert not Path("out.mlir").exists()
    assert "as in -p mine" in irstep_command("check", "f.mlir", "--rules", "mine.py", status=2).stderr


def test_a_rule_that_exits_is_a_failed_rule():
    Path("mine.py").write_text("import irstep, sys\n@irstep.rule('r = *(a, b)')\ndef bad(m, r):\n    sys.exit()\n")
    result = irstep_command("run", "f.mlir", "--rules", "mine.py", "-p", "mine", status=2)
    assert "mine.py:4: the rule bad failed at step 1: SystemExit" in result.stderr


@pytest.mark.parametrize("command", ["run f.mlir -p loud", "why f.mlir -p loud --at %0", "passes"])
def test_a_rules_file_may_print_and_import_its_neighbours(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "neighbour", raising=False)
    Path("rules").mkdir()
    Path("rules/neighbour.py").write_text("def noisy(match): return not print('guard')\n")
    Path("rules/loud.py").write_text(
        "import irstep, neighbour\nprint('loaded')\n"
        "@irstep.rule('r = *(a, b)', irstep.Guard('', neighbour.noisy))\ndef loud(m, r): print('rule')\n"
    )
    result = irstep_command(*command.split(), "--rules", "rules/loud.py", "--json")
    assert json.loads(result.stdout) and result.stderr.startswith("loaded")


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, 130), (BrokenPipeError, 141), (OSError, 2)])
def test_being_stopped_is_no_finding(stop, status, monkeypatch):
    monkeypatch.setattr("irstep_viewer.cli.info.report", Mock(side_effect=stop))
    irstep_command("info", "f.mlir", status=status)


def test_the_root_mark_of_hlo_is_no_op():
    Path("m.hlo").write_text("HloModule m\nENTRY e {\n  p = f32[] parameter(0)\n  ROOT b = f32[] negate(p)\n}\n")
    Path("mine.py").write_text("import irstep\n@irstep.rule('r = negate(a)')\ndef drop(m, r): r.replace(m.r, m.a)\n")
    assert irstep_json("info", "m.hlo", "--at", "b")["uses"] == []
    (step,) = irstep_json("run", "m.hlo", "--rules", "mine.py", "-p", "mine")["steps"]
    assert (step["changed"], step["erased"]) == ([], ["b"])


def test_an_unreadable_side_series_is_left_out_of_the_trace():
    Path("dumps").mkdir()
    for name, length in (("0000.main", None), ("0001.side", 200)):
        text = (EXAMPLES / "xla_fusion.hlo").read_text()
        Path(f"dumps/module_{name}.before_optimizations.txt").write_text(text[:length])
    assert "left out the series" in irstep_command("run", "dumps", "--trace", "t.irstep").stderr
    assert irstep_json("info", "t.irstep")["ops"] == irstep_json("info", EXAMPLES / "xla_fusion.hlo")["ops"]


@needs_corpus
def test_a_log_that_breaks_off_keeps_its_stages():
    result = irstep_command("info", CORPUS / "awkward/17_log_truncated.log", status=2)
    assert "17_log_truncated.log:31:" in result.stderr
    assert "unknown  cse" in result.stdout


def run_python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, input=MLIR).stdout


def test_commands_without_a_window_leave_qt_alone():
    code = (
        "import sys; from irstep_viewer.cli import main\n"
        "for words in sys.argv[1:]: main(words.split(), standalone_mode=False)\n"
        "print('PySide6' in sys.modules)"
    )
    output = run_python(code, "info -", "run f.mlir -p cse", "export f.mlir -o out.svg", "passes", "--help")
    assert output.startswith("MLIR: 8 ops")
    assert output.endswith("False\n")


def test_the_shell_completes_pass_names():
    code = "from irstep_viewer.cli import main; main(prog_name='irstep')"
    output = run_python(code, _IRSTEP_COMPLETE="bash_complete", COMP_WORDS="irstep run f -p cse,fu", COMP_CWORD="4")
    assert output == "plain,cse,fuse\n"


def test_an_installed_package_adds_a_pass(tmp_path):
    Path("extra.py").write_text("import irstep\ntidy = irstep.Pass('tidy', [])\n")
    Path("extra-1.dist-info").mkdir()
    Path("extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    Path("extra-1.dist-info/entry_points.txt").write_text("[irstep.passes]\ntidy = extra:tidy\n")
    code = "from irstep_viewer.cli import main; main()"
    assert run_python(code, "run", "-", "-p", "tidy", PYTHONPATH=str(tmp_path)).startswith("0 steps; 8 ops before")


def test_check_fails_where_the_compiler_failed():
    (problem,) = irstep_json("check", EXAMPLES / "mindspore_analyze_fail.ir", status=1)["problems"]
    assert (problem["step"], problem["line"], problem["kind"]) == (0, 117, "compiler")
    log = f"// -----// IR Dump Before CSE (cse) //----- //\n{MLIR}\n"
    Path("cut.log").write_text(log + log.replace("CSE (cse)", "Canonicalizer (canonicalize)"))
    assert [entry["place"] for entry in irstep_json("check", "cut.log")["not_checked"]] == [
        "the pass canonicalize (at step 0)"
    ]
    Path("failed.log").write_text(log + "f.mlir:3:5: error: no such luck\n")
    said = irstep_command("check", "failed.log", status=1).stdout
    assert "the pass cse (at step 0): the compiler failed: f.mlir:3:5: error: no such luck\n" in said


def test_check_says_which_series_it_left_out():
    Path("both").mkdir()
    Path("both/a.mlir").write_text(MLIR)
    Path("both/b.cinn").write_text(CINN.replace("1.00000000f", "bias"))
    assert irstep_json("check", "both")["series_not_checked"] == ["b.cinn"]
    (problem,) = irstep_json("check", "both", "--all-series", status=1)["problems"]
    assert (problem["series"], problem["kind"], problem["line"]) == ("b.cinn", "undefined", 5)


def test_why_without_a_node_lists_matches_first_and_exits_with_0():
    Path("f.mlir").write_text(MLIR.replace("%2, %3", "%2, %2"))
    rules = irstep_json("why", "f.mlir", "-p", "dce")["rules"]
    assert [rule["matches"] for rule in rules[:2]] == [True, False]
    assert not any("function" in rule["reason"] or "ends its block" in rule["reason"] for rule in rules)


def test_an_empty_list_of_passes_is_no_clean_check():
    assert "names no pass" in irstep_command("check", "f.mlir", "-p", "", status=2).stderr
    assert "command is empty" in irstep_command("reduce", "f.mlir", "--test", "", "-o", "r", status=2).stderr


def test_export_and_reduce_print_json():
    assert irstep_json("export", "f.mlir", "-o", "f.dot") == {"output": "f.dot"}
    reduced = irstep_json("reduce", "f.mlir", "--test", f"{sys.executable} -c exit(1)", "-o", "r.mlir")
    assert reduced == {"output": "r.mlir", "ops": irstep_json("info", "r.mlir")["ops"]}


def test_reduce_asks_for_a_command_where_the_compiler_failed(tmp_path):
    failed = MINDSPORE.with_name("mindspore_analyze_fail.ir")
    assert "only the compiler can repeat" in irstep_command("reduce", failed, "-o", tmp_path / "x.ir", status=2).stderr


def test_long_types_that_differ_at_their_ends_are_told_apart_in_a_diffs_summary(tmp_path):
    for name, last in (("a", "s32[]"), ("b", "u32[]")):
        shape = f"({'f32[128,128], ' * 8}{last})"
        (tmp_path / name).write_text(f"HloModule m\n\nENTRY e {{\n  ROOT x = {shape} parameter(0)\n}}\n")
    (types,) = (
        line
        for line in irstep_command("diff", tmp_path / "a", tmp_path / "b", status=1).stdout.splitlines()
        if line.startswith("Types")
    )
    assert "s32[]) −1" in types and "u32[]) +1" in types
