"""The rows on recorded rewrites: how many become steps, and what recording them costs."""

import os
import subprocess
import time
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from statistics import median

import irstep
from benchmarks.inputs import CORPUS, ROOT, SCRATCH
from benchmarks.measure import IRSTEP, RUNS, BenchmarkRow, met, shown, timed, within
from irstep.textutil import counted

_ENVIRONMENTS = Path(os.environ.get("IRSTEP_COMPILERS", ROOT / ".venv" / "compilers"))
_STENCIL_PASSES = """--inline --canonicalize --cse --lower-affine --arith-expand --canonicalize --convert-scf-to-cf
--convert-math-to-llvm --finalize-memref-to-llvm --convert-arith-to-llvm --convert-func-to-llvm --convert-cf-to-llvm"""
_IREE_FLAGS = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"
_MLIR_UNREPORTED = "fold", "erase unused", "merge constants", "simplify regions"
_LEAST_NAMED = 0.95
_MOST_TIMES, _MOST_EXTRA_SECONDS = 1.5, 2.0
_MOST_SECONDS_TO_REPEAT = 4.0
"""A program whose two sides take longer than this together is run once for each."""
_TRACE, _DUMPS_ALONE = SCRATCH / "recorded.irstep", SCRATCH / "dumps_alone.irstep"


def python_with(compiler: str) -> Path:
    """The Python of an environment that `scripts/test-compilers` has installed."""
    return _ENVIRONMENTS / compiler / "bin" / "python"


def recording_row(what: str, command: Sequence[object], unreported: Container[str] = ()) -> BenchmarkRow:
    """Record a command with and without its rewrites, and judge its main series."""
    whole, alone = _in_turns(lambda: _record(command, _TRACE), lambda: _record(command, _DUMPS_ALONE, "--passes-only"))
    cost = BenchmarkRow(
        what,
        shown(whole),
        f"dumps alone {shown(alone)}",
        f"{whole / alone:.2f}×",
        f"{_MOST_TIMES:g}× + {_MOST_EXTRA_SECONDS:g} s",
        met(whole <= _MOST_TIMES * alone + _MOST_EXTRA_SECONDS),
    )
    return _with_share(cost, unreported)


def _in_turns(ours: Callable[[], float], theirs: Callable[[], float]) -> tuple[float, float]:
    """The median times of two sides, which have equally many runs. Ours is first, so a cold disk counts against it."""
    times = [(ours(), theirs())]
    if sum(times[0]) <= _MOST_SECONDS_TO_REPEAT:
        times += [(ours(), theirs()) for _ in range(RUNS - 1)]
    return median(one for one, _ in times), median(other for _, other in times)


def _with_share(cost: BenchmarkRow, unreported: Container[str] = ()) -> BenchmarkRow:
    """Adds how many of the last recording's reported rewrites have a step, and how many changing passes are recorded.

    `unreported` are the rules of recorded steps that irstep works out itself.
    """
    trace = irstep.load(_TRACE).trace
    reported = sum(record.end.reported for record in trace.passes if record.end)
    named = sum(step.origin == "recorded" and step.rule not in unreported for step in trace.steps)
    share = named / max(reported, 1)
    changing = [record.start for record in trace.passes if record.steps and record.start.listed]
    known = sum(start.origin in ("recorded", "confirmed") for start in changing)
    passes = f"{known} of {len(changing)} pass{'es' * (len(changing) != 1)}"
    return cost._replace(
        irstep=f"{named:,} of {counted(reported, 'rewrite')}, {passes}; {cost.irstep}",
        ratio=f"{share:.1%}; {cost.ratio}",
        target=f"{_LEAST_NAMED:.0%}; {cost.target}",
        met=f"{met(share >= _LEAST_NAMED)}; {cost.met}",
    )


def _record(command: Sequence[object], trace: Path, *options: str) -> float:
    return _seconds([IRSTEP, "record", *options, "-o", trace, "--", *command])


def _seconds(words: Sequence[object]) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, words)), cwd=SCRATCH, capture_output=True, check=True)
    return time.perf_counter() - start


def _load_from_disk(compiler: str) -> None:
    """Import a large compiler once, so that neither side of its first row waits for the disk."""
    _seconds([python_with(compiler), "-c", f"import {compiler}"])


def xla() -> Iterator[BenchmarkRow]:
    _load_from_disk("jax")
    programs = {
        "an expression": [CORPUS / "recorded" / "xla" / "input.py"],
        "an MLP's step": [CORPUS / "work" / "jax_mlp.py"],
        "a transformer's step": [CORPUS / "work" / "jax_transformer.py", "f32", 2, "compile"],
        "a gradient with loops": [Path(__file__).with_name("control_flow.py")],
    }
    for name, arguments in programs.items():
        yield recording_row(f"XLA on {name}", [python_with("jax"), *arguments])


def mindspore() -> Iterator[BenchmarkRow]:
    _load_from_disk("mindspore")
    programs = {
        "a small net": CORPUS / "recorded" / "mindspore" / "input.py",
        "a CNN's step": CORPUS / "work" / "mindspore_train.py",
        "attention with a loop": Path(__file__).with_name("mindspore_blocks.py"),
    }
    for name, program in programs.items():
        yield recording_row(f"MindSpore on {name}", [python_with("mindspore"), program])


def paddle() -> Iterator[BenchmarkRow]:
    _load_from_disk("paddle")
    programs = {
        "three passes": CORPUS / "recorded" / "paddle" / "input.py",
        "a CNN's predictor": CORPUS / "work" / "paddle_infer.py",
        "a ResNet with an encoder": Path(__file__).with_name("paddle_resnet.py"),
    }
    for name, program in programs.items():
        yield recording_row(f"Paddle on {name}", [python_with("paddle"), program])


def triton() -> Iterator[BenchmarkRow]:
    programs: dict[str, list[object]] = {
        "an addition": [CORPUS / "recorded" / "triton" / "input.py"],
        "a matmul": [CORPUS / "work" / "triton_kernel.py"],
    }
    for name in ("a softmax", "a norm", "a transpose", "an attention"):
        programs[name] = [Path(__file__).with_name("triton_kernels.py"), name.split()[1]]
    for name, arguments in programs.items():
        yield recording_row(f"Triton on {name}", [python_with("iree"), *arguments])


def mlir() -> Iterator[BenchmarkRow]:
    recorded, work, tool = CORPUS / "recorded", CORPUS / "work", "mlir-opt-22"
    programs: dict[str, list[object]] = {
        "30 ops": [recorded / "canonicalize_30" / "input.mlir", "--canonicalize"],
        "225 ops": [recorded / "canonicalize_225" / "input.mlir", "--canonicalize"],
        "two conversions": [recorded / "conversion" / "input.mlir", "--convert-scf-to-cf", "--convert-arith-to-llvm"],
        "a matmul's pipeline": [work / "matmul.mlir", *(work / "matmul.pipeline.txt").read_text().split()],
        "a stencil's pipeline": [Path(__file__).with_name("stencil.mlir"), *_STENCIL_PASSES.split()],
    }
    for name, arguments in programs.items():
        yield recording_row(f"mlir-opt on {name}", [tool, *arguments, "-o", os.devnull], unreported=_MLIR_UNREPORTED)
    iree = [python_with("iree").with_name("iree-compile"), work / "iree_input.mlir", *_IREE_FLAGS, "-o", os.devnull]
    yield recording_row("iree-compile on a small network", iree, unreported=_MLIR_UNREPORTED)
    _record([tool, *programs["225 ops"], "-o", os.devnull], _DUMPS_ALONE, "--passes-only")
    setup = (
        "import irstep\nfrom irstep.runs.rerunning import rerun_passes\n"
        "from irstep_viewer.collector import tune_for_batch_work\n"
        "tune_for_batch_work()  # as the window's worker and the command do\n"
        "trace = irstep.load(path).trace"
    )
    seconds = timed(setup, f"rerun_passes(trace, [0], [{tool!r}], len)", _DUMPS_ALONE)
    yield within("Step into a canonicalize of 49 patterns", seconds, 1.0)


def pytorch() -> Iterator[BenchmarkRow]:
    """Twelve transformer blocks, against the same script alone. Both find their kernels in Inductor's cache."""
    command = [python_with("torch"), ROOT / "tests" / "fixtures" / "torch" / "block.py", "infer", 12]
    without_cache = ["env", "TORCHINDUCTOR_FX_GRAPH_CACHE=0", *command]
    _seconds(without_cache)  # this builds the kernels
    whole, plain = _in_turns(lambda: _record(command, _TRACE), lambda: _seconds(without_cache))
    figures = shown(whole), f"plain {shown(plain)}", f"{whole / plain:.2f}×", "1.3×", met(whole <= 1.3 * plain)
    yield _with_share(BenchmarkRow("Inductor on 1,000 nodes", *figures))


COMPILERS = [mindspore, mlir, paddle, pytorch, triton, xla]


def rows() -> Iterator[BenchmarkRow]:
    for compiler in COMPILERS:
        yield from compiler()
