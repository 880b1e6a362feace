import json

import pytest

import irstep
from corpus import CORPUS, corpus_text, needs_corpus
from irstep.formats.pir import FORMAT
from irstep.inputs import open_input
from samples import PIR
from series import text_file

CHANGED = PIR.replace("tanh", "sin")
GLOG = "I0101 22:12:21.759732 18625 print_statistics.cc:50] --- detected [2] subgraphs!\n"


def dump(side, name, program=PIR, target="builtin.module"):
    return f"===---===\n        IRPrinting on {target} {side} {name} pass\n===---===\n{program}\n\n"


def split(*parts):
    text = "".join(parts)
    return FORMAT.split_log(text_file(text, "log"), text, None)


@needs_corpus
@pytest.mark.parametrize("name", ["pm_fuse_cse_dce", "inference_ir_debug"])
def test_each_pass_agrees_with_the_truth_and_ends_on_its_dump(name):
    path, truth = CORPUS / f"paddle/logs/{name}.log", json.loads(corpus_text(f"paddle/logs/{name}.truth.json"))
    (series,), cursor = open_input(str(path)), irstep.load(path)
    assert [(record.name, record.changed, record.end.ops) for record in cursor.trace.passes if record.start.listed] == [
        (entry["pass"], entry["changed"], entry["ops_after"]) for entry in truth["passes"]
    ]
    listed = [dumped for dumped in series.passes if dumped.listed]
    assert [dumped.after.first_line - 2 for dumped in listed] == [entry["line_after"] for entry in truth["passes"]]
    assert [d.name for d in series.passes if not d.listed] == ["pd_op_to_kernel_pass"] * name.startswith("inference")
    for dumped, record in zip(series.passes, cursor.trace.passes, strict=True):
        cursor.seek_end(record)
        assert cursor.module.text() == dumped.after.read()


@needs_corpus
def test_each_program_that_the_executor_lowers_is_a_series():
    found = open_input(str(CORPUS / "paddle/logs/executor_print_ir.log"))
    dumps = [file for series in found for file in (series.first, *(dumped.after for dumped in series.passes))]
    assert [(file.first_line, FORMAT.count(FORMAT.read(file.read())).ops) for file in dumps] == [
        (56, 39),
        (98, 39),
        (2, 23),
        (28, 23),
    ]


def test_noise_inside_a_dump_is_ignored():
    noisy = CHANGED.replace("    (%1)", f"{GLOG}    (%1)").replace("output_name", f"output{GLOG}_name")
    (series,) = split(dump("before", "a", target="pd_op.if"), GLOG, dump("after", "a", noisy, "pd_op.if"))
    (dumped,) = series.passes
    assert (dumped.target, dumped.after.read()) == ("pd_op.if", CHANGED.replace("    (%1)", "\n    (%1)"))


def test_a_cut_off_log_keeps_its_whole_passes():
    text = "".join([dump("before", "a"), dump("after", "a", CHANGED), dump("before", "b", CHANGED)])
    text += dump("after", "b", CHANGED[:90]).rstrip()
    trace = irstep.parse(text).trace
    assert [(record.name, record.changed, record.end.ops) for record in trace.passes] == [
        ("a", True, 3),
        ("b", None, 3),
    ]
    assert [finding.line for finding in trace.findings] == [text.count("\n") + 1]


def test_a_log_cut_off_in_its_first_dump_says_so():
    with pytest.raises(irstep.errors.InputError, match="cut off"):
        irstep.parse(dump("before", "a", PIR[:90]))


def test_a_pass_that_raises_has_its_error():
    (series,) = split(dump("before", "a"), "Traceback (most recent call last):\nValueError: (InvalidArgument) no\n")
    assert [(d.name, d.after, d.diagnostic) for d in series.passes] == [("a", None, "ValueError: (InvalidArgument) no")]


def test_printing_that_was_switched_on_twice_shows_each_pass_once():
    (series,) = split(dump("before", "a") * 2, dump("after", "a", CHANGED) * 2)
    assert [(dumped.name, dumped.before_known, dumped.after.read()) for dumped in series.passes] == [
        ("a", True, CHANGED)
    ]


def test_another_program_starts_another_series():
    other = PIR.replace('name:"x"', 'name:"z"')
    found = split(dump("before", "a"), dump("after", "a"), dump("before", "b", other), dump("after", "b", other))
    assert [[dumped.name for dumped in series.passes] for series in found] == [["a"], ["b"]]


def test_a_program_is_no_log_and_a_log_no_program():
    assert split(PIR) == []
    assert not FORMAT.recognizes(PIR + dump("before", "a"))


def test_a_program_that_a_pass_lowers_on_the_side_does_not_cut_the_run():
    other = PIR.replace('name:"', 'name:"folded_')
    lowering = f"IR before lowering = {other}\nIR after lowering = {other}\n"
    found = split(dump("before", "fold"), lowering, dump("after", "fold", CHANGED))
    assert {series.name: [(d.name, d.after.read(), d.before_known) for d in series.passes] for series in found} == {
        "program 1": [("fold", CHANGED, True)],
        "program 2": [("pd_op_to_kernel_pass", other, True)],
    }


def test_the_passes_after_kernel_lowering_continue_their_program():
    lowered = PIR.replace('"pd_op.tanh"', '"tanh(phi_kernel)"')
    in_place, rule = lowered.replace("tanh(", "tanh_("), "-" * 19
    one = f"IR before lowering = {PIR}\nIR after lowering = {lowered}\nIR After inplace {rule}\n{in_place}\n"
    found = split(f"IR After FusedBnAddActPass {rule}\n{CHANGED}\n", one, one)
    assert [(series.first.read(), [(each.name, each.after.read()) for each in series.passes]) for series in found] == [
        (PIR, [("pd_op_to_kernel_pass", lowered), ("inplace", in_place)])
    ] * 2
    assert all(each.before_known for series in found for each in series.passes)
