"""A compiler's reports become recorded steps, and the dump stays the judge."""

import pytest

import irstep
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.reports import FailedTry, ListedReports, PassReports, Rewrite, UnreadableReportsError
from irstep.registry import read
from irstep.runs import CompilerRun
from irstep.trace import Cursor, Trace


def function(*lines):
    body = "".join(f"  {line} : i32\n" for line in lines)
    return f"func.func @f(%x: i32, %y: i32) -> i32 {{\n{body}}}\n"


def dump(text):
    return TextFile("dump", "dump.mlir", lambda: text)


def recorded(before, after, reports):
    """A cursor at the start of the one pass. Also checks that the pass ends on its dump."""
    reports = reports if isinstance(reports, PassReports) else ListedReports(reports)
    run = CompilerRun(Series("run", "mlir", dump(before), [DumpedPass("simplify", dump(after), reports=reports)]))
    module = read(run.first_ir())
    trace = Trace(run.first_ir()).extend(run.events(module))
    assert module.text() == after
    cursor = Cursor(trace, read(run.first_ir()))
    cursor.seek_offset(len(trace.journal))
    assert cursor.module.text() == after
    cursor.seek_offset(0)
    assert cursor.module.text() == before
    return cursor


def rules(cursor):
    return [(step.rule, step.origin) for step in cursor.trace.steps]


def operators(cursor, step):
    cursor.seek(step)
    return [op.name.removeprefix("arith.") for op in cursor.module.ops() if op.name.startswith("arith.")]


CHAIN = function("%a = arith.addi %x, %y", "%b = arith.muli %a, %y", "return %b")
BOTH = function("%c = arith.ori %x, %y", "%d = arith.andi %c, %y", "return %d")
FIRST = Rewrite("AddToOr", "%a", replacement="%c")
SECOND = Rewrite("MulToAnd", "%b", replacement="%d")


@pytest.mark.parametrize(
    ("reports", "between"), [([FIRST, SECOND], ["ori", "muli"]), ([SECOND, FIRST], ["addi", "andi"])]
)
def test_references_give_steps_in_the_compilers_order(reports, between):
    cursor = recorded(CHAIN, BOTH, reports)
    assert rules(cursor) == [(report.rule, "recorded") for report in reports]
    assert operators(cursor, 1) == between
    status = irstep.ir_status(cursor)
    assert status.is_reconstructed
    assert not status.problem


def test_a_root_alone_ties_a_report():
    cursor = recorded(CHAIN, BOTH, [Rewrite("AddToOr", "%a"), Rewrite("MulToAnd", "%b")])
    assert rules(cursor) == [("AddToOr", "recorded"), ("MulToAnd", "recorded")]
    assert operators(cursor, 1) == ["ori", "muli"]


def test_what_no_report_explains_is_observed():
    cursor = recorded(CHAIN, BOTH, [FIRST, Rewrite("Elsewhere", "%nothing")])
    assert rules(cursor) == [("AddToOr", "recorded"), ("replace", "observed")]
    assert "2 rewrites, of which irstep could map 1" in cursor.trace.passes[0].start.note


def test_a_report_with_ir_is_one_step_that_the_compiler_had():
    middle = function("%0 = arith.xori %x, %y", "%1 = arith.muli %0, %y", "return %1")
    reports = [Rewrite("AddToXor", "%a", after=dump(middle)), Rewrite("Rest", "%1", after=dump(BOTH))]
    cursor = recorded(CHAIN, BOTH, reports)
    assert rules(cursor) == [("AddToXor", "recorded"), ("Rest", "recorded")]
    cursor.seek(1)
    assert cursor.module.text() == middle
    assert not irstep.ir_status(cursor).is_reconstructed
    assert cursor.module.op(cursor.step.matched["root"][0]).name == "arith.addi"


def test_rewrites_share_a_step_where_no_ir_has_the_op_between_them():
    reports = [Rewrite("One", "%a", replacement="%gone"), Rewrite("Two", "%gone", replacement="%c"), SECOND]
    cursor = recorded(CHAIN, BOTH, reports)
    assert [(step.rule, step.further_rules) for step in cursor.trace.steps] == [("One", ["Two"]), ("MulToAnd", [])]


def test_failed_tries_are_refusals_and_no_steps():
    cursor = recorded(CHAIN, BOTH, [FIRST, FailedTry("MulByOne", "no constant", ["%b", "%c"]), SECOND])
    (refusal,) = cursor.trace.passes[0].end.refusals
    cursor.seek(refusal.step)
    assert (refusal.rule, refusal.reason, refusal.step) == ("MulByOne", "no constant", 1)
    assert [cursor.module.op(id).label for id in refusal.nodes] == ["%b", "%c"]


def test_a_pass_that_changed_nothing_keeps_its_refusals():
    cursor = recorded(CHAIN, CHAIN, [FailedTry("MulByOne", "no constant", ["%b"])])
    assert [refusal.rule for refusal in cursor.trace.passes[0].end.refusals] == ["MulByOne"]


def test_a_log_that_is_not_understood_gives_observed_steps_and_a_sentence():
    class Broken(PassReports):
        def read(self, rewriter, before, after):
            add = next(op for op in before.walk() if op.name == "arith.addi")
            rewriter.replace(add, add.operands[0])
            yield Rewrite("Bypass", add)
            raise UnreadableReportsError("The log is of an unknown version.")

    cursor = recorded(CHAIN, BOTH, Broken())
    assert {origin for _, origin in rules(cursor)} == {"observed"}
    assert cursor.trace.passes[0].start.note == "The log is of an unknown version."
