"""The eliminators against what the real compilers did."""

from collections import Counter

import pytest

from corpus import corpus_text, needs_corpus
from irstep.formats.mindspore import FORMAT
from irstep.passes import find_passes
from irstep.rewrite import nearest_misses, why
from mindspore_pairs import PAIRS, canonical_form, digest, pair_text, rewritten, table

REASONS = {
    "miss_assign_a_a_b": "%1 has a third user, %6",
    "miss_assign_a_b_a": "%5 conflicts with %0: both write %para3_a",
    "miss_assign_assign_add_pair": "%2 is AssignSub, not Assign; only plain Assigns share a state",
    "miss_assign_four_assigns": "%4 already holds 3 Assigns; another only joins a tuple of two",
    "miss_assign_hand_tuple_after_assign_chained": "%6 has a third user, %13",
    "miss_assign_read_between_assigns": "the Load %2 sits between the Assign and whatever came before it",
    "miss_depend_explicit_depend_on_data": "%2 waits on the data %1, not on a monad",
    "miss_loads_affine_dx": "%0 and %2 already share one UpdateState, and no Loads come before them",
    "miss_loads_assign_through_stop_gradient": "the Assign %3 separates %5 from any earlier Load",
    "miss_pure_explicit_function_first": "%1 is a MakeTuple, which is exempt even when all that it holds is pure",
    "miss_pure_write_if_write": "%7 takes no monad itself, but the Switch that it calls has one in %4 and %5",
    "miss_switch_if_pure": "the call %5 of %4 has no arguments",
    "miss_switch_switch_layer": "the callee %4 is switch_layer, not Switch",
    "miss_useless_affine_print_dw": "release 2.0 lacks this rule, which matches in 2.7 and 2.10",
    "miss_useless_constant_branch": "%1 has a second user, %2",
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_result_is_the_compilers(name):
    row = PAIRS[name]
    module, steps = rewritten(pair_text(name), row["pass"])
    assert canonical_form(module.text()) == canonical_form(pair_text(name, "after"))
    assert (canonical_form(pair_text(name)) != canonical_form(module.text())) == (row["changed"] == "yes")
    assert bool(steps) == (row["changed"] == "yes")
    theirs = FORMAT.read(pair_text(name, "after"))
    assert Counter(map(FORMAT.signature, module.ops())) == Counter(map(FORMAT.signature, theirs.ops()))


@needs_corpus
def test_an_independent_reader_finds_the_same_results():
    for name, row in PAIRS.items():
        assert digest(rewritten(pair_text(name), row["pass"])[0].text()) == row["hash_after"], name


def test_the_references_order_matters_exactly_where_the_table_says():
    for name, row in PAIRS.items():
        module, _ = rewritten(pair_text(name), row["pass"], order="results-first")
        differs = canonical_form(module.text()) != canonical_form(pair_text(name, "after"))
        assert differs == (row["reference_2022"] == "other_order"), name


@needs_corpus
@pytest.mark.parametrize("size", ["1k", "4k"])
def test_a_training_graph_through_depend_assign_and_loads(size):
    hashes = {row["file"]: row["hash"] for row in table("mindspore/large/large.tsv")}
    passes = [f"updatestate_{name}_eliminate" for name in ("depend", "assign", "loads")]
    module, steps = rewritten(corpus_text(f"mindspore/large/transformer_{size}.before.ir.xz"), *passes)
    assert digest(module.text()) == hashes[f"transformer_{size}.after.ir.xz"]
    assert sum(step.rule == "consecutive_loads" for step in steps) == 2


@pytest.mark.parametrize("name", [name for name in PAIRS if name.startswith("miss_")])
def test_the_nearest_miss_is_the_tables_reason(name):
    module, rules = FORMAT.read(pair_text(name)), find_passes([PAIRS[name]["pass"]])[0].rules
    nearest = nearest_misses(module, rules)[0]
    assert nearest.reason == REASONS[name]
    assert why(nearest.root, rules, module)[0].reason == REASONS[name]
