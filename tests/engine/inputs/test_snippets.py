"""Snippets, and texts that hold several IRs, as people paste them into reports."""

import json

import pytest

import irstep
from examples import irstep_command
from irstep.analysis.reduce import reduce
from irstep.compare import difference
from irstep.errors import InputError
from irstep.inputs import open_input
from irstep.ir import Kind
from irstep.registry import read
from samples import BY_FORMAT, CINN, HLO, MINDSPORE, MLIR, MLIR_LOG, PIR

LOOSE = {
    "mlir": """\
    %7 = math.exp %3 : f32
    %8 = math.exp %3 : f32
    %9 = arith.subf %7, %arg2 : f32
""",
    "hlo": """\
  %e.7 = f32[4]{0} exponential(f32[4]{0} %x.3)
  %e.8 = f32[4]{0} exponential(f32[4]{0} %x.3)
  %s.9 = f32[4]{0} subtract(%e.7, %p.2)
""",
    "pir": """\
    (%7) = "pd_op.exp" (%3) {stop_gradient:[true]} : (tensor<4xf32>) -> tensor<4xf32>
    (%8) = "pd_op.exp" (%3) {stop_gradient:[true]} : (tensor<4xf32>) -> tensor<4xf32>
    (%9) = "pd_op.subtract" (%7, %2) {stop_gradient:[true]} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
""",
    "mindspore": """\
  %7(a) = PrimFunc_Exp(%3)
      : (<Tensor[Float32], (4)>) -> (<Tensor[Float32], (4)>)
      # Scope: (Default)
  %8(b) = PrimFunc_Exp(%3)
      : (<Tensor[Float32], (4)>) -> (<Tensor[Float32], (4)>)
  %9(c) = PrimFunc_Sub(%7, %para2_y)
      : (<Tensor[Float32], (4)>, <Tensor[Float32], (4)>) -> (<Tensor[Float32], (4)>)
""",
}
WITH_A_GAP = {
    "mlir": (MLIR.replace("    %0 = arith.addi %arg0, %arg1 : i32\n", "GAP\n"), ["%0"]),
    "hlo": (HLO.replace("  x.1 = f32[4]{0} parameter(0)\n", "GAP\n"), ["x.1"]),
    "pir": (PIR.replace(PIR.splitlines()[1], "GAP"), ["%0"]),
    "mindspore": (MINDSPORE.replace("  Return(%0)", "GAP\n  Return(%5)"), ["%5"]),
    "cinn": (CINN.replace("    B[i]", "GAP\n    B[i]"), []),
}


def module_of(text):
    return irstep.parse(text).module


def outside(module):
    return list(dict.fromkeys(v.name for op in module.ops() for v in op.inputs if v.kind is Kind.EXTERNAL))


def texts_in(text):
    return [(series.format, series.first.read()) for series in open_input("report", text=text)]


@pytest.mark.parametrize("format", LOOSE)
@pytest.mark.parametrize("ending", ["\n", ""])
def test_loose_ops_open_with_their_outside_values_as_inputs(format, ending):
    text = LOOSE[format].rstrip("\n") + ending
    cursor = irstep.parse(text)
    module = cursor.module
    assert module.format.name == format
    assert len(outside(module)) == 2
    assert [problem.severity for problem in module.problems] == ["warning"]
    assert module.text().rstrip("\n") == text.rstrip("\n")
    assert module.size() == 3 + (format == "mlir")


@pytest.mark.parametrize("format", LOOSE)
@pytest.mark.parametrize("name", ["dce", "cse", "fuse"])
def test_passes_keep_every_result_that_may_be_used_outside(format, name):
    before = irstep.parse(LOOSE[format])
    after = irstep.run(before, name, check=True)
    wanted = {result.name for op in before.module.ops() for result in op.results}
    (block,) = {op.block.id for op in before.module.ops() if op.operands}
    assert wanted <= {
        result.name for op in after.module.ops() if op.block.id == block or op.regions for result in op.results
    }
    assert not [finding for finding in after.trace.findings if finding.checked]


@pytest.mark.parametrize(
    "text",
    [
        "  %c = arith.constant true\n  scf.if %c {\n    %1 = arith.addi %a, %a : i32\n",
        "g {\n  p = f32[] parameter(0)\n  c = f32[] call(p), to_apply=f\n  ROOT n = f32[] negate(p)\n}\n"
        "f {\n  q = f32[] parameter(0)\n",
    ],
)
def test_an_op_whose_body_is_cut_short_is_not_taken_for_pure(text):
    assert not irstep.run(irstep.parse(text), "dce").trace.steps


def test_the_eliminators_refuse_a_snippet_that_lacks_lines():
    with pytest.raises(InputError, match="open the whole dump"):
        irstep.run(irstep.parse(LOOSE["mindspore"]), "updatestate")


@pytest.mark.parametrize("format", LOOSE)
def test_a_snippet_can_be_reduced(format):
    def has_exponential(source):
        return any("exp" in op.name.lower() for op in read(source).ops())

    reduced = reduce(irstep.parse(LOOSE[format]).trace.source, has_exponential)
    assert module_of(reduced).size() == 1 + (format == "mlir")


@pytest.mark.parametrize("format", LOOSE)
def test_outside_values_are_compared_by_name(format):
    text = LOOSE[format]
    other = text.replace("%3", "%4").replace("%x.3", "%x.4")
    assert difference(module_of(text), module_of(text)).same
    assert not difference(module_of(text), module_of(other)).same


@pytest.mark.parametrize("format", WITH_A_GAP)
@pytest.mark.parametrize("gap", ["...", "    ...", "  …", "  ... ...", "  [...]", "  ... 300 more lines ..."])
def test_lines_may_be_left_out(format, gap):
    text, names = WITH_A_GAP[format]
    text = text.replace("GAP", gap)
    module = module_of(text)
    assert (module.text(), outside(module)) == (text, names)
    assert [problem.severity for problem in module.problems] == ["warning"]
    assert "..." not in module.format.count(module).by_name
    assert difference(module, module_of(text)).approximate


@pytest.mark.parametrize("format", ["mlir", "hlo", "pir", "mindspore"])
def test_a_whole_module_with_an_undefined_value_is_an_error(format):
    with pytest.raises(InputError, match="not defined"):
        module_of(WITH_A_GAP[format][0].replace("GAP\n", "")).require_whole()


@pytest.mark.parametrize("format", BY_FORMAT)
def test_a_gap_may_replace_the_end(format):
    lines = BY_FORMAT[format].splitlines(keepends=True)
    text = "".join(lines[: {"mlir": -3, "hlo": -2, "pir": -2, "mindspore": -4, "cinn": -2}[format]]) + "...\n"
    module = module_of(f"It begins so:\n{text}Is that right?\n")
    module.require_whole()
    assert module.text() == text


@pytest.mark.parametrize("format", ["hlo", "pir", "mindspore"])
def test_a_use_before_its_definition_is_not_from_outside(format):
    with pytest.raises(InputError, match="not defined"):
        module_of(LOOSE[format].replace("%3", "%9").replace("%x.3", "%s.9")).require_whole()


def test_a_callee_is_linked_if_it_is_pasted_later_and_outside_if_not():
    module = module_of(
        "%f = f32[] fusion(%a), kind=kLoop, calls=%body\n%g = f32[] call(%f), to_apply=%other\n\n"
        "%body (p: f32[]) -> f32[] {\n  %p = f32[] parameter(0)\n  ROOT %n = f32[] negate(%p)\n}\n"
    )
    fusion, call = module.functions()[0].blocks[0]
    assert (fusion.links[0].owner, call.links[0].kind) == (module.functions()[1], Kind.EXTERNAL)
    assert module.format.link_role(call, 0) == "callee"
    assert not call.meaning.known


@pytest.mark.parametrize("format", LOOSE)
@pytest.mark.parametrize("prefix", ["> ", "E   ", "[rank0]: ", "2027-01-02T10:00:00.123Z "])
def test_a_snippet_loses_the_prefix_of_its_lines(format, prefix):
    module = module_of("".join(prefix + line for line in LOOSE[format].splitlines(keepends=True)))
    assert difference(module, module_of(LOOSE[format])).same


MLIR_OP = '%8 = "vector.broadcast"(%7) : (f32) -> vector<8xf32>'
HLO_OP = '%f = f32[] fusion(%a), kind=kLoop, calls=%c, metadata={op_name="jit(f)/exp" source_line=3}'
PIR_OP = '(%7) = "pd_op.exp" (%3) {stop_gradient:[true]} : (tensor<4xf32>) -> tensor<4xf32>'


@pytest.mark.parametrize(("format", "op"), [("mlir", MLIR_OP), ("hlo", HLO_OP), ("pir", PIR_OP)])
@pytest.mark.parametrize(
    "message",
    [
        "a.py:3:1: error: no way\n    y = exp(x)\n        ^\na.py:3:1: note: see current operation: OP\nAborted\n",
        'Traceback (most recent call last):\n  File "a.py", line 3\nRuntimeError: bad op: OP\n  at lower (a.cc:1)\n',
        "F0102 10:00:00.1 77 pass.cc:9] Check failed: ok() (INTERNAL: cannot remove: OP)\n*** Stack trace: ***\n",
        "Why is `OP` so slow?\n",
        "a.ir:3:5: error: failed to legalize\nOP\n     ^\na.ir:1:1: note: called from\n",
    ],
)
def test_an_op_is_taken_out_of_the_message_that_quotes_it(format, op, message):
    assert [(found, text.strip()) for found, text in texts_in(message.replace("OP", op))] == [(format, op)]


def test_a_whole_ir_comes_before_the_ops_that_warnings_quote():
    warning = f"a.mlir:2:1: warning: odd\nfunc.func @f() {{\n^\na.mlir:2:1: note: see current operation: {MLIR_OP}\n"
    assert texts_in(warning + MLIR) == [("mlir", MLIR), ("mlir", MLIR_OP + "\n")]


@pytest.mark.parametrize("first", BY_FORMAT)
@pytest.mark.parametrize("second", BY_FORMAT)
def test_each_ir_of_a_text_is_a_series(first, second):
    found = open_input("report", text=f"Before my pass:\n{BY_FORMAT[first]}\nand after it:\n\n{BY_FORMAT[second]}Bye\n")
    assert [(one.format, one.first.read()) for one in found] == [(name, BY_FORMAT[name]) for name in (first, second)]
    assert [one.name for one in found] == ["report:2", f"report:{BY_FORMAT[first].count(chr(10)) + 5}"]


@pytest.mark.parametrize("text", [HLO, PIR, MINDSPORE])
def test_a_second_header_starts_a_second_ir(text):
    assert [found for _, found in texts_in(text + text)] == [text, text]


@pytest.mark.parametrize("op", ["cf.br ^bb1", "irdl.operands(a: %7)", "gpu.barrier loc(#l)", "assign %7 : f32", "a.b"])
def test_an_op_without_results_does_not_end_a_snippet(op):
    text = f"{LOOSE['mlir']}    {op}\n{LOOSE['mlir'].replace('%', '%n')}    {op}\n"
    assert texts_in(f"I get:\n{text}i.e. too much.\n") == [("mlir", text)]


def test_noise_inside_a_module_is_an_error_and_does_not_split_it():
    text = HLO.replace("ENTRY", "f {\n  ROOT p = f32[] parameter(0)\n}\nStep 3 of 9 is done\nENTRY")
    with pytest.raises(InputError, match=r":6: `Step 3"):
        irstep.parse(text)


def test_ir_in_a_python_script_opens():
    script = f'import tool\n\nCODE = """\n{MLIR}"""\nresult = tool.compile(CODE)\nif result:\n    print(result.text)\n'
    assert texts_in(script) == [("mlir", MLIR)]


@pytest.mark.parametrize(
    ("text", "opening", "closing"),
    [(MLIR, 'parse("""', '""")\nrun()\n'), (HLO, 'hlo = R"(\n', ')";\n  Run(hlo);\n}\n')],
)
def test_an_ir_ends_where_its_string_literal_does(text, opening, closing):
    assert [found for _, found in texts_in(opening + text.rstrip() + closing)] == [text.rstrip()]


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ("expected instruction %f = f32[] fusion(%a,\n%b), kind=kLoop, calls=%c ...\nFailed after cse\n", 1),
        ("  1. Size: 4G\n     XLA label: fusion.3 = fusion(a.1), kind=kLoop, calls=c.3\n     Allocation: temp\n", 1),
        ("f {\n  p = f32[2] parameter(3)\n  ROOT a = f32[2] add(p, q)\n} // f\n", 2),
        ("%f (p: f32[]) -> f32[] { ... }\n%g (p: f32[]) -> f32[] {\n  %p = f32[] parameter(0)\n", 1),
        (HLO.replace("x.1 = f32[4]{0} parameter(0)", "// ..."), 2),
        (PIR.replace(PIR.splitlines()[1], "    // ..."), 2),
        ("    }\n" + LOOSE["pir"] + "}\n", 3),
        ("7:  %a = f32[] add(%x, %y)\n8-  %b = f32[] negate(%a)\n", 2),
        ("".join(f"    {line}" for line in MINDSPORE.splitlines(keepends=True)[7:]), 2),
        ("    i0 = axis.bind(i)\n    B[i0] = A[i0]\n  }\n}\n", 2),
    ],
)
def test_other_ways_of_cutting_a_snippet(text, ops):
    (series,) = open_input("report", text=text)
    module = module_of(series.first.read())
    module.require_whole()
    assert module.size() == ops
    assert "snippet" in module.problems[-1].message


@pytest.mark.parametrize("header", ["", "--- a/f.mlir\n+++ b/f.mlir\n"])
def test_a_unified_diff_holds_two_irs(header):
    marked = "".join(f" {line}" for line in MLIR.splitlines(keepends=True))
    old = "     %4 = arith.subi %2, %3 : i32\n"
    text = header + marked.replace(old, f"-{old[1:]}+{old[1:].replace('subi', 'xori')}")
    compared = json.loads(irstep_command("diff", "-", "--json", input=text, status=1).stdout)
    assert (compared["added"], compared["removed"]) == (1, 1)
    assert [found.split() for _, found in texts_in(text)] == [MLIR.split(), MLIR.replace("subi", "xori").split()]


def test_diff_of_one_text_needs_exactly_two_irs():
    assert "The same" in irstep_command("diff", "-", input=f"{HLO}And again:\n{HLO}").stdout
    assert "A holds 3 IRs" in irstep_command("diff", "-", input=HLO * 3, status=2).stderr


def test_debug_messages_between_the_dumps_of_a_log_keep_their_prefix():
    debug = '[rewriter:1] Processing {\n[rewriter:1]   %7 = "a.b"() : () -> i32\n[rewriter:1] } -> failure\n'
    (series,) = open_input("log", text=debug + MLIR_LOG + debug * 99)
    assert [dumped.name for dumped in series.passes] == ["canonicalize", "cse"]


def test_a_call_of_an_outer_graph_keeps_its_prefix_and_operator():
    text = MINDSPORE.replace("= PrimFunc_Add", "= $(outer_2):PrimFunc_Add")
    module = module_of(text)
    assert (module.text(), module.format.count(module).by_name) == (text, {"Add": 1, "Return": 1})


def test_the_start_of_an_entry_computation_opens_without_its_module():
    module = irstep.parse("ENTRY main {\n  x = f32[4] parameter(0)\n  y = f32[4] exponential(x)\n").module
    assert module.size() == 2
    assert [problem.severity for problem in module.problems] == ["warning"]
