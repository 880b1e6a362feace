import re

import pytest

import samples
from corpus import corpus_text, needs_corpus
from irstep.compare import difference
from irstep.errors import InputError
from irstep.passes import find_passes
from irstep.registry import identify, read
from irstep.rewrite import run_passes
from series import compare, function, sentences

STORE_A, STORE_B = (f"memref.store {value}, %m[] : memref<i32>" for value in ("%a", "%b"))
LOAD_0, LOAD_1 = (f"{value} = memref.load %m[] : memref<i32>" for value in ("%0", "%1"))
USE = "%2 = arith.subi %0, %1", "return %2"
HLO = """\
HloModule m{}

ENTRY main {{
  x = f32[4,2]{{1,0}} parameter(0)
  {}
  {}
  ROOT sum = f32[4,2]{{1,0}} add(s, c)
}}
"""
SINE, COSINE = "s = f32[4,2]{1,0} sine(x)", "c = f32[4,2]{1,0} cosine(x)"


def changed(first, second):
    found = compare(first, second)
    assert not found.added and not found.removed
    assert found.same == (not found.changed)
    return [old.name for old, _ in found.changed]


def test_reordered_writes_are_a_change():
    assert changed(function(STORE_A, STORE_B, "return %a"), function(STORE_B, STORE_A, "return %a")) == ["memref.store"]


def test_a_read_may_pass_a_read_but_not_a_write():
    before = function(LOAD_0, STORE_A, LOAD_1, *USE)
    assert changed(before, function(LOAD_0, LOAD_1, STORE_A, *USE)) == ["memref.load"]
    assert changed(function(STORE_A, LOAD_0, LOAD_1, *USE), function(STORE_A, LOAD_1, LOAD_0, *USE)) == []


def test_order_counts_once_a_module_is_scheduled():
    assert changed(HLO.format("", SINE, COSINE), HLO.format("", COSINE, SINE)) == []
    scheduled = ", is_scheduled=true"
    assert len(changed(HLO.format(scheduled, SINE, COSINE), HLO.format(scheduled, COSINE, SINE))) == 1


def test_a_layout_is_a_change():
    assert "sine" in changed(HLO.format("", SINE, COSINE), HLO.format("", SINE.replace("1,0", "0,1"), COSINE))


def test_an_attribute_and_swapped_operands_are_changes():
    before = function("%0 = arith.subi %a, %b", "return %0")
    assert changed(before, before.replace("%a, %b :", "%a, %b overflow<nsw> :")) == ["arith.subi"]
    assert changed(before, before.replace("subi %a, %b", "subi %b, %a")) == ["arith.subi"]


def test_names_that_another_compilation_gave_to_other_ops_do_not_mislead():
    sines = "s = f32[4,2]{1,0} sine(x)", "c = f32[4,2]{1,0} sine(s)"
    before = HLO.format("", *sines)
    after = re.sub(r"\b[sc]\b", lambda name: "sc"[name[0] == "s"], before)
    assert after != before
    assert compare(before, after).same


def test_blocks_that_no_branch_reaches_are_matched():
    text = "func.func @f() {\n  return\n^bb1:\n  cf.br ^bb2\n^bb2:\n  return\n}\n"
    assert compare(text, text).same


def test_two_formats_cannot_be_compared():
    with pytest.raises(InputError, match="MLIR"):
        compare(samples.MLIR, samples.HLO)


@needs_corpus
@pytest.mark.parametrize(
    ("path", "passes"),
    [
        ("mindspore/large/transformer_1k.before.ir.xz", "updatestate"),
        ("mindspore/large/transformer_1k.after.ir.xz", "fuse"),
        ("hlo/train.before.hlo.xz", "cse,dce"),
        ("hlo/train.before.hlo.xz", "fuse"),
        ("paddle/transformer_train_5k.pir", "cse,dce"),
    ],
)
@pytest.mark.parametrize("hidden", [(), ("stable_name",), ("stable_name", "location")], ids=len)
def test_survivors_of_irsteps_own_passes_are_found(path, passes, hidden, monkeypatch):
    source = identify(corpus_text(path))
    before, rewritten = read(source), read(source)
    list(run_passes(rewritten, find_passes(passes.split(","))))
    after = read(identify(rewritten.text()))
    printed = zip(rewritten.ops(), after.ops(), strict=True)
    survivors = {before.op(op.id): copy for op, copy in printed if op.id < len(before.nodes)}
    for method in hidden:
        monkeypatch.setattr(type(before.format), method, lambda self, op: None)
    found = difference(before, after)
    assert not found.same
    assert sum(found.partners.get(op) is copy for op, copy in survivors.items()) >= 0.99 * len(survivors)


@pytest.mark.parametrize(("header", "same"), [("HloModule m", True), ("HloModule m, is_scheduled=true", False)])
def test_the_order_of_unknown_hlo_instructions_counts_only_in_a_schedule(header, same):
    def module(order):
        calls = "".join(f'  {name} = f32[] custom-call(), custom_call_target="{name}"\n' for name in order)
        return read(identify(f"{header}\n\nENTRY e {{\n{calls}  ROOT r = f32[] add(a, b)\n}}\n"))

    assert difference(module("ab"), module("ba")).same is same


def test_a_sentence_lists_ops_and_their_replacements_in_the_same_order():
    before = function("%0 = arith.addi %a, %a", "%1 = arith.muli %b, %b", "%2 = arith.subi %1, %0", "return %2")
    after = function("%2 = arith.subi %b, %a", "return %2")
    assert sentences(before, after) == ["arith.addi %0 and arith.muli %1 simplify to %a and %b."]


def test_an_outlining_also_names_the_other_functions_that_it_adds():
    def call(result, callee, operand):
        return f"{result} = func.call @{callee}({operand}, %b, %m) : (i32, i32, memref<i32>) -> i32"

    work = "%0 = arith.addi %a, %b", "%1 = arith.muli %0, %b"
    outlined = function(*work, call("%2", "helper", "%1"), "return %2", name="outlined")
    after = function(call("%1", "outlined", "%a"), "return %1") + outlined + function("return %a", name="helper")
    assert "@helper" in " ".join(sentences(function(*work, "return %1"), after))
