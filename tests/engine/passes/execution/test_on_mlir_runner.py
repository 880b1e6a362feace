"""Random MLIR programs print the same and end the same way under mlir-runner after each pass."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from compilers import program
from execution import PIPELINES, assert_same_results, wrong_results
from irstep.formats.mlir.semantics import MlirSemantics

BUFFER, VIEW = "memref<4xi32>", "memref<2xi32, strided<[1], offset: 1>>"
HELPERS = f"""func.func private @exit(i32)
func.func private @bump(%m: {BUFFER}, %i: index) -> i32 {{
  %old = memref.load %m[%i] : {BUFFER}
  %one = arith.constant 1 : i32
  %new = arith.addi %old, %one : i32
  memref.store %new, %m[%i] : {BUFFER}
  return %old : i32
}}
func.func private @stop_if(%c: i1) {{
  %status = arith.constant 3 : i32
  scf.if %c {{
    func.call @exit(%status) : (i32) -> ()
  }}
  return
}}
"""
START = f"""func.func @program(%x: i32, %y: i32, %n: index) {{
%zero = arith.constant 0 : i32
%i0 = arith.constant 0 : index
%i1 = arith.constant 1 : index
%i2 = arith.constant 2 : index
%a = memref.alloc() : {BUFFER}
%b = memref.alloc() : {BUFFER}
linalg.fill ins(%x : i32) outs(%a : {BUFFER})
linalg.fill ins(%y : i32) outs(%b : {BUFFER})
%view = memref.subview %a[1] [2] [1] : {BUFFER} to {VIEW}
"""
PLACES = [f"%a[%i1] : {BUFFER}", f"%b[%i1] : {BUFFER}", f"%view[%i0] : {VIEW}"]
KINDS = (
    ["compute"] * 5 + ["repeat"] * 3 + ["load"] * 3 + ["store", "print", "call", "divide", "divide", "affine", "nest"]
)


def statements(chance, values, count, prefix):
    lines, repeatable = [], []
    for number in range(count):
        kind, name = chance.choice(KINDS), f"%{prefix}{number}"
        first, second = chance.choices(values[-5:], k=2)
        if kind == "compute":
            repeatable.append(f"arith.{chance.choice(['addi', 'subi', 'muli', 'xori'])} {first}, {second} : i32")
        elif kind == "load":
            repeatable.append(f"memref.load {chance.choice(PLACES)}")
        if kind in ("compute", "load", "repeat"):
            if not repeatable:
                continue
            lines.append(f"{name} = {chance.choice(repeatable) if kind == 'repeat' else repeatable[-1]}")
        elif kind == "call":
            lines.append(f"{name} = func.call @bump({chance.choice(['%a', '%b'])}, %i1) : ({BUFFER}, index) -> i32")
        elif kind == "divide":
            lines += guarded_division(chance, name, first, chance.choice(["%x", "%x", "%y"]))
        else:
            lines += without_result(chance, kind, name, values, first)
            continue
        values = [*values, name]
    return lines + [f"vector.print {value} : i32" for value in values if chance.random() < 0.5]


def guarded_division(chance, name, value, divisor):
    """`%y` is zero in half of the programs, which then exit before they divide."""
    guards = [
        f"func.call @stop_if({name}_bad) : (i1) -> ()",
        f"scf.if {name}_bad {{\nfunc.call @exit(%zero) : (i32) -> ()\n}}",
    ]
    return [
        f"{name}_twice = arith.addi {value}, {value} : i32",
        f"vector.print {name}_twice : i32",
        f"{name}_bad = arith.cmpi eq, {divisor}, %zero : i32",
        chance.choice(guards),
        f"{name} = arith.{chance.choice(['divsi', 'divui', 'remsi', 'remui'])} {name}_twice, {divisor} : i32",
    ]


def without_result(chance, kind, name, values, value):
    if kind == "store":
        return [f"memref.store {value}, {chance.choice(PLACES)}"]
    if kind == "print" or name.count("_") > 1:
        return [f"vector.print {value} : i32"]
    if kind == "affine":
        symbol = [f"{name}_s = arith.addi %n, %i1 : index", f"{name}_t = arith.muli {name}_s, %i1 : index"]
        store = f"affine.store {value}, %a[{name}_i + symbol({name}_t)] : {BUFFER}"
        return [f"affine.for {name}_i = 0 to 2 {{", *symbol, store, "}"]
    heads = [
        f"scf.for {name}_i = %i0 to %i2 step %i1 {{",
        f"{name} = arith.cmpi slt, {value}, %x : i32\nscf.if {name} {{",
    ]
    return [chance.choice(heads), *statements(chance, values, 6, f"{name[1:]}_"), "}"]


def random_program(seed):
    return HELPERS + START + "\n".join(statements(random.Random(seed), ["%x", "%y"], 22, "v")) + "\nreturn\n}\n"


def harness(texts):
    """One module that runs each program in a forked process, since programs exit and wrong ones crash."""
    parts = ["func.func private @exit(i32)\nfunc.func private @fork() -> i32\nfunc.func private @fflush(i64) -> i32"]
    parts.append("func.func private @wait(!llvm.ptr) -> i32")
    main = ["%x = arith.constant 7 : i32", "%y0 = arith.constant 0 : i32", "%y1 = arith.constant 5 : i32"]
    main += [
        "%n = arith.constant 0 : index",
        "%all = arith.constant 0 : i64",
        "%slot = llvm.alloca %x x i32 : (i32) -> !llvm.ptr",
    ]
    for number, text in enumerate(texts):
        own = text.replace("func.func private @exit(i32)", "").replace("@", f"@p{number}_")
        parts.append(own.replace(f"@p{number}_exit", "@exit"))
        main.append(f"""func.call @fflush(%all) : (i64) -> i32
            %pid{number} = func.call @fork() : () -> i32
            %child{number} = arith.cmpi eq, %pid{number}, %y0 : i32
            scf.if %child{number} {{
              func.call @p{number}_program(%x, %y{number % 2}, %n) : (i32, i32, index) -> ()
              func.call @exit(%y0) : (i32) -> ()
            }}
            func.call @wait(%slot) : (!llvm.ptr) -> i32
            %status{number} = llvm.load %slot : !llvm.ptr -> i32
            vector.print %status{number} : i32
            vector.print str "end\\n"
        """)
    return "\n".join([*parts, "func.func @main() {", *main, "return\n}"])


def run(texts):
    """What each program prints, followed by its exit status."""
    runner = Path(program("mlir-runner-22")).resolve()
    passes = ["--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"]
    passes += ["--convert-vector-to-llvm", "--convert-to-llvm", "--reconcile-unrealized-casts"]
    lowered = subprocess.run([program("mlir-opt-22"), *passes], input=harness(texts), capture_output=True, text=True)
    assert lowered.returncode == 0, lowered.stderr
    library = next(runner.parents[1].glob("lib/libmlir_c_runner_utils.so*"))
    command = [runner, "-O0", "--entry-point-result=void", f"--shared-libs={library}"]
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    done = subprocess.run(command, input=lowered.stdout, capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 0, done.stderr
    return [printed.split() for printed in done.stdout.split("end")[:-1]]


TEXTS = [random_program(seed) for seed in range(50)]


@pytest.fixture(scope="module")
def expected():
    results = run(TEXTS)
    assert {result[-1] for result in results} == {"0", "768"}, "each program returns, or exits with 0 or 3"
    return results


@pytest.mark.parametrize("passes", PIPELINES)
def test_the_results_stay_the_same(passes, expected):
    assert_same_results(TEXTS, passes, run, expected)


def test_programs_crash_if_divisions_move_freely(expected, monkeypatch):
    monkeypatch.setattr(MlirSemantics, "may_trap", lambda self, op: False)
    assert wrong_results(TEXTS, "fuse", run, expected)


def test_mlir_opt_rejects_programs_if_affine_symbols_are_outlined(expected, monkeypatch):
    monkeypatch.setattr(MlirSemantics, "why_not_outlined", lambda self, op: None)
    with pytest.raises(AssertionError, match="cannot be used as a symbol"):
        wrong_results(TEXTS, "fuse", run, expected)
