from hypothesis import example, given, settings
from hypothesis import strategies as st

import programs
from irstep.compare import difference, difference_events
from irstep.registry import identify, read
from irstep.runs import observe
from irstep.trace import Cursor, PassEnd, Step, Trace
from series import series_of

seeds = st.integers(0, 2**32)


def module_of(functions):
    return read(identify(programs.text(functions)))


@settings(max_examples=150)
@given(seeds, seeds)
def test_renumbering_and_reordering_pure_ops_is_no_change(seed, other):
    program = programs.program(seed)
    found = difference(module_of(program), module_of(programs.shuffled(program, other)))
    assert found.same
    assert not (found.added or found.removed or found.changed)


@settings(max_examples=150)
@given(seeds, seeds)
def test_programs_that_differ_are_never_called_the_same(seed, other):
    program = programs.program(seed)
    after = programs.changed(program, other, changes=1)
    if programs.meaning(program) != programs.meaning(after):
        assert not difference(module_of(program), module_of(after)).same


@settings(max_examples=100)
@given(seeds, st.lists(seeds, min_size=1, max_size=3), st.integers(1, 8))
@example(110, [111], 7)  # a loop moves out of another
@example(225, [226], 2)  # a loop moves to another function
def test_each_step_is_well_formed_and_each_pass_ends_on_its_dump(seed, passes, changes):
    stages = [programs.program(seed)]
    for other in passes:
        stages.append(programs.shuffled(programs.changed(stages[-1], other, changes), other))
    texts = list(map(programs.text, stages))
    source = identify(texts[0])
    module, trace, ends, seen = read(source), Trace(source), [], [texts[0]]
    for event in observe(series_of(texts[0], *(("pass", text) for text in texts[1:])), module):
        trace.extend([event])
        if isinstance(event, Step):
            seen.append(module.text())
            again = read(identify(seen[-1]))
            assert not again.problems
            assert difference(module, again).same
            assert_defined_before_use(module)
        elif isinstance(event, PassEnd):
            ends.append(module.text())
    assert ends == texts[1:]
    for cursor, numbers in (
        (Cursor(trace, module, len(trace.journal)), reversed(range(len(seen)))),
        (Cursor(trace, read(source)), range(len(seen))),
    ):
        for number in numbers:
            cursor.seek(number)
            assert cursor.module.text() == seen[number]


@given(seeds, seeds)
def test_any_program_turns_into_any_other_in_one_step(seed, other):
    before, after = module_of(programs.program(seed)), module_of(programs.program(other))
    expected = difference(before, after)
    steps = [event for event in difference_events(before, after) if isinstance(event, Step)]
    assert before.text() == after.text()
    assert len(steps) == (not expected.same)
    for step in steps:
        assert (len(step.change.created), len(step.change.erased)) == (len(expected.added), len(expected.removed))


def assert_defined_before_use(module):
    position = {op: number for number, op in enumerate(module.ops())}
    for op in position:
        around = {op.block, *(outer.block for outer in op.ancestors())}
        for value in op.operands:
            assert (value.op.block if value.op else value.owner) in around
            assert value.op is None or position[value.op] < position[op]
