"""Logs and dump directories of real compilers, against their truth."""

import json

import pytest

from corpus import CORPUS, fixture_files, needs_corpus
from irstep import trace_file
from irstep.analysis.checks import checked
from irstep.inputs import open_input
from irstep.registry import read
from irstep.runs import observe
from irstep.trace import Cursor, PassEnd, Source, Trace
from series import observed

LARGE_RUNS = [
    pytest.param(CORPUS / f"mindspore/runs/training-{release}.0.tar.xz", marks=needs_corpus)
    for release in ("2.0", "2.10")
]


def name_of(path):
    return path.name


def follow(series):
    """The trace, having seen that each pass ends on the compiler's text and that the way back leads to the input."""
    source = Source(series.format, series.first.file, series.first.read(), series.first.first_line)
    module, trace, dumps = read(source), Trace(source, series.name), iter(series.passes)
    printed = source.text
    for event in checked(module, observe(series, module)):
        trace.extend([event])
        if isinstance(event, PassEnd) and (dump := next(dumps).after):
            printed = module.text() if event.settle or trace.passes[-1].steps else printed
            assert printed == dump.read(), dump.name
    Cursor(trace, module, len(trace.journal)).seek(0)
    assert module.text() == source.text
    return trace


def truth_of(path):
    return json.loads(path.with_name(path.name.partition(".")[0] + ".truth.json").read_text())


def listed(trace):
    return [record for record in trace.passes if record.start.listed]


@pytest.mark.parametrize("path", fixture_files("mindspore/runs/*.tar.xz") + LARGE_RUNS, ids=name_of)
def test_mindspore_run(path, tmp_path):
    traces = [follow(series) for series in open_input(str(path))]
    assert not [finding for trace in traces for finding in trace.findings if finding.checked]
    assert {record.changed for trace in traces for record in trace.passes} == {True, False}
    names = [f"updatestate_{kind}_eliminate" for kind in ("depend", "assign", "loads")]
    eliminators = [record for record in traces[0].passes if record.name in names]
    release = path.name.partition("-")[2].removesuffix(".0.tar.xz")
    assert any(record.steps for record in eliminators) == (release != "1.0")
    for record in eliminators:
        assert record.start.origin == "confirmed"
        assert f"release {release}." in record.start.note
        assert {traces[0].step(number).kind for number in record.steps} <= {"rewrite"}
    if path.name == "training-2.10.0.tar.xz":
        trace_file.save(tmp_path / "run.irstep", traces)
        assert (tmp_path / "run.irstep").stat().st_size < 0.005 * 74_243_452


@pytest.mark.parametrize("truth", fixture_files("mlir/logs/*.truth.json"), ids=name_of)
def test_mlir_log(truth):
    path = truth.with_name(truth.name.partition(".")[0])
    expected = truth_of(path)
    (first,) = [truth.parent / part for part in expected["command"] if part.endswith(".mlir")]
    (series,) = open_input(str(path if path.is_dir() else path.with_suffix(".log")), first_ir=str(first))
    trace = follow(series)
    assert not trace.findings
    found = [(record.name, record.changed) for record in listed(trace)]
    wanted = [(entry["pass"], entry.get("changed")) for entry in expected["passes"]]
    if "-after-change" in " ".join(expected["command"]):
        found, wanted = ([entry for entry in entries if entry[1]] for entries in (found, wanted))
    elif path.name == "failing_only":
        wanted = wanted[-1:]
    elif path.name == "before_all":
        wanted[-1] = wanted[-1][0], None
    assert found == wanted


@pytest.mark.parametrize("path", fixture_files("paddle/logs/*.log"), ids=name_of)
def test_paddle_log(path):
    traces = sorted(map(follow, open_input(str(path))), key=lambda trace: trace.name)
    found = [(record.name, record.changed, record.end.ops) for trace in traces for record in listed(trace)]
    truth = truth_of(path)
    if "passes" in truth:
        assert found == [(entry["pass"], entry["changed"], entry["ops_after"]) for entry in truth["passes"]]
    else:
        assert [entry[1:] for entry in found] == [(True, dump["ops"]) for dump in truth["dumps"][1::2]]


@pytest.mark.parametrize("path", fixture_files("hlo/dumps/*.tar.xz"), ids=name_of)
def test_xla_dumps(path):
    trace = follow(open_input(str(path))[0])
    assert not trace.findings
    found = [(record.start.snapshot.rpartition("/")[2], record.changed, record.end.ops) for record in trace.passes]
    snapshots = truth_of(path)["snapshots"][1:]
    assert found == [(entry["file"], entry["text_changed"], entry["instructions"]) for entry in snapshots]


@needs_corpus
def test_a_log_that_is_cut_off_keeps_its_complete_stages():
    trace = follow(open_input(str(CORPUS / "awkward/17_log_truncated.log"))[0])
    assert [(record.name, record.changed, record.end.ops) for record in trace.passes][-1] == ("cse", None, 7)
    assert not trace.passes[-1].steps
    assert [(finding.kind, finding.line) for finding in trace.findings] == [("unreadable", 31)]


@needs_corpus
def test_no_graph_loses_its_return_halfway_through_a_pass():
    series = open_input(str(CORPUS / "mindspore/runs/training-2.0.0.tar.xz"))[0]
    at = [dumped.name for dumped in series.passes].index("abstract_specialize")
    cursor = observed(series.passes[at - 1].after.read(), series.passes[at])
    assert len(cursor.trace.steps) > 1
    while cursor.back():
        assert {graph.blocks[0].last.name for graph in cursor.module.functions()} == {"Return"}
