import copy
import random
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from msgspec import msgpack
from msgspec.structs import replace

import irstep
from corpus import CORPUS, needs_corpus
from damage import damaged
from examples import EXAMPLES, MINDSPORE, irstep_command, irstep_json
from irstep import limits
from irstep.errors import InputError
from irstep.jobs import Job, plan
from irstep.registry import find_format, read
from irstep.trace import Cursor, Finding, Refusal, Step, Trace
from irstep.trace.templates import summary_of
from irstep.trace_file import load, pack, save, unpack
from samples import MLIR_LOG
from series import function, observed

HERE = Path(__file__).parent

VERSION_1 = {
    "updatestate": ("mindspore", 12),
    "fuse": ("hlo", 9),
    "regions": ("pir", 8),
    "outline": ("cinn", 1),
    "log": ("mlir", 1),
}

JOBS = {
    "updatestate": Job(path=str(MINDSPORE), passes=("updatestate",), check=True),
    "fuse": Job(path=str(EXAMPLES / "xla_fusion.hlo"), passes=("fuse",)),
    "regions": Job(path=str(EXAMPLES / "paddle_fusion.pir"), passes=("fuse",)),
    "outline": Job(path=str(EXAMPLES / "cinn_capture.cinn"), passes=("outline_parallel",)),
    "log": Job(path="passes.log", text=MLIR_LOG),
}


def story(trace):
    """The text at every place of a trace, forward and then back."""
    cursor = Cursor(trace, read(trace.source))
    told = []
    for offset in [*range(len(trace.journal) + 1), *reversed(range(len(trace.journal)))]:
        cursor.seek_offset(offset)
        told.append((cursor.module.text(), cursor.step and summary_of(trace, cursor.module, cursor.number)))
    return told


@pytest.fixture(scope="module", params=JOBS)
def saved(request, tmp_path_factory):
    trace, path = plan(JOBS[request.param]).finish().trace, tmp_path_factory.mktemp("traces") / "t.irstep"
    assert trace.steps
    save(path, [trace])
    return trace, path


def test_a_trace_comes_back_as_it_was(saved):
    trace, path = saved
    (loaded,) = load(path)
    assert (loaded.name, loaded.steps, loaded.findings) == (trace.name, trace.steps, trace.findings)
    assert story(loaded) == story(trace)


def test_saving_again_gives_the_same_bytes_and_no_folder_names(saved, tmp_path):
    save(tmp_path / "again", load(saved[1]))
    assert (tmp_path / "again").read_bytes() == saved[1].read_bytes()
    assert str(HERE.parents[2]).encode() not in unpack(saved[1].read_bytes(), "")


def test_a_reader_that_numbers_its_nodes_differently_changes_nothing(saved, monkeypatch):
    trace, path = saved
    expected, format = story(trace), find_format(trace.source.format)
    todays = format.read

    def later_reader(*arguments):
        module = todays(*arguments)
        module.nodes[3:] = reversed(module.nodes[3:])
        for id, node in enumerate(module.nodes):
            node.id = id
        return module

    monkeypatch.setattr(format, "read", later_reader)
    assert story(load(path)[0]) == expected


def test_every_series_and_snapshot_is_there(tmp_path):
    traces = [plan(JOBS[name]).finish().trace for name in ("log", "fuse")]
    save(tmp_path / "t", traces)
    assert irstep_json("info", tmp_path / "t", "--series", "xla_fusion.hlo")["format"] == "hlo"
    for name in ("input", "canonicalize", "cse"):
        expected = plan(Job(path="passes.log", text=MLIR_LOG, snapshot=name)).source.text
        assert irstep.load(tmp_path / "t", snapshot=name).module.text() == expected


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda data: data[:12], "cut off"),
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"\n", b"\r\n"), "copied as text"),
        (lambda data: data[:8] + b"\0\3" + data[10:], "version 3.*newer irstep"),
        (lambda data: pack(msgpack.encode({"series": []})), "no series"),
        (lambda data: pack(b"\x81\xa1x" + b"\x91" * 100_000), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_says_so(tmp_path, harm, cause):
    (tmp_path / "t").write_bytes(harm((HERE / "version1.irstep").read_bytes()))
    with pytest.raises(InputError, match=f"t:1: .*{cause}"):
        irstep.load(tmp_path / "t")


@pytest.mark.parametrize("limit", ["MAX_TEXT_BYTES", "MAX_STEPS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="irstep's limit"):
        load(HERE / "version1.irstep")


def test_any_damage_to_the_bytes_is_noticed(saved, tmp_path):
    whole = saved[1].read_bytes()
    for data in {damaged(whole, seed) for seed in range(40)} - {whole}:
        (tmp_path / "t").write_bytes(data)
        with pytest.raises(InputError):
            load(tmp_path / "t")


def nonsense(data, seed):
    """A well-formed file in which one number, text or list entry is changed."""
    chance = random.Random(seed)
    body = msgpack.decode(unpack(data, ""))
    series = body["series"][0]
    nodes = msgpack.decode(series["source"]["nodes"])
    places, pending = [], [nodes if seed % 4 == 0 else series["events"]]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = chance.choice(places)
    old = holder[key]
    if isinstance(old, int):
        holder[key] = chance.choice([old + 1, old - 1, -1, 0, 1, 2, chance.randrange(len(nodes["specs"])), 10**9])
    elif isinstance(old, str) and old:
        holder[key] = damaged(old, seed)
    elif isinstance(holder, list) and chance.random() < 0.5:
        holder.insert(chance.randrange(len(holder)), copy.deepcopy(old))
    else:
        del holder[key]
    series["source"]["nodes"] = msgpack.encode(nodes)
    return pack(msgpack.encode(body))


def test_edits_that_make_no_sense_are_refused_or_can_be_stepped(saved, tmp_path):
    refused = 60
    for seed in range(60):
        (tmp_path / "t").write_bytes(nonsense(saved[1].read_bytes(), seed))
        with suppress(InputError):
            told = story(irstep.load(tmp_path / "t").trace)
            assert told[0] == told[-1]
            refused -= 1
    assert refused > 10


def test_version_1_opens_for_ever():
    found = {trace.name: trace for trace in load(HERE / "version1.irstep")}
    assert {name: (trace.source.format, len(trace.steps)) for name, trace in found.items()} == VERSION_1
    for trace in found.values():
        told = story(trace)
        assert told[0][0] == told[-1][0] == trace.source.text != told[len(told) // 2][0]
    assert (
        "%4 = arith.subi %2, %2 : i32"
        in irstep.load(HERE / "version1.irstep", series="log", snapshot="cse").module.text()
    )


def test_version_1_steps_gain_their_origins():
    found = {trace.name: trace for trace in load(HERE / "version1.irstep")}
    assert {(step.origin, step.outcome) for step in found["fuse"].steps} == {
        ("irstep", "rewrite"),
        ("irstep", "refusal"),
    }
    (step,) = found["log"].steps
    assert (step.origin, step.outcome) == (found["log"].pass_of(1).start.origin, "rewrite")
    assert step.origin != "irstep"


def test_a_recorded_pass_keeps_its_mixed_steps_refusals_and_findings(tmp_path):
    cursor = observed(
        function("%0 = arith.addi %a, %b", "return %0"), ("p", function("%0 = arith.muli %a, %b", "return %0"))
    )
    start, step, end = cursor.trace.events
    op = step.change.created[0]
    events = [
        replace(start, origin="recorded"),
        Step("AddIAddConstant", {}, [], origin="recorded"),
        step,
        replace(end, refusals=[Refusal("fuse", "the producer would be duplicated", [op], 2)]),
        Finding(2, "numbers", "the result differs", details={"result": 0, "before": ["inf"], "error": 0.5}),
    ]
    save(tmp_path / "t", [Trace(cursor.trace.source).extend(events)])
    trace = irstep.load(tmp_path / "t", check=True).trace
    assert trace.events == events
    assert [step.kind for step in trace.steps] == ["rewrite", "observed"]
    assert irstep_json("info", tmp_path / "t")["passes"] == [{"name": "p", "changed": True, "origin": "recorded"}]
    events[3].refusals[0].nodes = [10**6]
    save(tmp_path / "t", [Trace(cursor.trace.source).extend(events)])
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "t")


@needs_corpus
def test_a_whole_run_takes_under_half_a_percent_of_its_dumps(tmp_path):
    irstep_command("run", CORPUS / "mindspore/runs/training-2.10.0.tar.xz", "--trace", tmp_path / "t")
    assert (tmp_path / "t").stat().st_size < 0.005 * 74_000_000
    assert "kernel_graph0" in [trace.name for trace in load(tmp_path / "t")]


@pytest.mark.parametrize("spelling", ['arith.constant dense<"0x{}">', '"arith.constant"() <{{value = dense<"0x{}">'])
def test_weights_are_stored_once_and_compared_whole(tmp_path, spelling):
    kind, start = "tensor<4096xi8>", "AB" * 4_000
    ending = f" : {kind}" + f"}}> : () -> {kind}" * spelling.startswith('"')
    digits = [start + end * 96 for end in ("01", "02", "01")]
    lines = [f"  %{n} = {spelling.format(each)}{ending}\n" for n, each in enumerate(digits)]
    text = (
        f'func.func @f() {{\n{"".join(lines)}  "test.use"(%0, %1, %2) : ({kind}, {kind}, {kind}) -> ()\n  return\n}}\n'
    )
    cursor = plan(Job(path="weights.mlir", text=text, passes=("cse",))).finish()
    constants = [op for op in cursor.module.ops() if op.name == "arith.constant"]
    assert [op.attributes["value"] for op in constants] == [f'dense<"0x{each}"> : {kind}' for each in digits[:2]]
    save(tmp_path / "t.irstep", [cursor.trace])
    assert unpack((tmp_path / "t.irstep").read_bytes(), "").count(start.encode()) == 3
    (trace,) = load(tmp_path / "t.irstep")
    with patch("irstep.ir.frozen.freeze", return_value=b""):  # as if a later reader made other nodes
        assert read(trace.source).text() == text
