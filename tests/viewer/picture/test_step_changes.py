from hypothesis import given, settings
from hypothesis import strategies as st

import programs
from irstep.ir import Operation
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.step_changes import StepChanges
from irstep_viewer.picture.incremental import run_to_end
from pictures import step_between


@given(st.integers(0, 10**6))
@settings(max_examples=40, deadline=None)
def test_erased_ops_are_ranked_as_they_stood_before_the_step(seed):
    before = programs.program(seed, 30)
    cursor = step_between(programs.text(before), programs.text(programs.changed(before, seed, 40)))
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek(number)
        ranks = Marks(cursor).erased_ranks
        with cursor.before():
            for block in {op.block for op in ranks}:
                own = [op for op in ranks if op.block is block]
                assert sorted(own, key=ranks.get) == sorted(own, key=Operation.position)


@given(st.integers(0, 10**6))
@settings(max_examples=40, deadline=None)
def test_a_step_reads_the_same_before_it_is_taken_as_after(seed):
    before = programs.program(seed, 30)
    cursor = step_between(programs.text(before), programs.text(programs.changed(before, seed, 40)))
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek_offset(cursor.trace.offsets[number] - 1)
        early = run_to_end(StepChanges().read(cursor, number))
        assert all(old == (list(op.operands), list(op.links)) for op, old in early.old_inputs.items())
        early_users = early.old_users
        cursor.seek(number)
        late = run_to_end(StepChanges().read(cursor, number))
        assert early_users == late.old_users
        for field in ("status", "old_inputs", "old_block", "old_group", "old_summaries"):
            assert getattr(early, field) == getattr(late, field)
        assert _by_block(early.erased_ranks) == _by_block(late.erased_ranks)


def _by_block(ranks):
    return sorted(ranks, key=lambda op: (op.block.id, ranks[op]))
