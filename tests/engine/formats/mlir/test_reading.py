import json
import re
from contextlib import suppress

import pytest

from corpus import CORPUS, corpus_files, corpus_text, needs_corpus
from damage import damaged
from irstep.errors import InputError
from irstep.formats.mlir import FORMAT
from irstep.ir import Kind, SourceLine
from irstep.limits import MAX_NESTING
from mlir_tools import first, structure, whole

GENERIC = corpus_files("mlir/*/*.generic.mlir")
STABLEHLO = corpus_files("mlir/stablehlo/*.generic.mlir")


def sibling(path, ending):
    return path.with_name(path.name.replace(".generic.mlir", ending))


def awkward(number):
    return FORMAT.read(corpus_text(corpus_files(f"awkward/{number:02}_*")[0]))


@pytest.mark.parametrize("path", GENERIC, ids=lambda path: path.name)
def test_both_forms_agree_with_the_real_parser(path):
    truth = json.loads(sibling(path, ".truth.json").read_text())
    texts = corpus_text(path), corpus_text(sibling(path, ".mlir"))
    generic, custom = map(whole, texts)
    assert (generic.text(), custom.text()) == texts
    assert all(map(FORMAT.recognizes, texts))
    assert FORMAT.count(generic) == (truth["ops"], truth["by_name"], truth["uses"])
    blocks = [block for op in generic.ops() for block in op.blocks]
    assert (len(blocks), sum(len(block.arguments) for block in blocks)) == (truth["blocks"], truth["block_args"])
    assert all(count <= truth["by_name"][name] for name, count in FORMAT.count(custom).by_name.items())


@pytest.mark.parametrize("path", STABLEHLO, ids=lambda path: path.name)
def test_custom_stablehlo_has_the_generic_structure(path):
    generic, custom = (structure(whole(corpus_text(each))) for each in (path, sibling(path, ".mlir")))
    assert [inputs for _, inputs in custom] == [inputs for _, inputs in generic]
    assert all(ours == theirs for ours, theirs in zip(custom, generic, strict=True) if "sdy" not in ours[0][0])


@needs_corpus
def test_awkward_files_count_and_fail_as_expected():
    expected = json.loads((CORPUS / "awkward/expected.json").read_text())
    for name in filter(lambda name: name.endswith(".mlir"), expected):
        text = corpus_text(f"awkward/{name}")
        module = FORMAT.read(text)
        assert module.text() == text
        assert [problem.line for problem in module.problems] == list(filter(None, [expected[name]["error_line"]]))
        assert expected[name]["ops"] in (None, FORMAT.count(module).ops)


@needs_corpus
def test_quoted_symbols_are_unescaped_and_linked():
    module = awkward(1)
    names = ["@stage 1::scale{x}", '@say "hi" -> %0', "@node"]
    assert [op.label for op in module.functions()] == names
    assert [link.name for op in module.ops() for link in op.links] == names
    assert FORMAT.link_role(first(module, "demo.note"), 0) == "mention"


@needs_corpus
def test_result_numbers():
    module = awkward(9)
    assert first(module, "demo.twice").operands == [first(module, "demo.split").results[0]] * 2
    assert first(module, "func.return").operands[1] is first(module, "demo.three").results[2]


@needs_corpus
def test_each_part_has_its_own_aliases():
    module = awkward(5)
    assert [len(list(part.walk())) for part in module.body] == [4, 5, 3]
    assert [first(module, name).attributes["width"] for name in ("demo.first", "demo.second")] == ["4 : i64", "8 : i64"]


@needs_corpus
def test_a_graph_region_has_cycles_and_no_placeholder():
    module = awkward(11)
    assert all(value.kind is Kind.RESULT for op in module.ops() for value in op.operands)
    assert module.functions() == [module.root]
    assert FORMAT.allows_cycles(module.body.first.regions[0])


def test_a_broken_part_leaves_the_others():
    text = "func.func @a() {\n  return\n}\n// -----\nfunc.func @b( {\n// -----\nfunc.func @c() {\n  return\n}\n"
    module = FORMAT.read(text)
    assert [op.label for op in module.functions()] == ["@a", "@c"]
    assert [problem.line for problem in module.problems] == [5]
    assert (module.text(), FORMAT.count(module).ops) == (text, 6)


def test_text_as_people_write_it():
    text = """// a comment with %0 and {
func.func @f(%a: tensor<4xf32>,
             %n: index) -> tensor<4xf32>
    attributes {
      note.unit,
      other = "}"
    } {
  %r = linalg.generic {
         indexing_maps = [], iterator_types = []}
         ins(%a: tensor<4xf32>)
         outs(%a: tensor<4xf32>) {
  ^bb0(%x: f32, %y: f32): linalg.yield %x : f32
  } -> tensor<4xf32>
  %s =
    arith.addf %r, // first
      %a
    : tensor<4xf32>
  scf.for %i = %n to %n step %n {}
  return %s : tensor<4xf32> }
#late = 1 : i32
func.func @g() -> i1 { %t = arith.constant true %u = arith.andi %t, %t {k = #late} : i1 return %u : i1 }"""
    module = whole(text)
    assert module.text() == text
    assert [(op.name, op.line) for op in module.functions()[0].blocks[0]] == [
        ("linalg.generic", 8),
        ("arith.addf", 14),
        ("scf.for", 18),
        ("func.return", 19),
    ]
    assert [value.name for value in first(module, "arith.addf").operands] == ["%r", "%a"]
    assert [op.name for op in module.functions()[1].blocks[0]] == ["arith.constant", "arith.andi", "func.return"]
    assert first(module, "arith.andi").attributes == {"k": "1 : i32"}


@pytest.mark.parametrize("path", corpus_files("mlir/stablehlo/[rw]*.mlir"), ids=lambda path: path.name)
def test_blanks_and_tabs_change_nothing(path):
    text = corpus_text(path)
    varied = re.sub(r"(?m)^ +", lambda indent: "\t" * len(indent[0]), text).replace("\n", " \t\n").rstrip()
    plain, other = whole(text), whole(varied)
    assert structure(other) == structure(plain)
    assert list(map(FORMAT.location, other.ops())) == list(map(FORMAT.location, plain.ops()))


def test_unfamiliar_ops_define_arguments_in_their_headers():
    text = """func.func @f(%n: index) {
  %r, %done = stream.execute await(%n) => with(%n as %in: !stream.resource<x>{%n}) -> %n{%n} {
    stream.yield %in : !stream.resource<x>{%n}
  } count(%size: index) -> index {
    stream.yield %size : index
  } => !stream.timepoint
  return
}
"""
    module = whole(text)
    op = first(module, "stream.execute")
    assert [[value.name for value in block.arguments] for block in op.blocks] == [["%in"], ["%size"]]
    assert {value.name for value in op.operands} == {"%n"}
    assert module.text() == text


def test_locations_give_scopes_and_lines():
    module = whole(
        '#a = loc("model.py":7:3 to :9)\n'
        "func.func @f(%x: f32) {\n  %0 = math.exp %x : f32 loc(#op)\n  return loc(unknown)\n}\n"
        '#lib = loc("/env/site-packages/flax/linear.py":80:1)\n'
        '#op = loc("jit(f)/encoder/layer_0/exp"(callsite("dense"(#lib) at #a)))\n'
    )
    op = first(module, "math.exp")
    assert FORMAT.scope(op) == ("encoder", "layer_0")
    assert FORMAT.location(op) == [SourceLine("model.py", 7), SourceLine("/env/site-packages/flax/linear.py", 80)]
    assert FORMAT.summary(op) == "%0 = math.exp %x : f32"


def test_signatures_ignore_spelling_but_not_strings():
    def signature(op, aliases=""):
        return FORMAT.signature(whole(f"{aliases}\n{op}\n").body.first.blocks[0].first)

    assert signature('"a.b"() {m = #m} : () -> ()', "#m = [1]") == signature('"a.b"() {m=[1]} : () -> () loc("x")')
    assert signature("%a = arith.constant 0.1 : f32") == signature("%b = arith.constant 1.000000e-01 : f32")
    assert signature("%a = arith.constant 0.1 : f64") != signature("%a = arith.constant 0.100000001 : f64")
    assert signature("%a = arith.constant 0.0 : f32") != signature("%a = arith.constant -0.0 : f32")
    assert signature('"a.b"() {s = "%0"} : () -> ()') != signature('"a.b"() {s = "%1"} : () -> ()')


def test_aliases_that_double_at_each_level_stay_small():
    aliases = "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))
    assert len(first(whole(aliases + '"a.b"() {m = #a60} : () -> ()\n'), "a.b").attributes["m"]) < 200_000


@pytest.mark.parametrize(
    ("type", "short"),
    [("tensor<64x10xf32>", "f32[64,10]"), ("tensor<i1>", "i1[]"), ("memref<?xindex, 3>", "memref index[?]")],
)
def test_short_types(type, short):
    assert FORMAT.short_type(type) == short


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("  %0 = arith.addi %a, %b : i32\n  return\n}\n", 2, "%b is used here"),
        ("  %a = arith.constant 1 : i32\n  return\n}\n", 2, "%a is defined twice"),
        ("  cf.br ^gone\n}\n", 2, "^gone is not defined"),
        ('  %0 = "a.b"(%a) : () -> i32\n  return\n}\n', 2, "1 operands, but types for 0"),
        ("  %0 = math.absi %a : tensor<4\n  return\n}\n", 2, "never closed"),
        ("  %%0 = math.absi %a : i32\n  return\n}\n", 2, "expected an op"),
        ('  "a.b"(<<UNKNOWN SSA VALUE>>) : (i32) -> ()\n  return\n}\n', 2, "erased or out of reach"),
        ("  some stray words\n  return\n}\n", 2, "expected an op"),
        ("  %0 = math.absi %a : i32\n  return\n", 3, "cut off"),
        ("  %0 = math.absi %a : i32\n  %1 = math.ab", 3, "cut off"),
    ],
)
def test_faults_name_their_line(body, line, cause):
    with pytest.raises(InputError) as error:
        whole("func.func @f(%a: i32) {\n" + body)
    assert error.value.line == line
    assert cause in error.value.cause


def test_nesting_up_to_the_limit():
    def nest(depth):
        return '"a.b"() ({\n' * depth + "}) : () -> ()\n" * depth

    assert whole(nest(MAX_NESTING)).text() == nest(MAX_NESTING)
    with pytest.raises(InputError, match="limit"):
        whole(nest(MAX_NESTING + 1))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Dear reader, see e.g. this.",
        "import os\nos.path.join(a)\n",
        "module Main where\n",
        "%0 = add i32 %a, %b\n",
        "#include <stdio.h>\n",
        "// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n",
    ],
)
def test_other_text_is_not_recognized(text):
    assert not FORMAT.recognizes(text)


def survives_damage(text, seed):
    """Whether the damaged text was read. If so, everything that the window asks of it is answered."""
    broken = damaged(text, seed)
    try:
        module = FORMAT.read(broken)
    except InputError as error:
        assert 1 <= error.line <= broken.count("\n") + 1
        return False
    assert module.problems or structure(whole(module.text())) == structure(module)
    for op in module.root.walk():
        for ask in (FORMAT.summary, FORMAT.detail, FORMAT.signature, FORMAT.scope, FORMAT.meaning, FORMAT.label):
            ask(op)
    FORMAT.entry(module)
    return True


@needs_corpus
def test_damage_gives_a_result_or_an_input_error():
    paths = corpus_files("mlir/*/*.mlir") + corpus_files("awkward/*.mlir")
    texts = [corpus_text(path) for path in paths if path.stat().st_size < 6_000]
    assert 0 < sum(survives_damage(texts[seed % len(texts)], seed) for seed in range(400)) < 300


@pytest.mark.parametrize(("operator", "allowed"), [("func.func", False), ("handshake.func", True), ("mine", True)])
def test_an_unknown_op_that_looks_like_a_function_may_hold_a_graph(operator, allowed):
    body = '  %1 = "foo"(%1) : (i64) -> i64\n'
    module = whole(f'"{operator}"() ({{\n{body}}}) {{function_type = () -> (), sym_name = "f"}} : () -> ()\n')
    assert FORMAT.allows_cycles(first(module, operator).regions[0]) is allowed


@pytest.mark.parametrize(("last", "entry"), [("private @main", "@main"), ("@other", "@other")])
def test_the_entry_is_main_or_else_a_public_function(last, entry):
    module = whole("".join(f"func.func {name}() {{\n  return\n}}\n" for name in ("private @helper", last)))
    assert FORMAT.entry(module).label == entry


def test_a_branch_outside_any_region_is_a_fault():
    with pytest.raises(InputError, match=r"the block \^next is not defined"):
        whole('"a.jump"()[^next] : () -> ()\n')


def test_an_arrow_may_follow_the_operator():
    module = whole("util.func @f() {\n  %0 = stream.timepoint.immediate => !stream.timepoint\n  util.return\n}\n")
    assert len(first(module, "stream.timepoint.immediate").results) == 1


def test_a_declaration_of_any_dialect_may_name_its_arguments():
    module = whole(
        "vm.import private @size(%buffer : !vm.buffer, %shape : i64 ...) -> i64\n"
        "vm.func @f(%b: !vm.buffer) {\n  %0 = vm.call @size(%b) : (!vm.buffer) -> i64\n  vm.return\n}\n"
    )
    assert first(module, "vm.call").links[0].owner is first(module, "vm.import")


@pytest.mark.parametrize(
    ("written", "type"),
    [
        (": (!s.r{%n}) -> (!s.r<a>{%n})", "!s.r<a>"),
        (": f32 -> tensor<f32> in !s.r{%n}", None),
        (": () -> (tensor<f32> in !s.r{%n})", None),
        (": !s.r{%n} from(#s.d<0>) -> to(#s.d<1>) !s.r{%n}", None),
    ],
)
def test_what_follows_an_arrow_is_a_type_or_unknown(written, type):
    module = whole(f"func.func @f(%n: index) {{\n  %0 = s.op %n {written}\n  return\n}}\n")
    assert first(module, "s.op").result.type == type


def test_a_private_global_is_no_function():
    module = whole(
        "llvm.mlir.global private @made() : i32 {\n  %0 = llvm.mlir.zero : i32\n  llvm.return %0 : i32\n}\n"
        "ml_program.global private @weight(dense<7> : tensor<2xi32>) : tensor<2xi32>\n"
    )
    assert [op.name for op in module.ops() if op.meaning.function] == []


def test_a_stray_location_does_not_spoil_the_blank_lines_of_later_texts():
    text = 'module {{\n  %0 = "s.a"() : () -> i32\n{}\n  %1 = "s.b"() : () -> i32\n  "s.c"() : () -> ()\n}}\n'
    with suppress(InputError):
        FORMAT.read(text.format("  ^bb1:\n loc(#loc1)"))
    assert [op.name for op in whole(text.format("")).ops()] == ["builtin.module", "s.a", "s.b", "s.c"]
