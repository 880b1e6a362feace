import pytest

from irstep.registry import read
from irstep.trace import Cursor, Trace
from irstep.trace.history import follow, node_history
from irstep.trace.search import search
from mlir_tools import first
from series import function, observed

STAGES = (
    function("%0 = arith.addi %a, %b", "%1 = arith.muli %0, %0", "return %1"),
    ("lower", function("%0 = arith.subi %a, %b", "%1 = arith.muli %0, %0", "return %1")),
    ("nothing", function("%5 = arith.subi %a, %b", "%6 = arith.muli %5, %5", "return %6")),
    ("flag", function("%0 = arith.subi %a, %b overflow<nsw>", "%1 = arith.muli %0, %0", "return %1")),
    ("fold", function("%0 = arith.muli %a, %a", "return %0")),
)


@pytest.fixture
def cursor():
    """On the input, with a module that lacks the nodes of later steps."""
    trace = observed(*STAGES).trace
    return Cursor(trace, read(trace.source))


def story(cursor, node):
    return [(entry.step, entry.kind, entry.sentence) for entry in node_history(cursor.trace, cursor.module, node)]


def test_history_tells_what_made_changed_and_removed_a_node(cursor):
    assert story(cursor, first(cursor.module, "arith.addi")) == [(1, "erased", "Replaced by arith.subi")]
    cursor.seek(1)
    assert story(cursor, first(cursor.module, "arith.subi").result) == [
        (1, "created", "Made in place of arith.addi"),
        (2, "changed", "Changed"),
        (3, "erased", "Replaced by %a"),
    ]


def test_history_grows_with_the_trace(cursor):
    events, op = cursor.trace.events, first(cursor.module, "arith.muli")
    cursor.trace = Trace(cursor.trace.source).extend(events[:3])
    assert [step for step, _, _ in story(cursor, op)] == [1]
    cursor.trace.extend(events[3:])
    assert [step for step, _, _ in story(cursor, op)] == [1, 3]


def test_a_selection_follows_replacements_both_ways(cursor):
    def stand_in(node, number):
        cursor.seek(number)
        return follow(cursor.trace, cursor.module, node, number)

    addition = first(cursor.module, "arith.addi")
    subtraction = stand_in(addition, 2)
    assert subtraction.name == "arith.subi"
    assert stand_in(addition, 3).name == "%a"
    assert stand_in(subtraction, 0) is addition


@pytest.mark.parametrize("standing_at", [0, 3])
def test_search_finds_the_first_pass_with_an_op(cursor, standing_at):
    def first(query):
        hits = search(cursor.trace, cursor.module, query)
        return [(hit.operator, hit.step, hit.during and hit.during.name) for hit in hits]

    cursor.seek(standing_at)
    assert first("SUBI") == [("arith.subi", 1, "lower")]
    assert first("arith.addi") == [("arith.addi", 0, None)]
    assert first("overflow<nsw>") == [("arith.subi", 2, "flag")]
    assert first("absent") == first(" ") == []
    (hit,) = search(cursor.trace, cursor.module, "subi")
    cursor.seek_offset(hit.offset)
    assert f"{hit.name} = arith.subi" in cursor.module.text()
