"""A file gives the same IR however it was saved, packed or pasted."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys

import pytest

from corpus import CORPUS, corpus_files, corpus_text, needs_corpus
from damage import damaged
from irstep import Format, limits, registry
from irstep.errors import InputError
from irstep.inputs import open_input, read_text
from irstep.registry import find_format
from irstep.zstd import zstd
from samples import BY_FORMAT, HLO, MLIR, MLIR_LOG


@pytest.fixture
def opened(tmp_path):
    def open_bytes(data, name="model.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return open_input(str(tmp_path / name))

    return open_bytes


def each_line(prefix):
    return lambda text: "".join(prefix(n) + line for n, line in enumerate(text.splitlines(keepends=True), 1))


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "colours": each_line(lambda n: "\x1b[1;35m\x1b[0m\x1b[K"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "ci": each_line(lambda n: f"2026-03-01T10:00:{n:02}.1234567Z "),
    "glog": each_line(lambda n: f"{'IW'[n % 2]}0301 10:00:00.{n:06} {n * 997:>5} ir_print.cc:{n * 9}] "),
    "logging": each_line(lambda n: f"Mar {n:>2} 10:00:00,12 [{'INFO' if n % 3 else 'DEBUG':<5}] root: "),
    "docker": each_line(lambda n: f"#12 {n / 3:.3f} "),
    "compose": each_line(lambda n: "trainer-1  | "),
    "rank": each_line(lambda n: "[rank0]:"),
    "cat -n": each_line(lambda n: f"{n:>6}\t"),
    "mail": lambda text: each_line(lambda n: "> ")(text).replace("\n> \n", "\n>\n"),
    "pytest": each_line(lambda n: "E       "),
    "first line": lambda text: "I0301 10:00:00.123456  4711 lower.cc:88] After lowering: " + text,
}


@pytest.mark.parametrize("format", BY_FORMAT)
@pytest.mark.parametrize("way", SAVED)
def test_the_way_of_saving_changes_nothing(opened, format, way):
    (series,) = opened(SAVED[way](BY_FORMAT[format]))
    assert (series.format, series.first.read(), series.first.first_line) == (format, BY_FORMAT[format], 1)


@pytest.mark.parametrize("way", [way for way in SAVED if way != "first line"])
def test_the_way_of_saving_a_log_changes_nothing(opened, way):
    def summary(series):
        return [(dumped.name, dumped.after.read(), dumped.after.first_line) for dumped in series.passes]

    expected = summary(opened(MLIR_LOG)[0])
    assert [name for name, *_ in expected] == ["canonicalize", "cse"]
    assert summary(opened(SAVED[way](MLIR_LOG))[0]) == expected


def test_powershells_record_around_standard_error_is_dropped(opened):
    first, rest = MLIR_LOG.split("\n", 1)
    record = (
        "At line:1 char:1\n+ mlir-opt a.mlir 2> a.log\n+ ~~~~~~~~~~~~~~~~~~~~~~~~\n"
        "    + CategoryInfo          : NotSpecified: (// -----// IR:String) [], RemoteException\n"
        "    + FullyQualifiedErrorId : NativeCommandError\n \n"
    )
    (series,) = opened(f"mlir-opt.exe : {first}\n{record}{rest}".encode("utf-16"))
    assert series.first.read().strip() == MLIR.strip()
    assert [dumped.name for dumped in series.passes] == ["canonicalize", "cse"]


@pytest.mark.parametrize("format", BY_FORMAT)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("```mlir\n", "```\n"),
        ("I ran\n\n```sh\nmake dump\n```\nand got:\n~~~\n", "~~~\nAny idea? {thanks}\n"),
        ("```\n", ""),
        ("$ python train.py\nWARNING:root:no GPU found\nloading model.ckpt ...\n", "\nloss = 0.25\nDone.\n"),
    ],
)
def test_the_ir_is_found_inside_other_text_at_its_true_line(opened, format, before, after):
    (series,) = opened(before + BY_FORMAT[format] + after)
    assert (series.format, series.first.read()) == (format, BY_FORMAT[format])
    assert series.first.first_line == before.count("\n") + 1


@pytest.mark.parametrize("end", ["}) : () -> ()", "}) {a.b = 1} : () -> ()", "}) : () -> () loc(#loc)"])
def test_a_prefix_is_found_in_generic_mlir(opened, end):
    text = f'"builtin.module"() ({{\n  "a.b"() {{c = 1}} : () -> ()\n{end}\n'
    assert opened(SAVED["ci"](text))[0].first.read() == text


def test_each_code_block_is_a_series(opened):
    found = opened(f"Before:\n```\n{MLIR}```\nAfter:\n```\n{HLO}```\n", "bug.md")
    assert [(series.name, series.format) for series in found] == [("bug.md:3", "mlir"), ("bug.md:16", "hlo")]


@pytest.mark.parametrize(
    "text",
    [
        MLIR.replace("module {", "demo.modul {"),
        "serial for (i, 0, 4) {\n  B[i] = A[i]\n}\nint32 n = 4\n",
        MLIR + "func.fu",
        MLIR + "%9 = arith.addi %\n",
        MLIR + "func.func @cut_off(\n",
        MLIR + "// CHECK: {\n// CHECK: }\n// CHECK: }\n// CHECK: }\n",
        MLIR[: MLIR.index("    %3")] + "Segmentation fault\n",
    ],
)
def test_what_may_be_ir_is_never_dropped_as_noise(opened, text):
    assert opened(text)[0].first.read() == text


@needs_corpus
def test_clean_files_come_through_untouched():
    patterns = ("mlir/**/*.mlir", "hlo/*.hlo", "paddle/*.pir", "cinn/*.cinn", "mindspore/[rp][u]*/*.ir")
    files = [file for pattern in patterns for file in corpus_files(pattern) if "tree_dir" not in str(file)]
    assert len(files) > 50
    for file in files:
        assert open_input(str(file))[0].first.read() == corpus_text(file.relative_to(CORPUS)), file


def test_stray_bytes_stay_distinct_and_encodable(opened):
    text = opened(MLIR.encode().replace(b"@f", b'@"\xe9\xff\xed\xa0\x80"'))[0].first.read()
    assert '@"\\E9\\FF\\ED\\A0\\80"' in text


def test_a_string_keeps_its_no_break_space(opened):
    text = MLIR.replace("@f", '@"a\\"\xa0b"')
    assert opened(text.replace("func.func ", "func.func\xa0"))[0].first.read() == text


def test_pasted_text_is_cleaned_too():
    (series,) = open_input("pasted", text=f"\ufeff```\n{MLIR}// \ud800\n```".replace("\n", "\r\n"))
    assert series.first.read() == MLIR + "// \\ED\\A0\\80\n"


@pytest.mark.parametrize("name", ["plain.gz", "no suffix", "模型 é.MLIR", "trace.irstep", "dumps.tar"])
def test_the_name_does_not_matter(opened, name):
    assert opened(MLIR, name)[0].first.read() == opened(lzma.compress(MLIR.encode()), name)[0].first.read() == MLIR


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only valid names")
def test_a_name_that_is_not_unicode_can_be_shown(opened):
    assert opened(MLIR, "caf\udce9.mlir")[0].name == "caf\\xe9.mlir"


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(MLIR.encode("utf-16")))))
    assert read_text("-") == MLIR


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"dear reader\n", "not MindSpore IR"),
        (bytes(range(256)) * 9, "binary"),
        (b"ML\xefR\x0dMLIR22.1.8\0\x01", "MLIR bytecode; get text with `mlir-opt"),
        (b"ML\xefR\x0dStableHLO_v1.9.0\0", "StableHLO portable"),
        (b"\x14\0\0\0ORTM\0\0", "onnxruntime"),
        (b"\n\x010\x12\tMindSpore\x1a\x062.10.0", "MindIR"),
        (pickle.dumps({"a": 1}), "pickle"),
        (b"; ModuleID = 'a.c'\ndefine i32 @f(i32 %0) {\n  %2 = add i32 %0, 1\n  ret i32 %2\n}\n", "LLVM IR"),
        (b"define i32 @f(i32 %0) {\n  %2 = add i32 %0, 1\n  ret i32 %2\n}\n", "LLVM IR"),
        (b"{ lambda ; a:f32[4]. let\n    b:f32[4] = tanh a\n  in (b,) }\n", "jaxpr"),
        (b"graph(%x : Tensor):\n  %1 : Tensor = aten::relu(%x)\n  return (%1)\n", "TorchScript"),
        (b"digraph g {\n  a -> b\n}\n", "Graphviz"),
        (b"import jax\n\nprint({\n  1: 2,\n})\n", "irstep record"),
        (gzip.compress(MLIR.encode())[:-9], "cut off or damaged"),
    ],
)
def test_other_things_are_named(opened, data, cause):
    with pytest.raises(InputError, match=f"model.txt:1: .*{cause}"):
        opened(data)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.ir:1: no such file"):
        open_input(str(tmp_path / "gone.ir"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_after_decompression(opened, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 50_000)
    assert opened(pack(MLIR.encode().ljust(50_000)))[0].format == "mlir"
    with pytest.raises(InputError, match="too large"):
        opened(pack(MLIR.encode().ljust(50_001)))


def test_two_files_make_one_pass(tmp_path):
    for name, text in {"a": MLIR, "b": MLIR + "\n", "c": HLO, "log": MLIR_LOG}.items():
        (tmp_path / name).write_text(text)
    (series,) = open_input(str(tmp_path / "a"), against=str(tmp_path / "b"))
    assert [series.first.read(), *(dumped.after.read() for dumped in series.passes)] == [MLIR, MLIR + "\n"]
    with pytest.raises(InputError, match=r"c:1: this is XLA HLO, but .*a is MLIR"):
        open_input(str(tmp_path / "a"), against=str(tmp_path / "c"))
    with pytest.raises(InputError, match="log:1: this holds several IRs"):
        open_input(str(tmp_path / "a"), against=str(tmp_path / "log"))


@pytest.mark.parametrize("way", ["gzip", "xz", "bzip2", "zstd", "powershell"])
def test_damaged_bytes_give_encodable_text_or_an_error(opened, way):
    refused = 0
    for seed in range(40):
        try:
            opened(damaged(SAVED[way](MLIR), seed))[0].first.read().encode()
        except InputError:
            refused += 1
    assert refused > 20 or way == "powershell"


def test_the_file_behind_standard_input_is_never_overwritten(tmp_path):
    (tmp_path / "in.mlir").write_text(MLIR)
    command = [sys.executable, "-m", "irstep_viewer", "run", "-", "-p", "cse", "-o", tmp_path / "in.mlir"]
    with (tmp_path / "in.mlir").open() as given:
        done = subprocess.run(command, stdin=given, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "in.mlir").read_text()) == (2, MLIR)
    assert "it is the input" in done.stderr


class Listing(type(find_format("pir"))):
    """An installed format whose lines look like no built-in one's, and which says nothing about noise."""

    name = "listing"
    find_ir = Format.find_ir

    def recognizes(self, text):
        return text.startswith(("; ModuleID", "graph(%"))


@pytest.mark.parametrize(
    "text",
    [
        '; ModuleID = 1\ntarget triple = "x"\n@g = global 0\ndefine void @f() {\n  ret void\n}\ndeclare @p()\n',
        "graph(%x : Tensor):\n  %y : Tensor = aten::relu(%x)\n  return (%y)\n",
    ],
)
def test_an_installed_format_gets_every_line_of_its_text(opened, monkeypatch, text):
    monkeypatch.setattr(registry, "installed", lambda group: [Listing()])
    for pasted in (text, f"See:\n```\n{text}```\n"):
        assert [(series.format, series.first.read()) for series in opened(pasted)] == [("listing", text)]
