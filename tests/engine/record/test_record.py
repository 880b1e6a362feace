import ast
import inspect
import json
import os
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irstep.errors import IrstepError
from irstep.formats.mlir.recording.recorder import mlir_errors
from irstep.formats.pir.recording.recorder import LOWERING_DUMP
from irstep.inputs import open_input
from irstep.record import Diversion, Recorder, record, recorded_compilers
from irstep.record.relay import OutputSplitter
from irstep.registry import find_format
from samples import HLO, MINDSPORE, MLIR_LOG, PIR

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

GETENV = (
    "import ctypes; c = ctypes.CDLL(None).getenv; c.restype = ctypes.c_char_p; "
    "getenv = lambda n: c(n.encode()).decode()"
)
DUMPING = f"""
import os, pathlib, sys, time
{GETENV}
for name in ("00_parse_0000.ir", "01_inline_0002.ir"):
    dump = pathlib.Path(getenv("MS_DEV_SAVE_GRAPHS_PATH"), name)
    dump.parent.mkdir(exist_ok=True)
    dump.write_text({MINDSPORE!r})
    dump.chmod(0o400)
"""


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def irstep(*arguments):
    command = [sys.executable, "-m", "irstep_viewer", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def passes_in(path):
    return [dumped.name for dumped in open_input(path)[0].passes]


def test_output_and_status_pass_through_and_no_dumps_stay(capfd):
    code = DUMPING + "print(sys.argv[1], end=''); print('warning', file=sys.stderr); sys.exit(7)"
    with record(python(code, "$HOME; `id` *")) as (status, path):
        assert (status, passes_in(path)) == (7, ["inline"])
    assert capfd.readouterr() == ("$HOME; `id` *", "warning\n")
    assert not Path(path).exists()


@posix_only
def test_the_dumps_of_a_crash():
    with record(python(DUMPING + "os.kill(os.getpid(), 9)")) as (status, path):
        assert (status, passes_in(path)) == (137, ["inline"])


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_command_and_keeps_the_run(tmp_path, number):
    command = python(DUMPING + "print('ready'); time.sleep(60)")
    process = subprocess.Popen(
        [sys.executable, "-m", "irstep_viewer", "record", "-o", tmp_path / "run.irstep", "--", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    )
    with process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert passes_in(str(tmp_path / "run.irstep")) == ["inline"]
    assert [file.name for file in tmp_path.iterdir()] == ["run.irstep"]


def test_dumps_are_kept_where_asked_and_never_mixed(tmp_path):
    with record(python(DUMPING), keep=tmp_path / "kept"):
        pass
    assert passes_in(str(tmp_path / "kept")) == ["inline"]
    with pytest.raises(IrstepError, match="not empty"), record(python(DUMPING), keep=tmp_path / "kept"):
        pass


def test_a_command_that_dumps_nothing_or_does_not_exist():
    with record(python("")) as recording:
        assert recording == (0, None)
    with pytest.raises(IrstepError, match="cannot run this"), record(["no-such-compiler"]):
        pass


def test_what_runs_in_the_users_python_suits_an_old_one_without_irstep():
    engine = Path(inspect.getfile(Recorder)).parents[1]
    files = [
        *engine.glob("record/hooks/*.py"),
        *engine.glob("record/startup/*.py"),
        *engine.glob("formats/*/recording/hooks.py"),
        *engine.glob("formats/*/recording/hooks/*.py"),
    ]
    assert len(files) > 5
    for file in files:
        imports = [
            node for node in ast.parse(file.read_text(), feature_version=(3, 7)).body if "Import" in type(node).__name__
        ]
        assert "irstep" not in "".join(map(ast.unparse, imports)), file


def test_the_users_own_sitecustomize_runs(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with record(python("")):
        assert capfd.readouterr().out == "mine\n"


@posix_only
def test_the_program_sees_its_own_variables_and_native_code_sees_ours_too(monkeypatch, capfd):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    code = f"import os; print(os.environ.setdefault('XLA_FLAGS', '--xla_mine')); {GETENV}; print(getenv('XLA_FLAGS'))"
    with record(python(code)):
        seen, native = capfd.readouterr().out.splitlines()
    assert seen == "--xla_mine"
    assert [flag.partition("=")[0] for flag in native.split()] == [
        "--xla_mine",
        "--xla_dump_hlo_as_text",
        "--xla_dump_hlo_pass_re",
        "--xla_dump_to",
    ]


@posix_only
@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([sys.executable, '-c', sys.argv[1]])",
        "os.wait() if os.fork() else exec(sys.argv[1]) or os._exit(0)",
    ],
)
def test_each_process_is_a_series(start):
    with record(python(f"import os, subprocess, sys\nfor _ in range(2): {start}", DUMPING)) as (status, path):
        first, second = open_input(path)
        assert (status, second.name) == (0, f"{first.name}#2")
        assert [len(series.passes) for series in (first, second)] == [1, 1]


@posix_only
@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("raise ValueError('bad\\nshape')", 1, "the command exited with status 1: ValueError: bad shape"),
        (
            "os.write(2, b'a.cc:3] Check failed: x\\nstack'); os.kill(os.getpid(), 9)",
            137,
            "the command was ended by SIGKILL (status 137): a.cc:3] Check failed: x",
        ),
        (
            "os.write(2, b'Stack dump:\\n#9 0x1 _start'); os.kill(os.getpid(), 9)",
            137,
            "the command was ended by SIGKILL (status 137)",
        ),
        ("os.write(2, b'slow'); sys.exit(3)", 3, "the command exited with status 3: its last message was: slow"),
    ],
)
@pytest.mark.parametrize("dumps", [DUMPING, DUMPING.replace(', "01_inline_0002.ir"', ",")], ids=["passes", "one dump"])
def test_a_command_that_died_is_a_finding_of_the_stored_trace(tmp_path, dumps, ending, status, message):
    assert irstep("record", "-o", tmp_path / "run.irstep", "--", *python(dumps + ending)).returncode == status
    done = irstep("check", tmp_path / "run.irstep", "--json")
    problems = [
        (problem["kind"], problem["place"], problem["message"]) for problem in json.loads(done.stdout)["problems"]
    ]
    assert (done.returncode, problems) == (1, [("compiler", "the end of the run", message)])


@pytest.mark.parametrize("name", ["missing/run.irstep", "x" * 300 + ".irstep", "file/run.irstep"], ids=len)
def test_an_unwritable_trace_is_refused_before_the_command_runs(tmp_path, name):
    (tmp_path / "file").touch()
    done = irstep("record", "-o", tmp_path / name, "--", *python("print('ran')"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write this" in done.stderr


@posix_only
def test_the_dumps_stay_if_the_trace_cannot_be_written_after_all(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "out").mkdir()
    done = irstep(
        "record", "-o", tmp_path / "out/run.irstep", "--", *python(DUMPING + "os.rmdir(sys.argv[1])", tmp_path / "out")
    )
    (kept,) = tmp_path.iterdir()
    assert (done.returncode, passes_in(str(kept))) == (2, ["inline"])
    assert f"the dumps are kept in {kept}" in done.stderr


@posix_only
def test_a_terminal_stays_a_terminal():
    ours, theirs = os.openpty()
    command = python("import os, sys; sys.exit(10 + os.isatty(1) + os.isatty(2))")
    done = subprocess.run(
        [sys.executable, "-m", "irstep_viewer", "record", "--", *command], stdout=theirs, stderr=theirs
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 12


@posix_only
def test_a_format_brings_its_own_recorder(tmp_path, monkeypatch, capfd):
    (tmp_path / "hooks.py").write_text(
        "import sys\n"
        "def switch_on(process, output):\n    process.divert(output)\n    sys.modules['toy'].dumping = True\n"
        "def broken(process):\n    raise KeyError('moved')\n"
    )
    (tmp_path / "toy.py").write_text("dumping = False")
    hooks = runpy.run_path(str(tmp_path / "hooks.py"))

    class ToyRecorder(Recorder):
        compilers = ("Toy",)

        def prepare(self, launch):
            launch.add_hook(hooks["broken"], after_import="toy")
            launch.add_hook(hooks["switch_on"], after_import="toy", output=mlir_errors())

    monkeypatch.setattr(find_format("cinn"), "recorder", ToyRecorder)
    monkeypatch.chdir(tmp_path)
    assert "Toy" in recorded_compilers()
    code = f"import os, toy; os.write(2, {MLIR_LOG!r}.encode() * toy.dumping + b'last words'); os._exit(0)"
    script = f"{shlex.join(python(code))} 2>&1 | cat >errors.txt"
    with record(["sh", "-c", script]) as (status, path):
        assert (status, passes_in(path)) == (0, [dumped.name for dumped in open_input("x", text=MLIR_LOG)[0].passes])
    assert (tmp_path / "errors.txt").read_text() == "last words"
    assert capfd.readouterr() == ("", "irstep: some dumps of toy were not recorded: KeyError: 'moved'\n")


@pytest.mark.parametrize(("split", "mode"), [(True, "1"), (False, "off")])
def test_splitting_substitutions_reaches_mindspores_configuration(tmp_path, monkeypatch, capfd, split, mode):
    (tmp_path / "mindspore/graph/_parse").mkdir(parents=True)
    (tmp_path / "mindspore/__init__.py").touch()
    (tmp_path / "mindspore/graph/_parse/compile_config.py").write_text("TRAVERSE_SUBSTITUTIONS_MODE = 'off'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = "from mindspore.graph._parse import compile_config as c; print(c.TRAVERSE_SUBSTITUTIONS_MODE)"
    with record(python(code), split_substitutions=split):
        assert capfd.readouterr() == (f"{mode}\n", "")


@pytest.mark.parametrize(
    ("stream", "dump", "other"),
    [
        (mlir_errors(), MLIR_LOG, "a.mlir:3:5: error: no\n    %0 = x\n    ^\n #0 0x7f crash\n"),
        (Diversion(1, (LOWERING_DUMP,)), f"IR before lowering = {PIR}\n", "  indented\n{\n}\nIR be\nloss 0.5\r"),
        (
            Diversion(1, (LOWERING_DUMP,)),
            f"IR After inplace {'-' * 19}\n{PIR}\nSplited Program (fwd | bwd): \nForwardProgram is :\n{PIR}",
            "IR After training\n",
        ),
    ],
)
@given(cuts=st.lists(st.integers(0, 1500)))
def test_dumps_are_kept_from_the_user_however_the_output_is_cut(stream, dump, other, cuts):
    output = f"start\n{dump}{other}".encode()
    places = sorted({0, len(output), *(cut % len(output) for cut in cuts)})
    sorter = OutputSplitter(stream)
    chunks = [output[start:stop] for start, stop in zip(places, [*places[1:], len(output)], strict=True)]
    shown, logged = map(b"".join, zip(*map(sorter.sort, chunks), strict=True))
    assert shown.decode() == f"start\n{other}"
    assert logged == (output if stream.keep_the_rest else dump.encode())


def test_xla_files_without_the_modules_name_or_with_a_timestamp(tmp_path):
    ends = [
        "jit_f.before_optimizations",
        "0000.main.after_pipeline-start.before_cse",
        "jit_f.0001.main.after_cse.before_dce",
    ]
    for timestamp in ("17.", "18."):
        for end in ends:
            (tmp_path / f"{timestamp}module_0000.{end}.txt").write_text(HLO)
    found = [(series.name, [dumped.name for dumped in series.passes]) for series in open_input(str(tmp_path))]
    assert found == [(name, ["before main", "cse"]) for name in ("module_0000.jit_f", "module_0000.jit_f#2")]
