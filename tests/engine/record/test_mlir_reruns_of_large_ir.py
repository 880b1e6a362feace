"""Reruns of passes that change a few ops of many, of which irstep reads only those."""

import subprocess

import pytest

from compilers import program
from irstep.formats.mlir.format import Mlir
from irstep.jobs import Job, plan
from irstep.record import record
from irstep.runs.rerunning import rerun_passes

DRIVERS_OWN = {"fold", "erase unused", "merge constants", "simplify regions"}
# Each {n} is the number of the section. Its loops reuse the numbers of the loops before them.
SECTION = """\
  %a{n} = arith.addi %x{n}, %c2 : i32
  %b{n} = arith.addi %a{n}, %c3 : i32
  %call{n} = func.call @g(%b{n}) : (i32) -> i32
  %loop{n} = scf.for %i = %i0 to %n step %i1 iter_args(%sum = %call{n}) -> i32 {{
    %same = arith.muli %sum, %c1 : i32
    %twice = arith.muli %same, %c2 : i32
    %more = arith.muli %twice, %c3 : i32
    memref.store %twice, %m[%i] : memref<?xi32>
    scf.yield %more : i32
  }}
  %once{n} = scf.for %i = %i0 to %i1 step %i1 iter_args(%sum = %loop{n}) -> i32 {{
    %part = arith.divsi %sum, %y : i32
    scf.yield %part : i32
  }}
  %p{n}_0 = scf.if %p -> i32 {{
    scf.yield %once{n} : i32
  }} else {{
    scf.yield %b{n} : i32
  }}
"""
MASKED = """\
func.func @f(%m: memref<8xf32>, %i: index, %mask: vector<4xi1>, %x: i32) -> (vector<4xf32>, i32) {
  %pad = arith.constant 0.0 : f32
  %c2 = arith.constant 2 : i32
  %v = vector.mask %mask { vector.transfer_read %m[%i], %pad : memref<8xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  %a = arith.addi %x, %c2 : i32
  %b = arith.addi %a, %c2 : i32
  return %v, %b : vector<4xf32>, i32
}
"""  # noqa: E501


def opt():
    return program("mlir-opt-22", "mlir-opt")


def function(sections, inert_ops):
    """A function with some sections to rewrite, each followed by a chain of ops that no pattern changes."""
    lines = [
        "func.func private @g(i32) -> i32",
        "func.func @f(%x0: i32, %y: i32, %p: i1, %n: index, %m: memref<?xi32>) -> i32 {",
        *(f"  %c{value} = arith.constant {value} : i32" for value in (1, 2, 3)),
        *(f"  %i{value} = arith.constant {value} : index" for value in (0, 1)),
    ]
    for n in range(sections):
        lines.append(SECTION.format(n=n))
        lines += [f"  %p{n}_{k + 1} = arith.divui %p{n}_{k}, %y : i32" for k in range(inert_ops)]
        lines.append(f"  %x{n + 1} = arith.remui %p{n}_{inert_ops}, %y : i32")
    return "\n".join([*lines, f"  return %x{sections} : i32", "}", ""])


def recorded(tmp_path, text, *flags, **options):
    (tmp_path / "in.mlir").write_text(text)
    with record([opt(), str(tmp_path / "in.mlir"), *flags, "-o", str(tmp_path / "out.mlir")], **options) as (_, path):
        return plan(Job(path=path, check=True)).finish()


def each_through_the_tool(texts):
    command = [opt(), "--split-input-file", "--run-reproducer"]
    return subprocess.check_output(command, input="// -----\n".join(texts), text=True).split("// -----\n")


def with_pipeline(text, pipeline):
    return (
        f'{text}\n{{-# external_resources: {{ mlir_reproducer: {{ pipeline: "builtin.module({pipeline})" }} }} #-}}\n'
    )


@pytest.mark.parametrize("pipeline", ["canonicalize", "func.func(canonicalize)"])
def test_each_pattern_ends_on_the_compilers_ir(tmp_path, pipeline):
    text = function(sections=3, inert_ops=30)
    cursor = recorded(tmp_path, text, f"--pass-pipeline=builtin.module({pipeline})")
    trace = cursor.trace
    assert not trace.findings and {step.origin for step in trace.steps} == {"recorded"}
    numbers = [number for number, step in enumerate(trace.steps, 1) if step.rule not in DRIVERS_OWN]
    assert len(numbers) >= 12 and all(len(trace.steps[number - 1].change.created) <= 2 for number in numbers)
    ours = [with_pipeline(cursor.seek(number) or cursor.module.text(), "") for number in numbers]
    stopped = "canonicalize{{max-iterations=1 region-simplify=disabled max-num-rewrites={}}}"
    theirs = [with_pipeline(text, stopped.format(count + 1)) for count in range(len(numbers))]
    assert each_through_the_tool(ours) == each_through_the_tool(theirs)


def test_the_function_is_not_parsed_again_for_each_pattern(tmp_path, monkeypatch):
    text = function(sections=4, inert_ops=150)
    trace, lines, read = recorded(tmp_path, text, "--canonicalize", passes_only=True).trace, [], Mlir.read

    def counted_read(self, text, *arguments):
        lines.append(text.count("\n"))
        return read(self, text, *arguments)

    monkeypatch.setattr(Mlir, "read", counted_read)
    trace = rerun_passes(trace, [0], [opt()], len)
    assert trace.passes[0].end.reported >= 16
    assert sum(lines) < 8 * text.count("\n")


def test_an_op_inside_its_parents_line_is_not_said_to_be_rebuilt(tmp_path):
    cursor = recorded(tmp_path, MASKED, "--canonicalize")
    erased = [cursor.module.op(op).name for step in cursor.trace.steps for op in step.change.erased]
    assert "arith.addi" in erased and "vector.transfer_read" not in erased


def test_a_pass_that_cannot_run_alone_does_not_spoil_the_others_of_its_batch(tmp_path):
    flags = "--canonicalize", "--convert-scf-to-cf"
    trace = recorded(tmp_path, function(sections=1, inert_ops=600), *flags, passes_only=True).trace
    trace.passes[1].start.name = "no-such-pass"
    first, second = rerun_passes(trace, [0, 1], [opt()], len).passes
    assert first.start.origin == "recorded" and "cannot run this pass alone" in second.start.note
