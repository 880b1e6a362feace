import json

import pytest

import irstep
from corpus import corpus_files, corpus_text, needs_corpus
from irstep.analysis.variables import captures, errors, scopes
from irstep.formats.cinn.kernels import undefined_variables
from irstep.ir import Rewriter
from irstep.ir.lookup import find_node
from samples import HLO

BOUND_BEFORE_LOWERING = {"i0", "i1", "i2", "i0_0", "i1_0", "p"}
WORDS = {
    "redefined": "already defined",
    "used_before_definition": "before this",
    "let_without_value": "without a value",
}

NESTED = """\
func.func @f(%a: i32, %c: i1, %n: index) {
  %b = arith.addi %a, %a : i32
  scf.for %i = %n to %n step %n {
    %d = arith.muli %b, %b : i32
    scf.if %c {
      %e = arith.addi %d, %a : i32
    }
  }
  return
}
"""


def kernel(*lines, arguments="_A, n"):
    return irstep.parse(f"function f ({arguments})\n{{\n" + "\n".join(lines) + "\n}\n").module


def in_corpus(name):
    return irstep.parse(corpus_text(name)).module


@needs_corpus
@pytest.mark.parametrize("path", corpus_files("cinn/*.cinn"), ids=lambda path: path.name)
def test_corpus_gives_what_cinn_would(path):
    functions = json.loads(corpus_text("cinn/expected.json"))["files"][path.name]["functions"]
    module = in_corpus(path)
    wanted = [
        result.get("if_axes_unknown", result)
        for function in functions
        for result in (function["body"], *(loop["loop"] for loop in function["parallel_loops"]))
    ]
    found = [scope for scope in scopes(module) if scope.kind in ("function", "parallel")]
    for scope, result in zip(found, wanted, strict=True):
        if "error" in result:
            error, expected = errors(module)[0], result["error"]
            assert (error.line, error.variable) == (expected["line"], expected["var"])
            assert WORDS[expected["kind"]] in error.message
        else:
            assert scope.undefined == [name for name in result["undefined"] if name not in BOUND_BEFORE_LOWERING]
            assert [capture.name for capture in captures([scope.op])] == scope.undefined
    assert bool(errors(module)) == any("error" in result for result in wanted)


def test_every_error_is_listed_and_marked_on_its_op():
    module = kernel("A[0] = t", "int32 t = 1", "int32 t = 2", "for (t, 0, n) {", "A[t] = 0", "}")
    assert [(error.line, error.message) for error in errors(module)] == [
        (4, "t is used at line 3 before this definition"),
        (5, "t is already defined at line 4"),
        (6, "t is already defined at line 5"),
    ]
    assert [(problem.severity, module.op(problem.op).line) for problem in module.problems] == [
        ("invalid", line) for line in (4, 5, 6)
    ]


def test_a_let_outlives_its_block_and_precedes_its_value():
    module = kernel("for (i, 0, n) {", "int32 c = (c + i)", "}", "A[i] = c")
    assert [(scope.kind, scope.undefined) for scope in scopes(module)] == [
        ("function", ["n", "A", "i"]),
        ("loop", ["n"]),
    ]
    assert errors(module) == []


def test_a_binding_ends_with_its_schedule_block():
    block = "ScheduleBlock(b) {", "i0 = axis.bind(n)", "A[i0] = 0", "}"
    module = kernel(*block, *block, "A[i0] = 1")
    assert [scope.undefined for scope in scopes(module)] == [["n", "A", "i0"], ["n", "A"], ["n", "A"]]
    assert errors(module) == []


def test_arguments_buffers_and_possible_axes_are_not_really_undefined():
    module = kernel("temporary[threadIdx.x] = Reduce(sum, A[k],seed)", "A[n] = stray")
    assert [(error.variable, error.line) for error in undefined_variables(module.functions()[0])] == [
        ("seed", 3),
        ("stray", 4),
    ]


@needs_corpus
def test_captures_name_their_definitions():
    module = in_corpus("cinn/04_parallel_capture.cinn")
    found = {capture.name: capture.definition for capture in captures([find_node(module, ":7")])}
    assert (found["gain"], found["base"]) == (find_node(module, ":3"), find_node(module, ":6"))
    assert found["A"] is module.functions()[0].blocks[0].arguments[0]


def test_regions_capture_what_they_read_from_outside():
    found = scopes(irstep.parse(NESTED).module)
    assert [(scope.kind, scope.line, scope.undefined) for scope in found] == [
        ("function", 1, []),
        ("loop", 3, ["%b", "%c", "%a"]),
        ("region", 5, ["%d", "%a"]),
    ]
    assert all([capture.name for capture in captures([scope.op])] == scope.undefined for scope in found)


def test_a_fused_group_is_a_scope():
    module = irstep.parse(HLO).module
    Rewriter(module).regroup([find_node(module, "add.1"), find_node(module, "tanh.1")], 1)
    assert [(scope.name, scope.undefined) for scope in scopes(module)] == [("main.1", []), ("group of tanh.1", ["x.1"])]
