"""What the manual of the first release shows still works: its Python names, its examples and its commands."""

import inspect
import shlex
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest

import irstep
from examples import EXAMPLES, MINDSPORE, irstep_command, irstep_json
from irstep_viewer.cli import main

PARAMETERS = {
    "irstep:load": "path series snapshot first_ir check",
    "irstep:parse": "ir",
    "irstep:run": "ir passes order release rules check",
    "irstep:write": "ir path",
    "irstep:save": "cursor path",
    "irstep:rule": "pattern guards releases reword",
    "irstep:Guard": "sentence test otherwise",
    "irstep:Pass": "name rules summary driver formats aliases note",
    "irstep:Pipeline": "name passes summary formats aliases",
    "irstep:only_used_by": "role users",
    "irstep:distinct": "sentence pairs otherwise",
    "irstep:InputError": "file line cause",
    "irstep.rewrite:Miss": "reason blame",
    "irstep.analysis.cycles:CycleDetector": "size",
    "irstep.analysis.reduce:reduce": "source still_fails",
    "irstep.compare:difference": "a b",
    "irstep.compare:difference_events": "a b",
    "irstep.passes.fusion:why_not_fused": "a b",
    "irstep.passes.fusion:fuse_pass": "name policy reach",
    "irstep.passes.fusion:default_policy": "producer consumer",
    "irstep.runs:observe": "series module",
    "irstep.trace.history:follow": "trace module node number",
    "irstep.trace.history:node_history": "trace module node",
    "irstep.trace.search:search": "trace module query",
    "irstep.inputs:open_input": "path",
    "irstep.record:record": "command",
    "irstep.trace_file:load": "path",
    "irstep.trace_file:save": "path traces",
    "irstep_viewer.picture.export:export": "cursor out",
    "irstep_viewer.notebook:show": "ir step whole view dark",
    "irstep_viewer.notebook:open_window": "ir",
    # What a subclass of `Format` makes or overrides.
    "irstep:Meaning": "pure reads writes allocates io terminator function constant parameter commutative fusible",
    "irstep:Module": "format file",
    "irstep:Operation": "module name operands results text line",
    "irstep:Value": "module name type kind",
    "irstep:Block": "module name text line",
    "irstep.ir.dumps:Excerpt": "earlier operator symbol number old new",
    "irstep.ir.dumps:DumpedPass": "name after groups before_known listed target diagnostic excerpt",
    "irstep.ir.dumps:Series": "name format first passes cut_off",
    "irstep.ir.dumps:TextFile": "name file read first_line head",
    "irstep.ir.format:Rereading": "function stand_ins",
    "irstep.ir.format:ExcerptReader.reread": "self function",
    "irstep.ir.format:Counts": "ops by_name uses",
    "irstep.ir.format:SourceLine": "file line code",
}
REQUIRED_OF_A_FORMAT = "recognizes read fill meaning attributes signature compose"
OPTIONAL_IN_A_FORMAT = """
    unused_ops_die releases has_values name_results text portable_text label summary detail short_type short_leaf
    same_type is_effect link_role allows_cycles pinned inexact may_be_output stable_name location scope functions entry
    is_marker counted count release outline split_log excerpt_reader sort_dumps
"""
COMMANDS = {
    "check before.ir -p updatestate": 0,
    "check dumps/ --all-series": 0,
    "export before.ir -p updatestate --step 9 -o a.svg": 0,
    "export before.ir -p updatestate --all-steps --steps 1-5,9 --view after --dark -o steps": 0,
    "run before.ir -p updatestate_depend_eliminate,updatestate_assign_eliminate --release 2.7 -o after.ir": 0,
    "why before.ir -p updatestate_loads_eliminate --at %7": 1,
    "run mlir_cse.mlir -p cse,dce --order results-first -o out.mlir": 0,
    "why mlir_cse.mlir -p cse --at %9": 1,
    "run model.mlir -p fuse -o fused.mlir": 0,
    "run model.mlir --rules my_policy.py -p my_fuse": 0,
    "why model.mlir -p fuse --at %0 --with %2": 1,
    "info paddle_fusion.pir --at %2": 0,
    "vars cinn_capture.cinn": 0,
    "run cinn_capture.cinn -p outline_parallel -o outlined.cinn": 0,
    "run dumps --trace run.irstep": 0,
    "diff mlir_cse.mlir model.mlir -o change.svg": 1,
    "passes": 0,
}
FUSION_POLICY = """
from irstep.passes.fusion import default_policy, fuse_pass
from irstep.rewrite import Miss


def no_reductions(producer, consumer):
    if producer.meaning.fusible == "reduce":
        return Miss("{producer} is a reduction", [producer])
    return default_policy(producer, consumer)


PASS = fuse_pass("my_fuse", no_reductions, reach=None)
"""
JSON_KEYS = {
    "info dumps": "format ops by_name uses passes",
    "info paddle_fusion.pir --at %2": "name node line operands links types uses",
    "run mlir_cse.mlir -p cse": "ops_before ops_after steps",
    "vars cinn_capture.cinn": "scopes errors",
    "diff before.ir before.ir": "same added removed changed approximate",
    "why mlir_cse.mlir -p cse": "rules",
    "check before.ir": "ok first_bad_step problems not_checked series_not_checked",
    "export before.ir -o a.svg": "output",
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mlir_cse.mlir", "paddle_fusion.pir", "cinn_capture.cinn"):
        shutil.copy(EXAMPLES / name, name)
    shutil.copy(MINDSPORE, "before.ir")
    shutil.copy(EXAMPLES / "stablehlo_refused_fusion.mlir", "model.mlir")
    shutil.unpack_archive(EXAMPLES / "xla_run.tar.xz", "dumps", filter="data")
    Path("my_policy.py").write_text(FUSION_POLICY)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_name_keeps_its_place_and_its_parameters(name):
    wanted = PARAMETERS[name].split()
    assert list(inspect.signature(resolve_name(name)).parameters)[: len(wanted)] == wanted


def test_a_format_needs_no_new_method_and_loses_none():
    assert irstep.Format.__abstractmethods__ == set(REQUIRED_OF_A_FORMAT.split())
    assert set(OPTIONAL_IN_A_FORMAT.split()) <= set(dir(irstep.Format))


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command(files, line):
    irstep_command(*shlex.split(line), status=COMMANDS[line])


@pytest.mark.parametrize("line", JSON_KEYS)
def test_the_json_keys(files, line):
    assert set(JSON_KEYS[line].split()) <= set(irstep_json(*shlex.split(line)))


def test_the_options_of_record():
    words = ["-o", "run.irstep", "--split-substitutions", "--", "python", "train.py"]
    assert main.get_command(None, "record").make_context("record", words).params["split_substitutions"]
