"""The files that are timed: unpacked from the corpus, or made here."""

import lzma
import random
import subprocess
import tarfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import PEERS_PYTHON

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT.parent / "shared" / "tools"
CORPUS = ROOT.parent / "shared" / "corpus"
_KEPT = TemporaryDirectory(prefix="irstep-bench-")
SCRATCH = Path(_KEPT.name)
_TYPE = "tensor<8xf32>"


@cache
def unpacked(name: str) -> Path:
    source = next(CORPUS.rglob(f"{name}.xz"))
    (SCRATCH / name).write_bytes(lzma.decompress(source.read_bytes()))
    return SCRATCH / name


@cache
def dump_directory(name: str) -> Path:
    with tarfile.open(next(CORPUS.rglob(f"{name}.tar.xz"))) as archive:
        archive.extractall(SCRATCH, filter="data")
    return SCRATCH / name


@cache
def training_step(layers: int) -> Path:
    """A model that the corpus lacks, lowered by JAX. Its generic form lies beside it."""
    path = SCRATCH / f"mixer_{layers}.mlir"
    subprocess.run([PEERS_PYTHON, Path(__file__).with_name("mixer.py"), str(layers), path], check=True)
    return path


@cache
def arithmetic(ops: int) -> Path:
    """Straight-line code in which about a third of the ops repeat an earlier one."""
    chance, lines, made = random.Random(1), [], []
    names = ["%a", "%b"]
    for number in range(ops):
        fresh = f"arith.{chance.choice(['addi', 'muli', 'subi'])} {names[-1]}, {chance.choice(names[-20:])} : i32"
        made.append(chance.choice(made[-20:]) if made and chance.random() < 1 / 3 else fresh)
        lines.append(f"%{number} = {made[-1]}")
        names.append(f"%{number}")
    text = "\n".join(["func.func @main(%a: i32, %b: i32) -> i32 {", *lines, f"func.return {names[-1]} : i32", "}\n"])
    return _written(f"arith_{ops}", text)


def odd_shapes() -> Iterator[tuple[str, Path]]:
    yield "one constant with 10,000 users", _written("shared", _chain(10_000, lambda last: f"add {last}, %c"))
    yield "a chain of 100,000 ops", _written("chain", _chain(100_000, lambda last: f"tanh {last}"))
    leaves = [f"%{n} = stablehlo.tanh %x : {_TYPE}" for n in range(5_000)]
    operands, types = ", ".join(f"%{n}" for n in range(5_000)), ", ".join([_TYPE] * 5_000)
    joined = f'%r = "demo.join"({operands}) : ({types}) -> {_TYPE}'
    yield "one op with 5,000 operands", _written("wide", _function("main", [*leaves, joined], "%r"))
    functions = "".join(_chain(5, lambda last: f"tanh {last}", f"f{n}") for n in range(2_000))
    yield "2,000 small functions", _written("functions", functions)
    opening = [f'%{n} = stablehlo.tanh %x : {_TYPE}\n"demo.box"() ({{' for n in range(1_000)]
    closing = ['"demo.yield"() : () -> ()\n}) : () -> ()'] * 1_000
    yield "regions 1,000 deep", _written("deep", _function("main", opening + closing, "%0"))


def _chain(length: int, link: Callable[[str], str], name: str = "main") -> str:
    lines = (f"%{n} = stablehlo.{link(f'%{n - 1}' if n else '%x')} : {_TYPE}" for n in range(length))
    return _function(name, [f"%c = stablehlo.constant dense<1.0> : {_TYPE}", *lines], f"%{length - 1}")


def _function(name: str, lines: Iterable[str], result: str) -> str:
    return "\n".join([f"func.func @{name}(%x: {_TYPE}) -> {_TYPE} {{", *lines, f"return {result} : {_TYPE}", "}\n"])


def _written(name: str, text: str) -> Path:
    (SCRATCH / f"{name}.mlir").write_text(text)
    return SCRATCH / f"{name}.mlir"
