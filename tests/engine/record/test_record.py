import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irstep.errors import IrstepError
from irstep.inputs import open_input
from irstep.record import record
from irstep.record.relay import MLIR_ERRORS, PADDLE_OUTPUT, Sorter
from samples import MINDSPORE, MLIR, MLIR_LOG, PIR

MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

DUMPING = f"""
import os, pathlib, sys, time
for name in ("00_parse_0000.ir", "01_inline_0002.ir"):
    dump = pathlib.Path(os.environ["MS_DEV_SAVE_GRAPHS_PATH"], name)
    dump.write_text({MINDSPORE!r})
    dump.chmod(0o400)
"""


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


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


def test_the_users_own_settings_survive(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("XLA_FLAGS", "--xla_mine")
    with record(python("import os; print(*os.environ['XLA_FLAGS'].split()[:2])")):
        assert capfd.readouterr().out.startswith("mine\n--xla_mine --xla_dump_to=")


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
        (MLIR_ERRORS, MLIR_LOG, "a.mlir:3:5: error: no\n    %0 = x\n    ^\n #0 0x7f crash\n"),
        (PADDLE_OUTPUT, f"IR before lowering = {PIR}\n", "  indented\n{\n}\nIR be\nloss 0.5\r"),
    ],
)
@given(cuts=st.lists(st.integers(0, 1500)))
def test_dumps_are_kept_from_the_user_however_the_output_is_cut(stream, dump, other, cuts):
    output = f"start\n{dump}{other}".encode()
    places = sorted({0, len(output), *(cut % len(output) for cut in cuts)})
    sorter = Sorter(stream)
    chunks = [output[start:stop] for start, stop in zip(places, [*places[1:], len(output)], strict=True)]
    shown, logged = map(b"".join, zip(*map(sorter.sort, chunks), strict=True))
    assert shown.decode() == f"start\n{other}"
    assert logged == (output if stream.keep_the_rest else dump.encode())


@pytest.mark.skipif(not MLIR_OPT, reason="mlir-opt is not installed")
def test_the_real_mlir_opt(tmp_path, capfd):
    (tmp_path / "in.mlir").write_text(MLIR)
    command = [MLIR_OPT, str(tmp_path / "in.mlir"), "--pass-pipeline=builtin.module(func.func(cse,canonicalize))"]
    with record(command) as (status, path):
        assert (status, passes_in(path)) == (0, ["cse", "canonicalize"])
        assert open_input(path)[0].first.read().strip() == MLIR.strip()
    assert capfd.readouterr() == (subprocess.check_output(command, text=True), "")


@pytest.mark.skipif(not find_spec("jax"), reason="jax is not installed")
def test_the_real_jax():
    with record(python("import jax; jax.jit(lambda x: jax.numpy.tanh(x) + x)(1.0)")) as (status, path):
        assert (status, open_input(path)[0].format) == (0, "hlo")
