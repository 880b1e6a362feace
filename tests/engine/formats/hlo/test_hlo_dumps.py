import json

import pytest

import irstep
from corpus import CORPUS, corpus_text, needs_corpus
from irstep.formats.hlo import FORMAT
from irstep.inputs import open_input
from irstep.ir.dumps import TextFile
from samples import HLO


def sorted_dumps(*names, texts=None):
    texts = dict.fromkeys(names, HLO) | (texts or {})
    return FORMAT.sort_dumps([TextFile(name, name, text.__str__) for name, text in texts.items()], None)


@needs_corpus
@pytest.mark.parametrize("run", ["mlp_grad", "scan_rnn"])
def test_each_pass_agrees_with_the_truth_and_ends_on_its_dump(run):
    path, truth = CORPUS / f"hlo/dumps/{run}.tar.xz", json.loads(corpus_text(f"hlo/dumps/{run}.truth.json"))
    (series,), cursor = open_input(str(path)), irstep.load(path)
    first, *snapshots = truth["snapshots"]
    assert series.first.name.endswith(first["file"])
    for snapshot, dumped, record in zip(snapshots, series.passes, cursor.trace.passes, strict=True):
        assert dumped.after.name.endswith(snapshot["file"])
        assert dumped.listed == (snapshot.get("after", "pipeline-start") != "pipeline-start")
        assert not dumped.listed or (record.name, dumped.groups[-1]) == (snapshot["after"], snapshot["pipeline"])
        assert record.end.ops == snapshot["instructions"]
        if record.name != "propagate-call-metadata":  # It changes only metadata, which is no structure.
            assert record.changed == snapshot["text_changed"], record.name
        cursor.seek_end(record)
        assert cursor.module.text() == dumped.after.read()


@needs_corpus
def test_pipelines_nest():
    (series,) = open_input(str(CORPUS / "hlo/dumps/scan_rnn.tar.xz"))
    groups = {dumped.name: dumped.groups for dumped in series.passes}
    assert groups["dce"] == ("sharding-removal",)
    assert groups["algsimp"] == ("HLO_passes_through_layout_assignment", "simplification")
    assert groups["simplification"] == ("HLO_passes_through_layout_assignment",)
    assert groups["removing_unnecessary_copies"] == ("HLO_passes_after_layout_assignment", "copy-insertion")


def test_each_module_is_a_series_and_the_largest_is_first():
    larger = HLO.replace("  ROOT", "  sine.1 = f32[4]{0} sine(x.1)\n  ROOT")
    main, other = sorted_dumps(
        "module_0001.jit_add.before_optimizations.txt",
        "module_0007.Graph.1234.sm_8.0_gpu_after_optimizations.txt",
        "module_0007.Graph.1234.sm_8.0_gpu_after_optimizations-buffer-assignment.txt",
        texts={"module_0007.Graph.1234.before_optimizations.txt": larger},
    )
    assert (main.name, other.name, other.passes) == ("module_0007.Graph.1234", "module_0001.jit_add", [])
    assert [(dumped.name, dumped.listed) for dumped in main.passes] == [("optimizations", True)]


def test_a_filtered_run_blames_no_pass_for_the_work_of_others():
    (series,) = sorted_dumps(
        "module_0000.f.before_optimizations.txt",
        "module_0000.f.0000.late.after_cse.before_fusion.txt",
        "module_0000.f.0001.late.after_fusion.before_dce.txt",
    )
    assert [(dumped.name, dumped.before_known) for dumped in series.passes] == [("cse", False), ("fusion", True)]


@pytest.mark.parametrize("kept", [0, 30, len(HLO) - 3])
def test_a_dump_cut_off_by_a_crash_is_missing(kept):
    last = "module_0000.f.0000.late.after_cse.before_fusion.txt"
    (series,) = sorted_dumps("module_0000.f.before_optimizations.txt", texts={last: HLO[:kept]})
    assert (series.passes[0].after, series.cut_off[0]) == (None, last)


def test_other_files_are_no_run():
    assert sorted_dumps("notes.txt", "00_parse_0000.ir", "module_0000.f.debug_options") == []


def test_the_work_of_a_pass_before_its_own_pipeline_is_named_after_the_pass():
    names = [
        "0000.outer.after_pipeline-start.before_inline",
        "0001.outer.after_shard.before_partition",
        "0002.cleanup.after_pipeline-start.before_dce",
        "0003.outer.after_partition.before_simplify",
        "0004.simplify.after_pipeline-start.before_algsimp",
        "0005.outer.after_simplify.before_pipeline-end",
    ]
    (series,) = sorted_dumps(*(f"module_0000.f.{name}.txt" for name in names))
    assert [(dumped.name, dumped.groups) for dumped in series.passes[2:5]] == [
        ("partition until cleanup", ("outer",)),
        ("partition", ("outer",)),
        ("before simplify", ("outer", "simplify")),
    ]
