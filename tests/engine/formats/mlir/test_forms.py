"""One module in custom and in generic form, and the data that an op's text only refers to."""

import pytest

from corpus import corpus_files, corpus_text
from irstep.compare import difference
from irstep.formats.mlir import FORMAT
from irstep.ir.forms import operand_label
from mlir_tools import first, mlir_opt, whole
from series import compare

PROGRAM = """
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func @f(%m: memref<8x8xf32>, %t: tensor<8x8xf32>, %n: index, %c: i1, %x: f32) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %a = memref.alloc(%n) : memref<?xf32>
  %v = memref.subview %m[%n, 2] [4, 4] [1, 1] : memref<8x8xf32> to memref<4x4xf32, strided<[8, 1], offset: ?>>
  affine.for %i = 0 to %n step 2 {
    %0 = affine.load %m[symbol(%n) + %i, %i + 3] : memref<8x8xf32>
    scf.if %c {
      memref.store %0, %a[%i] : memref<?xf32>
    }
  }
  %r = vector.transfer_read %m[%c0, %n], %x : memref<8x8xf32>, vector<4xf32>
  %s = vector.reduction <maxnumf>, %r : vector<4xf32> into f32
  %u = llvm.mlir.poison : !llvm.struct<(f32, f32)>
  %w = llvm.insertvalue %s, %u[1] : !llvm.struct<(f32, f32)>
  %e = llvm.extractvalue %w[0] : !llvm.struct<(f32, f32)>
  %p = linalg.matmul ins(%t, %t : tensor<8x8xf32>, tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf32>
  cf.cond_br %c, ^end(%p : tensor<8x8xf32>), ^end(%t : tensor<8x8xf32>)
^end(%q: tensor<8x8xf32>):
  return %q : tensor<8x8xf32>
}
"""


def generic(text):
    return whole(mlir_opt(text, "--mlir-print-op-generic").stdout)


def test_the_common_dialects_are_the_same_in_both_forms():
    custom, other = whole(mlir_opt(PROGRAM).stdout), generic(PROGRAM)
    for found in difference(custom, other), difference(other, custom):
        assert (found.same, found.approximate, found.added, found.removed, found.changed) == (True, False, [], [], [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[1.0, 2.0]", "[1.0, 3.0]"),
        ("%m[%n, 2] [4, 4]", "%m[2, %n] [4, 4]"),
        ("step 2", "step 4"),
        ("%i + 3]", "%i + 4]"),
        ("symbol(%n) + %i, %i + 3", "%i + 3, symbol(%n) + %i"),
        ("%m[%c0, %n]", "%m[%n, %c0]"),
        ("maxnumf", "minnumf"),
        ("%u[1]", "%u[0]"),
        ("insertvalue %s", "insertvalue %x"),
        ("^end(%p : tensor<8x8xf32>), ^end(%t :", "^end(%t : tensor<8x8xf32>), ^end(%p :"),
    ],
)
def test_a_real_change_is_seen_across_the_forms_and_within_one(old, new):
    changed = PROGRAM.replace(old, new)
    assert not difference(whole(PROGRAM), generic(changed)).same
    assert not difference(whole(PROGRAM), whole(changed)).same


# MLIR's test dialect renames values inside regions, and scf.forall prints a constant operand as a static bound.
LOSSY = ("ir_parser.generic.mlir", "scf_ops.generic.mlir")


@pytest.mark.parametrize("path", corpus_files("mlir/[us]*/*.generic.mlir"), ids=lambda path: path.name)
def test_no_module_of_the_corpus_differs_from_its_generic_self(path):
    custom = corpus_text(path.with_name(path.name.replace(".generic", "")))
    found = difference(whole(custom), whole(corpus_text(path)))
    assert found.same or path.name in LOSSY
    assert "stablehlo" not in path.parts or "sdy." in custom or not found.approximate


def test_an_unknown_custom_form_compares_approximately():
    def module(op):
        return whole(f"func.func @f(%a: i1, %b: i8, %c: i8) {{\n  {op}\n  return\n}}\n")

    custom = module("demo.put %b into %a fast {lanes = 2 : i32} : i1")
    found = difference(custom, module('"demo.put"(%a, %b) {fast, lanes = 2 : i32} : (i1, i8) -> ()'))
    assert (found.same, [caveat.op.name for caveat in found.caveats]) == (True, ["demo.put"])
    assert not difference(custom, module('"demo.put"(%a, %b) {fast, lanes = 4 : i32} : (i1, i8) -> ()')).same
    assert not difference(custom, module('"demo.put"(%a, %c) {fast, lanes = 2 : i32} : (i1, i8) -> ()')).same


def test_an_operand_index_is_the_true_one_or_is_marked():
    module = whole(PROGRAM.replace("  cf.cond_br", "  demo.put %x into %n : f32\n  cf.cond_br"))

    def labels(name):
        op = first(module, name)
        return [operand_label(op, position) for position in range(len(op.operands))]

    assert labels("memref.store") == ["0", "1", "2"]
    assert labels("llvm.insertvalue") == ["1", "0"]
    assert labels("affine.load") == ["0", "2", "1", "1"]
    assert labels("demo.put") == ["0?", "1?"]


def test_operands_in_braces_are_no_ops():
    module = whole(
        "util.func @f(%r: !stream.resource<x>, %n: index) {\n"
        "  stream.cmd.dispatch @e::@k {\n    wo %r[%n for %n] : !stream.resource<x>{%n}\n  }\n  util.return\n}\n"
    )
    assert [op.name for op in module.ops()][2:] == ["stream.cmd.dispatch", "util.return"]


def weights(**blobs):
    ops = "".join(f"  %{name} = arith.constant dense_resource<{name}> : tensor<1xi8>\n" for name in blobs)
    entries = ",\n".join(f'      {name}: "0x01000000{data}"' for name, data in blobs.items() if data)
    section = f"{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"
    return whole(f"module {{\n{ops}}}\n{section if entries else ''}")


def test_an_op_with_hex_weights_is_printed_with_them_under_its_current_name():
    blobs = [f'dense<"0x{digits * 3000}"> : tensor<3000xi8>' for digits in ("0A", "0B")]
    line = f'%w = "a.b"() {{x = {blobs[0]}, y = {blobs[1]}}} : () -> i8\n'
    op = first(whole(line), "a.b")
    assert FORMAT.fill(op) == line
    op.result.name = "%other"
    assert FORMAT.fill(op) == line.replace("%w", "%other")


def test_a_resource_is_compared_by_its_data():
    assert not difference(weights(w="0A"), weights(w="0B")).same
    renamed = difference(weights(w="0A"), weights(v="0a"))
    assert (renamed.same, renamed.approximate) == (True, False)
    assert first(weights(w="0A"), "arith.constant").attributes["value"] == "dense_resource<w> : tensor<1xi8>"


@pytest.mark.parametrize("other", ["", "0A"])
def test_a_resource_without_data_compares_approximately(other):
    found = difference(weights(w=""), weights(w=other))
    assert (found.same, found.approximate) == (True, True)


@pytest.mark.parametrize(
    "op", ['"a.b"() {at = LOC} : () -> ()', "a.b {all = [1, LOC]}", "a.b at = LOC", "a.b LOC : i1"]
)
def test_a_location_counts_where_it_is_an_attribute(op):
    def signature(value, own="", aliases=""):
        return FORMAT.signature(first(whole(f"{aliases}{op.replace('LOC', value)}{own}\n"), "a.b"))

    assert signature('loc("x":1:2)') != signature('loc("x":1:3)')
    assert signature('loc("x":1:2)') == signature('loc("x":1:2)', ' loc("y":5:5)')
    aliases = '#a = loc("x":1:2)\n#b = loc("n"(#a))\n'
    assert signature('loc("n"("x":1:2))') == signature("#b", aliases=aliases)


@pytest.mark.parametrize(
    ("written", "printed", "same"),
    [
        ("(i, j) -> (i + j)", "(d0, d1) -> (d0 + d1)", True),
        ("(i)[N] -> (1 + 2*i + N)", "(d0)[s0] -> (d0 * 2 + s0 + 1)", True),
        ("(i, j) -> (63 - i + (j + i) mod 4)", "(d0, d1) -> (-d0 + (d0 + d1) mod 4 + 63)", True),
        ("(i, j)[N] -> (N - j + i)", "(d0, d1)[s0] -> (-d1 + s0 + d0)", True),
        ("(i, j) -> (j * 3 + i * 4)", "(d0, d1) -> (d0 * 4 + d1 * 3)", False),
        ("(i, j)[N] -> (i + N + j)", "(d0, d1)[s0] -> (d0 + d1 + s0)", False),
        ("(j, i) -> (i - j)", "(d0, d1) -> (d0 - d1)", False),
        ("(i, j) -> (i floordiv 2)", "(d0, d1) -> (d0 ceildiv 2)", False),
        ("(i, j) -> (i + j - i)", "(d0, d1) -> (d1)", False),
        ("(i, j) -> (i - (j + 1))", "(d0, d1) -> (d0 - d1 + 1)", False),
        ("(i, j) -> (i +)", "(d0, d1) -> (d0)", False),
    ],
)
def test_an_affine_map_is_compared_as_mlirs_parser_reads_it(written, printed, same):
    texts = (f'"d.op"() {{map = affine_map<{map}>}} : () -> ()\n' for map in (written, printed))
    assert compare(*texts).same == same
