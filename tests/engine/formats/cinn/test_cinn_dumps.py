import pytest

import irstep
from irstep.inputs import open_input
from samples import CINN

DOUBLED = CINN.replace("(A[i] + 1.00000000f)", "(A[i] * 2.00000000f)")
OTHER = CINN.replace("function ", "function other_")
NAME = CINN.split()[1]


def message(thread, line, words):
    return f"I0314 09:26:53.589793 {thread} optimize.cc:{line}] {words}"


def outcomes(cursor):
    return [(record.name, record.changed) for record in cursor.trace.passes]


def test_a_log_is_a_run_for_each_function():
    cursor = irstep.parse(
        message(7, 10, f"After Optimize Simplify:{CINN}")
        + message(8, 10, f"After Optimize Simplify:{OTHER}")
        + message(7, 15, "a set: {\n 1, 2\n}\n")
        + message(7, 20, f"Before Optimize Scale:\n{CINN}")
        + "epoch 1\n"
        + message(7, 21, f"After Optimize Scale:{DOUBLED}")
        + message(7, 30, f"After Fold:{DOUBLED}")
        + message(7, 40, f"After Unroll:{CINN}")
        + message(7, 50, f"After Lower:{CINN[:-9]}")
    )
    assert outcomes(cursor) == [("Scale", True), ("Fold", False), ("Unroll", None), ("Lower", None)]
    assert (cursor.module.text(), len(cursor.trace.steps)) == (CINN, 2)
    cursor.seek(1)
    assert cursor.module.text() == DOUBLED


def test_a_function_that_goes_through_the_passes_again_starts_a_series():
    once = message(7, 10, f"After A:{CINN}") + message(7, 20, f"After B:{DOUBLED}")
    found = open_input("log", text=once * 2)
    assert [(one.name, one.first.first_line) for one in found] == [(NAME, 1), (f"{NAME}#2", once.count("\n") + 1)]


def test_a_folder_of_lowered_functions_has_a_series_for_each_group(tmp_path):
    for number in range(120):
        (tmp_path / f"fusion_group_{number}").mkdir()
        (tmp_path / f"fusion_group_{number}" / "lowered_function.txt").write_text(CINN)
    assert [one.name for one in open_input(str(tmp_path))] == [f"fusion_group_{number}" for number in range(120)]


@pytest.mark.parametrize(
    "ir", [CINN, "function launch (args, count)\ncinn_call_cuda_kernel(main, args, count, 1.00000000f)\n"]
)
def test_blanks_at_the_ends_of_lines_change_nothing(ir):
    log = message(7, 10, f"Before Scale:{ir}") + message(7, 20, f"After Scale:{ir.replace('1.0', '2.0')}")
    assert outcomes(irstep.parse(log.replace("\n", " \t\n"))) == [("Scale", True)]


@pytest.mark.parametrize(
    ("head", "series"),
    [("serial for (i, 0, 4)\n{", "block"), ("if ((i < 4)) {", "block"), ("ScheduleBlock(root_4)\n{", "root_4")],
)
def test_a_logged_statement_keeps_its_head(head, series):
    ir = f"{head}\n  B[i] = 1\n}}\n"
    cursor = irstep.parse(message(7, 10, f"Before Tile: {ir}") + message(7, 20, f"After Tile: {ir.replace('1', '2')}"))
    assert (cursor.trace.name, outcomes(cursor), cursor.module.text()) == (series, [("Tile", True)], ir)
