"""Directories and archives, and picking a snapshot out of a run."""

import gzip
import io
import random
import shutil
import tarfile
import tracemalloc
import zipfile

import pytest

from damage import damaged
from irstep import limits
from irstep.errors import InputError
from irstep.inputs import open_input, pick_snapshot
from samples import HLO, MINDSPORE, MLIR

DUMPS = ["00_parse_0000.ir", "01_inline_0002.ir", "02_cse_0004.ir", "03_inline_0006.ir"]


def dump_text(name):
    return MINDSPORE.replace("Default", name)


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "dumps"
    folder.mkdir()
    for name in DUMPS:
        (folder / name).write_text(dump_text(name))
    (folder / "kernel.o").write_bytes(bytes(500))
    (folder / f"._{DUMPS[1]}").write_bytes(b"\0\5\x16\7")
    return folder


def dumps_of(path):
    (series,) = open_input(str(path))
    return [(dump.name, dump.read()) for dump in [series.first, *(dumped.after for dumped in series.passes)]]


def tar_of(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, text in members:
            header = tarfile.TarInfo(name)
            header.size = len(text.encode())
            archive.addfile(header, io.BytesIO(text.encode()))
    return stream.getvalue()


EXPECTED = [(name, dump_text(name)) for name in DUMPS]


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "bztar", "zip"])
@pytest.mark.parametrize("wrapped", [True, False])
def test_an_archive_opens_like_its_directory(run, tmp_path, kind, wrapped):
    where = (tmp_path, "dumps") if wrapped else (run, ".")
    shutil.move(shutil.make_archive(tmp_path / "packed", kind, *where), tmp_path / "nameless")
    assert dumps_of(tmp_path / "nameless") == dumps_of(run) == EXPECTED


def test_compressed_dumps_in_a_directory(run):
    for name in DUMPS:
        (run / f"{name}.gz").write_bytes(gzip.compress((run / name).read_bytes()))
        (run / name).unlink()
    assert dumps_of(run) == EXPECTED


def test_a_link_that_loops_is_not_followed(run):
    (run / "again").symlink_to(run)
    assert dumps_of(run) == EXPECTED


def test_member_names_write_nothing(tmp_path, monkeypatch):
    (tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a" / "b")
    (tmp_path / "x.tar").write_bytes(tar_of([("../up.mlir", MLIR), (f"{tmp_path}/absolute.hlo", HLO)]))
    assert sorted(series.first.read() for series in open_input(str(tmp_path / "x.tar"))) == [HLO, MLIR]
    assert [file.name for file in tmp_path.rglob("*.*")] == ["x.tar"]


def test_memory_follows_the_distinct_contents(tmp_path):
    text = MINDSPORE + "# " + random.Random(0).randbytes(100_000).hex() + "\n"
    members = [(f"{n:02}_pass_{2 * n:04}.ir", text + "\n" * (n % 2)) for n in range(60)]
    (tmp_path / "x.tar").write_bytes(tar_of(members))
    open_input(str(tmp_path / "x.tar"))
    tracemalloc.start()
    (series,) = open_input(str(tmp_path / "x.tar"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(series.passes) == 59
    assert peak < 12 * len(text)


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 3), ("MAX_ARCHIVE_BYTES", 1000), ("MAX_TEXT_BYTES", 300)])
@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_limits_of_an_archive(run, tmp_path, monkeypatch, limit, value, kind):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="irstep's limit"):
        open_input(shutil.make_archive(tmp_path / "packed", kind, run))


def test_the_limit_of_a_directory(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    with pytest.raises(InputError, match="too many files"):
        open_input(str(run))


@pytest.mark.parametrize("size", [700, 1024, 2048, 2100])
def test_a_cut_tar_is_not_taken_for_a_shorter_run(tmp_path, size):
    (tmp_path / "x.tar").write_bytes(tar_of(EXPECTED)[:size])
    with pytest.raises(InputError, match="cut off or damaged"):
        open_input(str(tmp_path / "x.tar"))


@pytest.mark.parametrize("kind", ["gztar", "xztar", "zip"])
def test_a_damaged_archive_never_gives_other_text(run, tmp_path, kind):
    whole = tmp_path / shutil.make_archive(tmp_path / "packed", kind, run)
    for seed in range(50):
        (tmp_path / "x").write_bytes(damaged(whole.read_bytes(), seed))
        try:
            found = dumps_of(tmp_path / "x")
        except InputError:
            continue
        assert set(found) <= set(EXPECTED)


def test_loose_files_are_a_series_each(tmp_path):
    with zipfile.ZipFile(tmp_path / "bug.zip", "w") as archive:
        for name, text in {"a.mlir": MLIR, "b.hlo": HLO, "notes.txt": "see a"}.items():
            archive.writestr(name, text)
    assert [(series.name, series.format) for series in open_input(str(tmp_path / "bug.zip"))] == [
        ("a.mlir", "mlir"),
        ("b.hlo", "hlo"),
    ]


def test_an_empty_directory(tmp_path):
    with pytest.raises(InputError, match="it is empty"):
        open_input(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("02_cse_0004.ir", 2),
        ("02_cse_0004", 2),
        ("elsewhere/dumps/02_cse_0004.ir", 2),
        ("cse", 2),
        ("0006", 3),
        ("inline#1", 1),
        ("inline#2", 3),
        ("input", 0),
        ("parse", 0),
    ],
)
def test_picking_a_snapshot(run, name, index):
    assert pick_snapshot(open_input(str(run))[0], name).text == dump_text(DUMPS[index])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("inline", r"2 snapshots fit inline; pick one of inline#1 \(01_inline_0002.ir\), inline#2"),
        ("inline#3", "the last is inline#2"),
        ("csee", "the closest are cse"),
        ("", "there are 00_parse_0000.ir"),
    ],
)
def test_a_name_that_picks_no_single_snapshot(run, name, cause):
    with pytest.raises(InputError, match=cause):
        pick_snapshot(open_input(str(run))[0], name)
