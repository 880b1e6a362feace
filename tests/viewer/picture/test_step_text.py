from textwrap import indent

import pytest

import irstep
from corpus import MATMUL_LOWERING
from irstep.ir.printer import pieces
from irstep.trace import Change
from irstep_assets import EXAMPLES
from irstep_viewer.picture.text.step_text import IrTextModel, TextPosition
from irstep_viewer.picture.text.word_diff import word_diff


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


def test_the_ops_of_a_body_that_a_step_removes_follow_the_declaration(tmp_path):
    body = "func.func private @f(%a: i32) -> i32 {\n  %0 = arith.muli %a, %a : i32\n  return %0 : i32\n}\n"
    other, log = "func.func private @g()\n", tmp_path / "run.log"
    dumps = {"Before": body + other, "After": "func.func private @f(i32) -> i32\n" + other}
    log.write_text(
        "".join(
            f"// -----// IR Dump {when} A (a) //----- //\nmodule {{\n{indent(ir, '  ')}}}\n\n"
            for when, ir in dumps.items()
        )
    )
    cursor = irstep.load(log)
    cursor.seek(0)
    block = next(op.block for op in cursor.module.root.walk() if op.name == "arith.muli")
    cursor.seek(1)
    text_model = IrTextModel(cursor, cursor.step.change)
    lines = [line for line in text_model.lines_from(TextPosition(cursor.module.root)) if line.op]
    assert [line.op.name for line in lines[1:]] == ["func.func", "arith.muli", "func.return", "func.func"]
    assert text_model.scrolled(lines[2].position, -1) == lines[1].position
    assert not text_model.shows(block)


def test_a_changed_line_shows_what_went_before_what_came():
    assert word_diff("%7 = Assign(v, %6, %5)", "%7 = Assign(v, %6, %2)") == [
        ("%7 = Assign(v, %6, ", ""),
        ("%5", "erased"),
        (" ", ""),
        ("%2", "created"),
        (")", ""),
    ]


def test_a_step_is_indented_in_program_order_with_context():
    cursor = irstep.load(MATMUL_LOWERING)
    cursor.seek(cursor.trace.find_pass("convert-linalg-to-loops").steps[1])
    lines = IrTextModel(cursor, cursor.step.change).changes()
    shown = [(line.mark, len(line.text) - len(line.text.lstrip()), line.op and line.op.name) for line in lines]
    assert shown[:4] == [("", 0, "func.func"), ("", 2, None), ("", 2, "memref.alloc"), ("erased", 2, "linalg.generic")]
    start = shown.index(("created", 2, "scf.for"))
    assert shown[start + 1 : start + 5] == [
        ("created", 4, "scf.for"),
        ("created", 6, "memref.load"),
        ("created", 6, "memref.load"),
        ("changed", 6, "arith.addf"),
    ]
