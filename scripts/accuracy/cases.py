"""Pairs of IRs from real compilers, each with a second print whose locations say which op is which."""

import json
import os
import re
import subprocess
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from accuracy.mlir_programs import scalar_program, tensor_program

_ROOT = Path(__file__).resolve().parents[2]
CORPUS = _ROOT.parent / "shared" / "corpus"
_JAX = Path(os.environ.get("IRSTEP_COMPILERS", _ROOT / ".venv" / "compilers")) / "jax" / "bin" / "python"
_CORPUS_FILES = ("mlir/upstream/*.generic.mlir", "mlir/logs/inputs/*.mlir", "recorded/*/input.mlir", "work/*.mlir")
_BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
_CLEANUPS = ("--canonicalize", "--cse")
_LOWERINGS = ("--lower-affine", "--convert-scf-to-cf", "--convert-arith-to-llvm", "--loop-invariant-code-motion")
_TENSOR_LOWERINGS = (_BUFFERIZE, "--convert-linalg-to-loops")
_METADATA = re.compile(r', metadata=\{(?:[^"}]|"[^"]*")*\}')


class Case(NamedTuple):
    """The IR before and after a real compiler's pass."""

    group: str
    name: str
    plain: tuple[str, str]
    """The two texts that are compared."""
    located: tuple[str, str]
    """The same two, with locations."""


def all_cases(held_out: bool) -> Iterator[Case]:
    """The cases that the matcher is developed on, or else those that are held out to measure it."""
    seeds = range(1000, 1020) if held_out else range(20)
    for path in sorted(path for pattern in _CORPUS_FILES for path in CORPUS.glob(pattern)):
        name = str(path.relative_to(CORPUS))
        if zlib.crc32(name.encode()) % 2 == held_out:
            yield from _mlir_cases("corpus", name, path.read_text(), (*_CLEANUPS, *_LOWERINGS, *_TENSOR_LOWERINGS))
    for seed in seeds:
        yield from _mlir_cases("generated", f"scalar {seed}", scalar_program(seed), (*_CLEANUPS, *_LOWERINGS))
        yield from _mlir_cases("generated", f"tensor {seed}", tensor_program(seed), (_BUFFERIZE,))
    yield from _hlo_cases(seeds)


def mlir_opt(text: str, *options: str) -> str:
    """What mlir-opt prints; nothing if it rejects the input, crashes or hangs, as it does on a few corpus files."""
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--mlir-disable-threading", *options]
    try:
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=10, check=True).stdout
    except subprocess.SubprocessError:
        return ""


def _mlir_cases(source: str, name: str, text: str, passes: tuple[str, ...]) -> Iterator[Case]:
    """The generic form has one op on each line, so reading it back gives each op a location of its own."""
    generic = mlir_opt(text, "--mlir-print-op-generic")
    before = generic and mlir_opt(generic)
    located = before and mlir_opt(generic, "--mlir-print-debuginfo")
    for option in passes if before else ():
        after = mlir_opt(generic, option)
        if after and after != before:
            group = f"MLIR {source}: {'canonicalize, cse' if option in _CLEANUPS else 'lowerings'}"
            located_after = mlir_opt(generic, option, "--mlir-print-debuginfo")
            yield Case(group, f"{name} {option}", (before, after), (located, located_after))


def _hlo_cases(seeds: range) -> Iterator[Case]:
    command = [str(_JAX), str(Path(__file__).with_name("jax_programs.py")), *map(str, seeds)]
    for seed, (first, second) in json.loads(subprocess.check_output(command)).items():
        for stage in first:
            plain = _METADATA.sub("", first[stage]), _METADATA.sub("", second[stage])
            yield Case(f"HLO, one edit: {stage}", f"jax {seed} {stage}", plain, (first[stage], second[stage]))
