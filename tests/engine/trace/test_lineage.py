from collections import Counter

import pytest

import irstep
from corpus import MATMUL_LOWERING
from irstep.trace.lineage import ancestry, descent
from irstep_assets import EXAMPLES


@pytest.fixture(scope="module")
def cursor():
    return irstep.load(MATMUL_LOWERING)


def ops_named(cursor, name):
    return [op for op in cursor.module.ops() if op.name == name]


def test_a_matmul_leads_to_its_own_arithmetic_and_to_no_other(cursor):
    cursor.seek(0)
    found = descent(cursor, *ops_named(cursor, "linalg.matmul"))
    operators = Counter(op.name for op in found.survivors)
    assert (operators["llvm.fmul"], operators["llvm.fadd"], operators["llvm.intr.maximum"]) == (1, 1, 0)
    cursor.seek_end()
    assert all(op.alive for op in found.survivors)
    assert len(ops_named(cursor, "llvm.fadd")) == 3


def test_an_fmul_leads_back_to_the_matmul_by_inferred_links(cursor):
    cursor.seek_end()
    links = ancestry(cursor, *ops_named(cursor, "llvm.fmul"))
    assert [(cursor.trace.pass_of(link.step).name, [op.name for op in link.old]) for link in links] == [
        ("transform-interpreter", ["linalg.matmul"]),
        ("convert-linalg-to-loops", ["linalg.matmul"]),
        ("convert-arith-to-llvm", ["arith.mulf"]),
    ]
    assert all(link.is_inferred for link in links)


def test_the_answer_does_not_depend_on_where_the_cursor_is(cursor):
    answers = []
    for step in (0, 60, len(cursor.trace.steps)):
        cursor.seek(0)
        (add,) = ops_named(cursor, "linalg.add")
        cursor.seek(step)
        cursor.trace.indexes.clear()
        answers.append(descent(cursor, add))
    assert answers[0].survivors
    assert answers[0] == answers[1] == answers[2]


def test_a_rule_vouches_for_its_links():
    cursor = irstep.run(next(e.path for e in EXAMPLES if e.file == "mlir_cse.mlir"), "cse")
    step = cursor.trace.step(1)
    (link, *_) = descent(cursor, cursor.module.op(step.change.erased[0])).links
    assert (link.step, link.is_inferred, link.new) == (1, False, [cursor.module.value(step.replaced[0][1]).op])
