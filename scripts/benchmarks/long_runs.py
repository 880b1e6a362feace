"""Writes long runs of small changes, and a run with large weights, in the forms that the compilers print."""

import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.inputs import SCRATCH

_OPERATORS = ("add", "multiply", "subtract")
_Op = tuple[int, str, int, int]
"""An op's number, its operator and the numbers of its operands. Number 0 is the argument."""


def _programs(dumps: int, size: int) -> Iterator[list[_Op]]:
    """A random program after each pass. Every third pass bypasses one op, or gives one another operator."""
    chance = random.Random(1)
    ops = [(n, chance.choice(_OPERATORS), n - 1, chance.randrange(max(0, n - 20), n)) for n in range(1, size + 1)]
    for number in range(dumps):
        if number % 3 == 2:
            place = chance.randrange(len(ops) - 1)
            own, operator, left, right = ops[place]
            if number % 2:
                ops[place] = own, _OPERATORS[_OPERATORS.index(operator) - 1], left, right
            else:
                ops = [(n, op, left if a == own else a, left if b == own else b) for n, op, a, b in ops if n != own]
        yield ops


def _mlir(ops: list[_Op]) -> str:
    """MLIR numbers its values afresh in each dump."""
    names = {0: "%arg0"} | {op[0]: f"%{place}" for place, op in enumerate(ops)}
    lines = [f"    {names[n]} = stablehlo.{op} {names[a]}, {names[b]} : tensor<8xf32>\n" for n, op, a, b in ops]
    head = "module {\n  func.func @main(%arg0: tensor<8xf32>) -> tensor<8xf32> {\n"
    return f"{head}{''.join(lines)}    return {names[ops[-1][0]]} : tensor<8xf32>\n  }}\n}}\n"


def _hlo(ops: list[_Op]) -> str:
    names = {0: "%x"} | {n: f"%{op}.{n}" for n, op, _, _ in ops}
    lines = [f"{names[n]} = f32[8]{{0}} {op}({names[a]}, {names[b]})" for n, op, a, b in ops]
    body = "\n  ".join(["%x = f32[8]{0} parameter(0)", *lines[:-1], f"ROOT {lines[-1]}"])
    head = "HloModule jit_f, entry_computation_layout={(f32[8]{0})->f32[8]{0}}"
    return f"{head}\n\nENTRY %main (x: f32[8]) -> f32[8] {{\n  {body}\n}}\n\n"


def _log(name: str, dumps: Iterator[str]) -> Path:
    with (SCRATCH / name).open("w") as log:
        for number, text in enumerate(dumps):
            log.write(f"// -----// IR Dump After Pass{number % 7} (pass-{number % 7}) //----- //\n{text}\n\n")
    return SCRATCH / name


@cache
def mlir_log(dumps: int = 600, size: int = 2_000) -> Path:
    return _log(f"long_{dumps}.log", map(_mlir, _programs(dumps, size)))


@cache
def xla_folder(dumps: int = 600, size: int = 2_000) -> Path:
    folder = SCRATCH / f"xla_{dumps}"
    folder.mkdir()
    for number, ops in enumerate(_programs(dumps, size)):
        passes = f"after_pass-{number}.before_pass-{number + 1}" if number else "after_pipeline-start.before_pass-1"
        (folder / f"module_0001.jit_f.{number:04}.pipeline.{passes}.txt").write_text(_hlo(ops))
    return folder


@cache
def log_with_weights(weights: int = 15, megabytes: int = 10) -> Path:
    """Two dumps of a model whose weights take 300 MB of hex in all. The pass erases one op."""
    chance, kind = random.Random(1), f"tensor<{megabytes * 125_000}xf32>"
    data = [chance.randbytes(megabytes * 500_000).hex().upper() for _ in range(weights)]

    def dump(unused: str) -> str:
        lines = [f"module {{\n  func.func @main(%arg0: {kind}) -> {kind} {{\n{unused}"]
        for n, digits in enumerate(data):
            lines.append(f'    %cst_{n} = stablehlo.constant dense<"0x{digits}"> : {kind}\n')
            lines.append(f"    %{n} = stablehlo.add {f'%{n - 1}' if n else '%arg0'}, %cst_{n} : {kind}\n")
        return "".join([*lines, f"    return %{weights - 1} : {kind}\n  }}\n}}\n"])

    return _log("weights.log", map(dump, (f"    %unused = stablehlo.tanh %arg0 : {kind}\n", "")))
