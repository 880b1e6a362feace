"""`record` on the real compilers: the run is recorded, and the command behaves as it does alone."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import irstep
from compilers import program, python_with
from irstep.inputs import open_input
from irstep.record import record
from samples import MLIR

OTHER_MLIR = "func.func @other(%a: i32) -> i32 {\n  %0 = arith.muli %a, %a : i32\n  return %0 : i32\n}\n"
JAX = """
import sys, jax, numpy
def f(x):
    return getattr(jax.numpy, sys.argv[1])(x) * 2
f.__name__ = "f" * int(sys.argv[2] if sys.argv[2:] else 1)
print(jax.jit(f)(numpy.ones(2, "f")))
"""
MINDSPORE = """
import sys, numpy, mindspore
mindspore.set_device("CPU")
if sys.argv[2:]:
    mindspore.set_context(save_graphs=1, save_graphs_path=sys.argv[2])
@mindspore.jit
def f(x, y):
    return x * 2 + y
print(f(mindspore.Tensor(numpy.ones(2, "f")), mindspore.Tensor(numpy.ones(int(sys.argv[1]), "f"))))
"""
PADDLE = """
import sys, paddle
paddle.enable_static()
main = paddle.static.Program()
with paddle.static.program_guard(main):
    x = paddle.static.data("x", [2], "float32")
    getattr(paddle, sys.argv[1])(x)
manager = paddle.pir.PassManager()
manager.add_pass("dead_code_elimination_pass", {})
if sys.argv[2:]:
    manager.enable_ir_printing()
manager.run(main)
print("done")
"""
TRITON = """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def scale(x, K: tl.constexpr):
    tl.store(x, tl.load(x) * K)
for k in (2, 3):
    source = triton.compiler.ASTSource(scale, {"x": "*fp32", "K": "constexpr"}, {"K": k})
    print(triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"])
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    texts = {"a.mlir": MLIR, "b.mlir": OTHER_MLIR, "j.py": JAX, "m.py": MINDSPORE, "p.py": PADDLE, "t.py": TRITON}
    for name, text in texts.items():
        Path(name).write_text(text)


def alone(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return done.returncode, done.stdout, done.stderr


def shell(script, **programs):
    return ["sh", "-c", script.format(**{name: shlex.quote(path) for name, path in programs.items()})]


def names(series):
    return [dumped.name for dumped in series.passes]


def texts(series):
    return [series.first.read(), *(dumped.after.read() for dumped in series.passes if dumped.after)]


def tree(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "own", [[], ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all"], ["--mlir-disable-threading"]]
)
def test_mlir_opt(own, capfd):
    command = [program("mlir-opt-22"), "a.mlir", "--pass-pipeline=builtin.module(cse,canonicalize)", *own]
    with record(command) as (status, path):
        (series,) = open_input(path)
        assert (names(series), series.first.read().strip()) == (["cse", "canonicalize"], MLIR.strip())
    assert (status, *capfd.readouterr()) == alone(command)


@pytest.mark.parametrize(
    "script",
    [
        "mlir-opt-22 a.mlir --cse; mlir-opt-22 --cse <b.mlir 2>&1 | cat",
        "mlir-opt-22 a.mlir --cse & mlir-opt-22 b.mlir --cse -o /dev/null; wait",
        "(cat a.mlir; echo // -----; cat b.mlir) | mlir-opt-22 --split-input-file --cse",
    ],
)
def test_two_mlir_programs_of_a_script_are_a_series_each(script, capfd):
    program("mlir-opt-22")
    with record(shell(script)) as (status, path):
        found = open_input(path)
        assert [names(series) for series in found] == [["cse"], ["cse"]]
        assert [{"@other" in text for text in texts(series)} for series in found] == [{False}, {True}]
    assert (status, *capfd.readouterr()) == alone(shell(script))


def test_a_program_that_only_sounds_like_an_mlir_tool_gets_no_flags(tmp_path, monkeypatch, capfd):
    Path("svg-opt").write_text('#!/bin/sh\necho "$@"; exit 3\n')
    Path("svg-opt").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with record(shell("svg-opt a b")) as recording:
        assert (recording, capfd.readouterr().out) == ((3, None), "a b\n")


def test_a_script_named_like_a_tool_runs_once_and_its_tools_are_recorded(tmp_path, monkeypatch):
    program("mlir-opt-22")
    Path("build-opt").write_text('#!/bin/sh\necho "$@" >> ran.txt\nmlir-opt-22 a.mlir --cse\n')
    Path("build-opt").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with record(shell("build-opt release")) as (status, path):
        assert (status, names(open_input(path)[0])) == (0, ["cse"])
    assert Path("ran.txt").read_text() == "release\n"


@pytest.mark.parametrize("own", [[], ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]])
def test_the_users_own_mlir_tree_arrives(own):
    command = [program("mlir-opt-22"), "a.mlir", "--cse", *own]
    alone([*command, "--mlir-print-ir-tree-dir=expected"])
    with record([*command, "--mlir-print-ir-tree-dir", "mine"]) as (status, path):
        assert (status, names(open_input(path)[0])) == (0, ["cse"])
    assert tree("mine") == tree("expected")
    assert bool(tree("mine")) == bool(own)


def test_iree_compile(capfd):
    tool = program(Path(python_with("iree")).with_name("iree-compile"))
    command = [tool, "b.mlir", "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx", "-o"]
    with record([*command, "recorded.vmfb"]) as (status, path):
        assert {"iree-vm-conversion", "canonicalize"} <= set(names(open_input(path)[0]))
    assert (status, *capfd.readouterr()) == alone([*command, "alone.vmfb"])
    assert Path("recorded.vmfb").read_bytes() == Path("alone.vmfb").read_bytes()


def test_each_triton_kernel_is_a_series_even_from_a_warm_cache(capfd):
    command = [python_with("iree"), "t.py"]
    expected = alone(command)
    with record(command) as (status, path):
        found = open_input(path)
        assert [series.name for series in found] == ["scale", "scale#2"]
        assert all("convert-triton-to-tritongpu" in names(series) for series in found)
    assert (status, *capfd.readouterr()) == expected


def test_the_users_own_triton_log_arrives(capfd):
    with record(["env", "MLIR_ENABLE_DUMP=1", "MLIR_DUMP_PATH=mine.log", python_with("iree"), "t.py"]) as (_, path):
        assert Path("mine.log").read_text().count("// IR Dump") == sum(
            len(series.passes) for series in open_input(path)
        )
    assert "IR Dump" not in capfd.readouterr().err


@pytest.mark.parametrize(
    "script",
    [
        "{python} j.py sin & {python} j.py tanh; wait",
        "{python} -E j.py sin; {python} -E j.py tanh",
        "export XLA_FLAGS=--xla_dump_to=mine; {python} j.py sin; {python} j.py tanh",
    ],
)
def test_two_jax_processes_are_a_series_each(script):
    with record(shell(script, python=python_with("jax"))) as (status, path):
        found = open_input(path)
        assert (status, [series.name for series in found]) == (0, ["module_0000.jit_f", "module_0000.jit_f#2"])
        assert sorted(tuple({"tanh(" in text for text in texts(series)}) for series in found) == [(False,), (True,)]


@pytest.mark.parametrize("where", ["file", "before import", "after import", "setdefault"])
def test_the_users_xla_flags_take_effect(where, monkeypatch, capfd):
    flag = "--xla_force_host_platform_device_count=3"
    Path("flags.txt").write_text(f"{flag}\n")
    if where == "file":
        monkeypatch.setenv("XLA_FLAGS", "flags.txt")
    start = {
        "before import": f"os.environ['XLA_FLAGS'] = '{flag}'",
        "after import": f"import jax; os.environ['XLA_FLAGS'] = '{flag}'",
        "setdefault": f"os.environ.setdefault('XLA_FLAGS', '{flag}')",
    }
    code = f"import os\n{start.get(where, '')}{JAX}print(jax.device_count())"
    with record([python_with("jax"), "-c", code, "sin"]) as (status, path):
        assert (status, capfd.readouterr().out.split()[-1]) == (0, "3")
        assert "fusion" in names(open_input(path)[0])


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--xla_dump_to=FOLDER", None),
        ("--xla_dump_to=FOLDER --xla_dump_hlo_as_proto", None),
        ("", {"xla_dump_to": "FOLDER"}),
    ],
)
def test_the_users_own_xla_dumps_arrive(flags, options):
    def command(folder):
        code = JAX.replace("jit(f)", f"jit(f, compiler_options={options})")
        return [
            word.replace("FOLDER", folder)
            for word in ("env", f"XLA_FLAGS={flags}", python_with("jax"), "-c", code, "sin")
        ]

    alone(command("expected"))
    with record(command("mine")) as (status, path):
        (series,) = open_input(path)
        assert (status, "fusion" in names(series)) == (0, True)
    assert tree("mine").keys() == tree("expected").keys() != set()


def test_a_module_whose_name_xla_leaves_out_of_long_file_names(capfd):
    with record([python_with("jax"), "j.py", "sin", "150"]) as (status, path):
        (series,) = open_input(path)
        assert {"layout-assignment", "fusion", "copy-insertion"} <= set(names(series))
    assert (status, capfd.readouterr().err) == (0, "")


def test_mindspore_processes_their_own_dumps_and_their_failure():
    script = "{python} m.py 2 mine; {python} m.py 3"
    python = python_with("mindspore")
    alone([python, "m.py", "2", "expected"])
    with record(shell(script, python=python)) as (status, path):
        found = open_input(path)
        assert status == 1
        assert re.match(r"the command exited with status 1: ValueError: .*broadcast", found[0].failure)
        assert sum("updatestate_loads_eliminate" in names(series) for series in found) == 1
        assert sum(series.name.endswith("analyze_fail.ir") for series in found) == 1
    mine, expected = ({re.sub(r"_\d{4}\b", "", name) for name in tree(folder)} for folder in ("mine", "expected"))
    assert mine == expected != set()


def test_paddle_processes_whose_output_goes_to_files():
    script = "{python} p.py sin >a.txt && {python} p.py tanh own >b.txt"
    with record(shell(script, python=python_with("paddle"))) as (status, path):
        found = open_input(path)
        assert (status, [names(series) for series in found]) == (0, [["dead_code_elimination_pass"]] * 2)
        assert ["tanh" in series.first.read() for series in found] == [False, True]
    assert Path("a.txt").read_text() == "done\n"
    assert (
        re.sub(r" \[id:\d+\]", "", Path("b.txt").read_text())
        == alone([python_with("paddle"), "p.py", "tanh", "own"])[1]
    )


@pytest.mark.parametrize(
    ("compiler", "text", "rule"),
    [
        ("mindspore", MINDSPORE + "mindspore.log.warning('careful')\nsys.exit(3)", "inline"),
        (
            "paddle",
            PADDLE.replace("getattr(paddle, sys.argv[1])(x)", "paddle.sin(paddle.scale(x, 1.0))").replace(
                "dead_code_elimination_pass", "identity_op_clean_pass"
            )
            + "print('\\n ', main)\nprint('careful', file=sys.stderr)\nsys.exit(3)",
            "RemoveUselessScalePattern",
        ),
    ],
    ids=["mindspore", "paddle"],
)
def test_patterns_are_named_and_their_log_stays_out_of_the_output(compiler, text, rule, capfd):
    Path("named.py").write_text(text)
    command = [python_with(compiler), "named.py", "2"][: 3 if compiler == "mindspore" else 2]
    status, output, errors = alone(command)
    with record(command) as recording:
        assert rule in [step.rule for step in irstep.load(recording.path).trace.steps if step.origin == "recorded"]
    shown = capfd.readouterr()
    assert (recording.status, re.sub(r" \[id:\d+\]", "", shown.out)) == (status, output)
    assert (status, shown.err.count("careful"), shown.err.count("\n")) == (3, 1, errors.count("\n"))


def test_an_iree_conversion_does_not_show_a_change_of_form_as_its_work():
    Path("fill.mlir").write_text(
        "func.func @f(%x: f32, %t: tensor<4xf32>) -> tensor<4xf32> {\n"
        "  %0 = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>\n"
        "  return %0 : tensor<4xf32>\n}\n"
    )
    tool = Path(python_with("iree")).with_name("iree-opt")
    with record([tool, "fill.mlir", "--iree-import-public", "-o", "out.mlir"]) as (_, path):
        cursor = irstep.load(path)
    steps = cursor.trace.steps
    assert [rule for step in steps for rule in (step.rule, *step.further_rules)] == [
        "FuncFuncOpPattern",
        "FuncReturnOpPattern",
    ]
    cursor.seek_end()
    assert {cursor.module.op(id).name for step in steps for id in step.change.erased} == {"func.func", "func.return"}
