from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

import irstep
from irstep import Cursor, Operand, Rewriter, Step, Trace, Value
from irstep.registry import read
from irstep.trace import PassStart

TEXT = """\
func.func @main(%x: f32, %y: f32) -> f32 {
  %0 = "demo.a"(%x, %y) : (f32, f32) -> f32
  %1 = "demo.b"(%0, %0) : (f32, f32) -> f32
  %2 = "demo.box"(%1) ({
    %5 = "demo.c"(%0, %x) : (f32, f32) -> f32
    "demo.yield"(%5) : (f32) -> ()
  }) : (f32) -> f32
  %3 = "demo.d"(%2, %1, %y) : (f32, f32, f32) -> f32
  func.return %3 : f32
}
"""

picks = st.integers(0, 1000)
edits = st.tuples(st.sampled_from(["create", "replace", "operand", "erase", "move", "group"]), picks, picks, picks)
scripts = st.lists(st.lists(edits, min_size=1, max_size=4), min_size=1, max_size=8)


def edit(rewriter, kind, *numbers):
    block = rewriter.module.functions()[0].blocks[0]
    ops = list(block)
    op, other = (ops[number % len(ops)] for number in numbers[:2])
    values = [*block.arguments, *(result for each in ops for result in each.results)]
    value = values[numbers[2] % len(values)]
    if kind == "create":
        rewriter.create("demo.new", value, value, types=["f32"], at=op)
    elif kind == "replace" and op.results and value is not op.result:
        rewriter.replace(op, value)
    elif kind == "operand":
        rewriter.set_operand(op, numbers[1] % len(op.operands), value)
    elif kind == "erase" and op.results and not op.is_used:
        rewriter.erase(op)
    elif kind == "move":
        rewriter.move(op, other)
    elif kind == "group":
        rewriter.regroup([op], numbers[1] % 2)


def state(module):
    """All that an edit can change. Also checks the use lists against the operands."""
    values = [node for node in module.nodes if isinstance(node, Value)]
    listed = Counter((value, *use) for value in values for use in value.uses)
    assert listed == Counter((value, op, index) for op in module.ops() for index, value in enumerate(op.operands))
    positions = [op.position() for op in module.functions()[0].blocks[0]]
    assert positions == sorted(set(positions))
    uses = {value.id: [(use.owner.id, use.index) for use in value.uses] for value in values if value.uses}
    return module.text(), uses, {group: {op.id for op in members} for group, members in module.groups.items()}


def record(script):
    start = irstep.parse(TEXT)
    module, trace = start.module, Trace(start.trace.source).extend([PassStart("edits")])
    rewriter, states = Rewriter(module), [state(module)]
    for step in script:
        for each in step:
            edit(rewriter, *each)
        trace.extend([Step("edit", {}, *rewriter.commit())])
        states.append(state(module))
    return Cursor(trace, module, len(trace.journal)), states


@given(scripts, st.lists(picks, max_size=6))
def test_every_seek_restores_the_text_and_the_uses(script, jumps):
    cursor, states = record(script)
    numbers = range(len(states))
    for number in [*reversed(numbers), *numbers, *(jump % len(states) for jump in jumps)]:
        cursor.seek(number)
        assert state(cursor.module) == states[number]


@given(scripts)
def test_steps_replay_as_plain_data_on_another_copy(script):
    cursor, states = record(script)
    steps = msgpack.decode(msgpack.encode(cursor.trace.steps), type=list[Step])
    trace = Trace(cursor.trace.source).extend([PassStart("edits"), *steps])
    copy = Cursor(trace, read(trace.source))
    while copy.forward():
        assert state(copy.module) == states[copy.number]
    assert copy.number == len(script)


@given(st.lists(edits, max_size=8))
def test_a_rollback_leaves_no_mark(script):
    module = irstep.parse(TEXT).module
    before, count, rewriter = state(module), len(module.nodes), Rewriter(module)
    for each in script:
        edit(rewriter, *each)
    rewriter.rollback()
    assert (state(module), len(module.nodes)) == (before, count)


def test_a_result_lists_its_uses_as_op_and_index():
    a, b, _, c, *_ = list(irstep.parse(TEXT).module.ops())[2:]
    assert a.result.uses == [Operand(b, 0), Operand(b, 1), Operand(c, 0)]
    assert all(use.value is a.result for use in a.result.uses)


def test_an_op_in_use_is_not_erased():
    module = irstep.parse(TEXT).module
    with pytest.raises(ValueError, match="cannot erase %0: %1 still uses it"):
        Rewriter(module).erase(next(op for op in module.ops() if op.name == "demo.a"))
    assert module.text() == TEXT
