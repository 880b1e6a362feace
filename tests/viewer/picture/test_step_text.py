import pytest

import irstep
from irstep.ir.printer import pieces
from irstep.trace import Change
from irstep_assets import EXAMPLES
from irstep_viewer.picture.text.step_text import IrTextModel, TextPosition, word_diff


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)
def test_the_lines_are_the_text_with_the_erased_ops_among_it(example):
    cursor = irstep.run(example.path, *example.passes) if example.passes else irstep.load(example.path)
    cursor.seek(0)
    while True:
        change = cursor.step.change if cursor.step else Change([], [], [])
        text_model, top = IrTextModel(cursor, change), TextPosition(cursor.module.root)
        lines = list(text_model.lines_from(top))
        kept = [line.text for line in lines if line.mark != "erased"]
        assert kept == [
            line[:2000] for line in "".join(map(cursor.module.format.fill, pieces(cursor.module.root))).splitlines()
        ]
        assert {line.op.id for line in lines if line.mark == "erased"} <= set(change.erased)
        assert {line.op.id for line in text_model.changes() if line.mark == "erased"} == set(change.erased)
        for count in (1, 7, len(lines) // 2):
            above = text_model.scrolled(lines[-1].position, -count)
            assert lines[-1 - count].text.endswith(next(text_model.lines_from(above)).text)
        if not cursor.forward():
            break


def test_a_changed_line_shows_what_went_before_what_came():
    assert word_diff("%7 = Assign(v, %6, %5)", "%7 = Assign(v, %6, %2)") == [
        ("%7 = Assign(v, %6, ", ""),
        ("%5", "erased"),
        (" ", ""),
        ("%2", "created"),
        (")", ""),
    ]
