from hypothesis import given, settings
from hypothesis import strategies as st

import programs
from irstep.ir import Operation
from irstep_viewer.picture.content.marks import Marks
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
