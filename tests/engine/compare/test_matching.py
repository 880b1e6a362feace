"""Which op is taken for which, on what real compilers do to a program."""

import random
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compilers import program
from corpus import corpus_text, needs_corpus
from series import compare

M, K = "%m[%i] : memref<4xi32>", "%k[%i] : memref<4xi32>"


def function(*lines):
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @f(%a: i32, %b: i32, %i: index, %m: memref<4xi32>, %k: memref<4xi32>) {{\n{body}  return\n}}\n"


def lines_of(found, operator):
    """Maps the line of each surviving op of that operator to its partner's."""
    return {old.line: new.line for old, new in found.partners.items() if old.name == operator}


def counts(found):
    return len(found.added), len(found.removed), len(found.changed)


def hlo(*lines, computations=""):
    body = "".join(f"  {line}\n" for line in lines)
    return f"HloModule m\n\n{computations}ENTRY main {{\n  x = f32[] parameter(0)\n  y = f32[] parameter(1)\n{body}}}\n"


def test_stores_whose_values_were_all_rebuilt_keep_their_order():
    def stores(operator):
        return function(*(f"%{n} = {operator} %a, %b : i32\n  memref.store %{n}, {M}" for n in range(5)))

    found = compare(stores("arith.addi"), stores("llvm.add"))
    assert lines_of(found, "memref.store") == {line: line for line in (3, 5, 7, 9, 11)}


def test_the_store_that_goes_is_told_by_its_storage():
    before = function("%0 = arith.addi %a, %b : i32", f"memref.store %0, {M}", f"memref.store %0, {K}")
    after = function("%0 = llvm.add %a, %b : i32", f"memref.store %0, {K}")
    assert lines_of(compare(before, after), "memref.store") == {4: 3}


def test_storage_is_followed_through_a_view():
    cast = "%v = memref.cast %k : memref<4xi32> to memref<?xi32>"
    before = function(cast, f"memref.store %a, {M}", "memref.store %a, %v[%i] : memref<?xi32>")
    assert lines_of(compare(before, function(f"memref.store %b, {K}")), "memref.store") == {4: 2}


def test_a_store_that_moves_and_takes_another_value_is_kept():
    call = '"test.barrier"() : () -> ()'
    before = function("%0 = arith.addi %a, %b : i32", f"memref.store %0, {M}", call, call)
    found = compare(before, function(call, call, f"memref.store %b, {M}"))
    assert [op.name for op in found.removed] == ["arith.addi"]
    assert list(found.aspects.values()) == [("inputs", "order")]


def test_a_bufferized_op_is_one_change():
    def matmuls(type, first, second):
        ins = f"ins(%a, %a : {type}, {type})"
        lines = (line.format(ins=ins, type=type) for line in (first, second))
        return f"func.func @f(%a: {type}) {{\n" + "\n".join(lines) + "\nreturn\n}\n"

    tensors = "%0 = tensor.empty() : {type}", "%1 = linalg.matmul {ins} outs(%0 : {type}) -> {type}"
    buffers = "%0 = memref.alloc() : {type}", "linalg.matmul {ins} outs(%0 : {type})"
    found = compare(matmuls("tensor<4x4xf32>", *tensors), matmuls("memref<4x4xf32>", *buffers))
    assert [op.name for op in (*found.removed, *found.added)] == ["tensor.empty", "memref.alloc"]
    assert lines_of(found, "linalg.matmul") == {3: 3}


def test_the_body_of_a_lowered_loop_survives():
    before = function(
        "affine.for %j = 0 to 4 {",
        "%0 = affine.load %m[%j] : memref<4xi32>",
        "%1 = arith.muli %0, %0 : i32",
        "affine.store %1, %k[%j] : memref<4xi32>",
        "}",
    )
    after = before.replace("affine.for %j = 0 to 4", "scf.for %j = %i to %i step %i").replace("affine.", "memref.")
    assert lines_of(compare(before, after), "arith.muli") == {4: 4}


def test_an_op_rebuilt_under_another_name_is_one_change():
    rest = "s = f32[] sine(x)", "c = f32[] cosine(y)"
    before = hlo(*rest, "add.1 = f32[] add(s, y)", "ROOT r = f32[] multiply(add.1, c)")
    after = hlo(*rest, "add.2 = f32[] add(s, x)", "ROOT r = f32[] multiply(add.2, c)")
    assert counts(compare(before, after)) == (0, 0, 1)


def test_a_name_that_passed_to_another_op_invents_no_change():
    before = hlo("tanh.1 = f32[] tanh(x)", "s = f32[] sine(tanh.1)", "ROOT r = f32[] add(s, y)")
    after = hlo(
        "tanh.1 = f32[] tanh(y)", "tanh.2 = f32[] tanh(x)", "s = f32[] sine(tanh.2)", "ROOT r = f32[] add(s, tanh.1)"
    )
    found = compare(before, after)
    assert [op.label for op in found.added] == ["tanh.1"]
    assert [old.label for old, _ in found.changed] == ["r"]


def test_fusions_whose_names_shifted_are_untouched():
    def fusions(*operators):
        computations = "".join(
            f"fused.{n} {{\n  p.{n} = f32[] parameter(0)\n  ROOT o.{n} = f32[] {operator}(p.{n})\n}}\n\n"
            for n, operator in enumerate(operators)
        )
        inputs = ["x", "y", "x"][-len(operators) :]
        calls = [f"fusion.{n} = f32[] fusion({name}), kind=kLoop, calls=fused.{n}" for n, name in enumerate(inputs)]
        last = len(operators) - 1
        return hlo(*calls, f"ROOT r = f32[] subtract(fusion.{last}, fusion.{last - 1})", computations=computations)

    found = compare(fusions("sqrt", "sqrt"), fusions("tanh", "sqrt", "sqrt"))
    assert [op.label for op in found.added] == ["p.0", "o.0", "fusion.0"]
    assert counts(found) == (3, 0, 0)


def shuffled_subtractions(edges, constants, seed):
    """Equal constants, and subtractions of earlier values, in a random valid order and with new numbers."""
    rng, names, lines = random.Random(seed), {}, []
    pending = list(enumerate([()] * constants + edges))
    while pending:
        node, inputs = ready = rng.choice([item for item in pending if all(input in names for input in item[1])])
        pending.remove(ready)
        names[node] = f"%v{len(names)}"
        text = f"arith.subi {', '.join(map(names.get, inputs))}" if inputs else "arith.constant 1"
        lines.append(f"{names[node]} = {text} : i32")
    return function(*lines)


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.integers(1, 8), st.integers(1, 14))
def test_any_order_of_lookalike_pure_ops_is_the_same(seed, constants, size):
    rng = random.Random(seed)
    edges = [(rng.randrange(constants + n), rng.randrange(constants + n)) for n in range(size)]
    assert compare(*(shuffled_subtractions(edges, constants, seed + side) for side in (1, 2))).same


@pytest.mark.parametrize("seed", range(10))
def test_rings_that_look_alike_from_every_node_are_told_apart(seed):
    def rings(sizes, seed):
        starts = [sum(sizes[:n]) for n in range(len(sizes))]
        edges = [(at + n, at + (n + 1) % size) for at, size in zip(starts, sizes, strict=True) for n in range(size)]
        return shuffled_subtractions(edges, sum(sizes), seed)

    assert compare(rings([3, 3, 6], seed), rings([6, 3, 3], ~seed)).same
    assert not compare(rings([3, 3, 6], seed), rings([6, 6], ~seed)).same


def test_values_from_outside_a_snippet_are_told_apart():
    snippet = "%0 = arith.subi %a, %b : i32\n"
    assert compare(snippet, snippet.replace("%0", "%7")).same
    assert counts(compare(snippet, snippet.replace("%a, %b", "%b, %a"))) == (0, 0, 1)


@needs_corpus
def test_two_compilations_of_a_transformer_differ_only_in_what_remat_adds():
    found = compare(*(corpus_text(f"work/transformer{variant}.opt.hlo.xz") for variant in ("", "_remat")))
    assert len(found.added) > 400
    assert len(found.removed) + len(found.changed) < 50


@needs_corpus
@pytest.mark.parametrize("path", ["hlo/train.after.hlo.xz", "hlo/train.before.hlo.xz", "hlo/attention.after.hlo"])
def test_a_module_whose_numbers_are_permuted_is_the_same(path):
    text = corpus_text(path)
    permuted = re.sub(r"(?<=[a-z]\.)\d+\b", lambda number: str(int(number[0]) ^ 1), text)
    assert permuted != text
    assert compare(text, permuted).same


def test_another_type_of_a_value_from_outside_a_snippet_is_a_change():
    snippet = '%0 = "test.op"(%a) : (f32) -> i1\n'
    assert counts(compare(snippet, snippet.replace("f32", "f64"))) == (0, 0, 1)


@needs_corpus
def test_a_new_fusion_that_shifts_all_names_leaves_the_others_untouched():
    found = compare(*(corpus_text(f"faults/diff_{side}.hlo") for side in "ab"))
    assert [op.name for op in found.removed] == ["copy"]
    assert {op.function.label for op in found.added[:-1]} == {"%fused_computation"}
    assert (found.added[-1].name, [old.name for old, _ in found.changed]) == ("fusion", ["tuple"])


@needs_corpus
def test_the_canonicalizer_keeps_all_five_stores():
    text = corpus_text("recorded/canonicalize_225/input.mlir")
    after = subprocess.check_output([program("mlir-opt-22"), "--canonicalize"], input=text, text=True)
    stores = ([n for n, line in enumerate(side.split("\n"), 1) if "memref.store" in line] for side in (text, after))
    found = lines_of(compare(text, after), "memref.store")
    assert len(found) == 5
    assert found == dict(zip(*stores, strict=True))


def test_an_unknown_op_is_kept_where_lowering_lists_the_branches_in_another_order():
    first, second = '"test.first"() : () -> ()', '"test.second"() : () -> ()'
    before = function("%p = arith.cmpi eq, %a, %b : i32", "scf.if %p {", first, "} else {", second, "}")
    blocks = "^bb1:", second, "cf.br ^bb3", "^bb2:", first, "cf.br ^bb3", "^bb3:"
    after = function("%p = arith.cmpi eq, %a, %b : i32", "cf.cond_br %p, ^bb2, ^bb1", *blocks)
    assert {op.name for op in compare(before, after).removed} <= {"scf.if", "scf.yield"}


@needs_corpus
def test_of_two_equal_loads_the_one_in_place_survives():
    before = corpus_text("recorded/canonicalize_225/input.mlir")
    run = [program("mlir-opt-22", "mlir-opt")]
    before, after = (
        subprocess.run([*run, *flags], input=before, text=True, capture_output=True, check=True).stdout
        for flags in ([], ["--canonicalize"])
    )
    loads = lines_of(compare(before, after), "memref.load")
    assert loads[148] == 52 and 128 not in loads


def nest(*headers, body):
    return function(*(f"affine.for {header} {{" for header in headers), *body, *["}"] * len(headers))


def test_unrolling_the_inner_loop_leaves_the_outer_loops_themselves():
    def copy(index):
        return [f"%v{index} = affine.load %m[%x + %y + {index}] : memref<4xi32>", f"memref.store %v{index}, {K}"]

    outer = "%x = 0 to 8", "%y = 0 to 4"
    before = nest(
        *outer, "%z = 0 to 2", body=["%v = affine.load %m[%x + %y + %z] : memref<4xi32>", f"memref.store %v, {K}"]
    )
    assert lines_of(compare(before, nest(*outer, body=copy(0) + copy(1))), "affine.for") == {2: 2, 3: 3}


def test_a_bypassed_copy_keeps_its_name_though_its_user_now_looks_like_it():
    def copies(source, used):
        steps = [f"n.{n} = f32[] negate({f'n.{n - 1}' if n else 'y'})" for n in range(40)]
        return hlo(
            *sorted(["a = f32[] copy(x)", f"b = f32[] copy({source})"], reverse=source == "x"),
            *steps,
            f"ROOT sum = f32[] add({used}, n.39)",
        )

    found = compare(copies("a", "b"), copies("x", "x"))
    assert {old.label: new.label for old, new in found.partners.items() if old.name == "copy"} == {"a": "a", "b": "b"}


def test_a_coalesced_nest_keeps_its_outer_loop():
    def copy(row, column):
        return [f"%v = affine.load %m[{row} + {column}] : memref<4xi32>", f"memref.store %v, {K}"]

    before = nest("%x = 0 to 8", "%y = 0 to 4", "%z = 0 to 2", body=copy("%x + %y", "%z"))
    parts = [
        f"%{name} = affine.apply affine_map<(d0) -> (d0 {formula})>(%i)"
        for name, formula in {"p": "mod 2", "q": "mod 8", "r": "floordiv 8"}.items()
    ]
    after = nest("%i = 0 to 64", body=[*parts, *copy("%r + %q", "%p")])
    assert lines_of(compare(before, after), "affine.for") == {2: 2}


def test_the_inner_loop_survives_an_outer_loop_of_one_trip():
    def copy(index):
        return [f"%v = affine.load %m[{index}] : memref<4xi32>", f"memref.store %v, {K}"]

    before = nest("%x = 0 to 1", "%y = 0 to affine_map<(d0) -> (d0 + 4)>(%x)", body=copy("%y"))
    assert lines_of(compare(before, nest("%y = 0 to 4", body=copy("%y"))), "affine.for") == {3: 2}
