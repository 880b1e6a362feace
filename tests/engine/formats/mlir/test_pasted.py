"""MLIR as people paste it: snippets, unusual dialects and unusual printing options."""

import pytest

from irstep.errors import InputError
from irstep.formats.mlir import FORMAT
from irstep.ir import Kind, SourceLine
from irstep.ir.snippets import GAP, is_snippet
from mlir_tools import first, mlir_opt, structure, whole


def names(module):
    return [op.name for op in FORMAT.counted(module)][1:]


def inputs(module):
    values = (value for op in module.ops() for value in op.inputs if value.kind is Kind.EXTERNAL)
    return [value.name for value in dict.fromkeys(values)]


@pytest.mark.parametrize(
    ("text", "ops", "outside"),
    [
        ("  %1 = math.exp %0 : f32\n  %2 = arith.addf %1, %0 : f32\n", "math.exp arith.addf", "%0"),
        ("%1 = call @g(%0#1) : (f32) -> f32\nreturn %1 : f32", "func.call func.return", "%0#1 @g"),
        ("func.func @f() {\n  call @g() : () -> ()\n  return\n}\n", "func.func func.call func.return", "@g"),
        ("func.func @f() {\n  ...\n  a.use %7 : f32\n  …\n}\n", "func.func a.use", "%7"),
        ("module {\n  func.func @f() {...}\n  func.func @g() { ... }\n}\n", "func.func func.func", ""),
        ("func.func @f(...) {\n  return %arg0 : f32\n}\n", "func.func func.return", "%arg0"),
        ("func.func @f() {\n  a.use %x : f32\n  ... 200 more lines (%)\n", "func.func a.use", "%x"),
        ("%w = ...\n%1 = stablehlo.dot_general %w, %x, ...\n", "stablehlo.dot_general", "%x"),
        ('%0 = "a.loop"(%x) ({...}) : (i1) -> i1\n', "a.loop", "%x"),
        ("scf.for %i = %a to %a step %a {\n  a.use %i : index\n", "scf.for a.use", "%a"),
        ("  %1 = a.x %0 : i1\n  // end\n} else {\n  %1 = a.y %0 : i1\n}\na.z %r : i1\n", "a.x a.y a.z", "%0 %r"),
        ('  "a.yield"(%0) : (i1) -> ()\n}) : () -> ()\n', "a.yield", "%0"),
        ("  cf.br ^bb2(%0 : i1)\n^bb2(%1: i1):\n  cf.cond_br %1, ^bb2(%1 : i1), ^bb9\n", "cf.br cf.cond_br", "%0"),
        ("  func.func @f(%c: i1) {\n    cf.cond_br %c, ^bb1, ^bb2\n", "func.func cf.cond_br", ""),
        ("    a.use %0 : i1\n  }\n  func.func @g(%a: i1) {\n    a.use %a : i1\n", "a.use func.func a.use", "%0"),
        ("  func.func @f() {\n    return\n  }\n}\n", "func.func func.return", ""),
        ("%0 = absf %a : f32\n%1 = addf %0, %a : f32\n", "absf addf", "%a"),
        ("sv.always posedge %clk {\n  sv.if %on {\n    sv.fatal 1\n  }\n}\n", "sv.always sv.if sv.fatal", "%clk %on"),
    ],
)
def test_a_snippet_opens_with_its_outside_values_as_inputs(text, ops, outside):
    module = whole(text)
    assert (names(module), inputs(module)) == (ops.split(), outside.split())
    assert is_snippet(module)
    assert [problem.severity for problem in module.problems] == ["warning"]
    assert module.text() == text
    for op in module.ops():
        assert FORMAT.summary(op)
        assert FORMAT.signature(op)


def test_an_outside_value_has_the_type_that_its_use_shows():
    assert first(whole("%1 = math.exp %0 : vector<4xf32>\n"), "math.exp").operands[0].type == "vector<4xf32>"


def test_a_gap_may_define_a_value():
    module = whole("%w = ...\n%1 = math.exp %w : f32\n")
    assert first(module, "math.exp").operands[0].op.name == GAP


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("module {\n  %1 = math.exp %0 : f32\n}\n", "not defined"),
        ("func.func @f() {\n  a.use %0 : f32\n}\n", "not defined"),
        ("func.func @f() {\n  return\n}\n}\n", "expected an op"),
        ('"a.b"() ({\n  "a.c"() : () -> ()\n', "cut off"),
        ("func.func @f() {\n  a.use %0 : f32\n", "cut off"),
    ],
)
def test_a_whole_program_gets_no_such_tolerance(text, cause):
    with pytest.raises(InputError, match=cause):
        whole(text)


def test_each_unknown_ssa_value_is_a_value_of_its_own():
    lost = "<<UNKNOWN SSA VALUE>>"
    text = f'{lost} = "a.b"({lost}, {lost}) : (i1, f32) -> i1\n{lost} = "a.b"({lost}, {lost}) : (i1, f32) -> i1\n'
    module = whole(text)
    operands = [value for op in module.ops() for value in op.operands]
    assert [(value.kind, value.type) for value in dict.fromkeys(operands)] == [
        (Kind.EXTERNAL, type) for type in ("i1", "f32") * 2
    ]
    assert module.text() == text


def test_a_dump_from_the_middle_of_a_conversion_is_read():
    module = whole(
        '"builtin.module"() ({\n'
        '  "llvm.func"() <{function_type = !llvm.func<i1 ()>, sym_name = "f"}> ({\n'
        '    "func.return"(<<UNKNOWN SSA VALUE>>) : (i1) -> ()\n'
        "  }) : () -> ()\n"
        '  "func.func"() <{function_type = () -> i1, sym_name = "f"}> ({\n  }) : () -> ()\n'
        "}) : () -> ()\n"
    )
    assert [(problem.line, problem.severity) for problem in module.problems] == [(3, "invalid"), (5, "warning")]


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ('%0 = "a.b"() : () -> (tensor<2x!quant.uniform<i8:f32:0, {1.0,2.0}>>)\n', "a.b"),
        ('%0:2 = "a.b"() : () -> (!a.t<x, {c.d}>, !a.t<({c.d})>)\n', "a.b"),
        ('%0:2 = "a.b"() ({\n}, {\n}) {\n  unit\n} : () -> (i1, !a.t<x, {c d}>)\n', "a.b"),
        ("%0 = a.b : !a.t<x, {c d}>\n", "a.b"),
        ("omp.declare_reduction @r : f32\ninit {\n  omp.yield\n}\ncombiner {\n}\n", "omp.declare_reduction omp.yield"),
        ("omp.parallel {\n  omp.wsloop\n  schedule(static) {\n  }\n}\n", "omp.parallel omp.wsloop"),
        (
            "func.func @f(%a: i1) {\n  tpu.st %a : i1, \n  tpu.st %a : i1,  loc(unknown)\n  tpu.x :\n  return\n}\n",
            "func.func tpu.st tpu.st tpu.x func.return",
        ),
    ],
)
def test_no_op_is_invented_or_lost(text, ops):
    module = whole(text)
    assert (names(module), module.problems, module.text()) == (ops.split(), [], text)


def test_a_hardware_module_is_a_graph_that_instances_link_to():
    module = whole(
        "hw.module.extern @Rom(in %addr : i6, out word : i16)\n"
        "hw.module @Fetch(in %pc : i6, out insn : i16) {\n"
        '  %rom.word = hw.instance "rom" @Rom(addr: %pc: i6) -> (word: i16)\n'
        "  sv.if %late {\n  }\n  %late = hw.constant true\n  hw.output %rom.word : i16\n}\n"
    )
    instance = first(module, "hw.instance")
    assert (module.problems, [op.label for op in module.functions()]) == ([], ["@Fetch"])
    assert (instance.links[0].name, instance.result.type) == ("@Rom", "i16")
    assert first(module, "sv.if").operands == [first(module, "hw.constant").result]


LOCATED = """func.func @f(%a: f32 loc("my file.py":1:2), %b: f32 {a.b} loc("x")) -> f32 {
  %0 = arith.addf %a, %a : f32 loc(callsite("in"("a/b.py":3:4) at callsite("out.x"("c.py":5:6) at "main.py":7:8)))
  %1 = arith.addf %0, %a : f32 loc(fused["x.y", "a.py":1:1])
  %2 = arith.addf %1, %a : f32 loc(unknown)
  %3 = arith.addf %2, %a : f32 loc("jit(f)/layer/add")
  %4 = arith.addf %3, %a : f32 loc(fused<"meta">["n"("a.py":1:2 to :9)])
  %c = arith.constant true
  cf.assert %c, "see a.py:1:2"
  cf.br ^b(%4 : f32)
^b(%x: f32):
  return %x : f32
} loc("my file.py":1:1)
"""


@pytest.mark.parametrize("options", [[], ["--mlir-print-local-scope"], ["--mlir-print-op-generic"]])
def test_pretty_locations_are_read_as_the_standard_ones(options):
    standard, pretty = (
        whole(mlir_opt(LOCATED, "--mlir-print-debuginfo", *options, *more).stdout)
        for more in ([], ["--mlir-pretty-debuginfo"])
    )
    assert structure(pretty) == structure(standard)
    for ask in FORMAT.location, FORMAT.scope:
        assert list(map(ask, pretty.ops())) == list(map(ask, standard.ops()))
    assert FORMAT.location(first(pretty, "arith.addf"))[0] == SourceLine("a/b.py", 3)
    assert mlir_opt(pretty.text()).returncode == 0


def test_typed_names_after_an_equals_sign_are_arguments():
    text = "util.func @f(%a: i1) {\n  flow.work(%a) : (i1) -> () =\n      (%x: i1) {\n    flow.use %x : i1\n  }\n}\n"
    module = whole(text)
    assert first(module, "flow.use").operands == first(module, "flow.work").blocks[0].arguments


def test_a_snippet_is_found_whole_whatever_its_lines_start_with():
    text = "  cf.br ^bb1\n^bb1:\n  irdl.operands(a: %1)\n  gpu.barrier loc(unknown)\n  cf.br ^bb2\n^bb2:\n  a.b %1\n"
    assert list(FORMAT.find_ir(text)) == [(0, len(text))]


EMITC = '  %2 = add %0, %1 : (i32, i32) -> i32\n  verbatim "// sum"\n  %4 = load %3 : <i32>\n  yield\n'
PDL = (
    '  %0 = operation "a.b"(%x : !pdl.value)\n  rewrite %0 {\n    replace %0 with (%x : !pdl.value)\n  }\n  erase %0\n'
)


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        (EMITC, "add verbatim load yield"),
        (PDL, "operation rewrite replace erase"),
        (
            f"pdl.pattern : benefit(1) {{\n  %x = operand\n{PDL}}}\n",
            "pdl.pattern pdl.operand pdl.operation pdl.rewrite pdl.replace pdl.erase",
        ),
    ],
)
def test_no_op_that_leaves_out_its_dialect_is_lost(text, ops):
    assert list(FORMAT.find_ir(text)) == [(0, len(text))]
    assert names(whole(text)) == ops.split()


def test_a_power_with_an_integer_exponent_has_the_type_of_its_base():
    module = FORMAT.read("%1 = math.fpowi %x, %n : f32, i32\n")
    assert [op.result.type for op in module.ops() if op.name == "math.fpowi"] == ["f32"]
