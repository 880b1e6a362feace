import pytest

import irstep
from corpus import fixture_files
from irstep.compare.text import reading
from irstep.compare.text.reading import DiffReader, FirstScreen, read_diff
from irstep.errors import InputError
from irstep_assets import EXAMPLES

RUNS = [
    "mlir/logs/after_all.log",
    "mlir/logs/after_all_generic.log",
    "paddle/logs/pm_fuse_cse_dce.log",
    "hlo/dumps/mlp_grad.tar.xz",
    "mindspore/runs/small-2.10.0.tar.xz",
]
BEFORE = """\
#map = affine_map<(d0) -> (d0 + 1)>
func.func @f(%arg0: index, %arg1: index) -> index {
  %0 = arith.addi %arg0, %arg1 : index
  %1 = arith.addi %arg0, %arg1 : index
  %2 = arith.muli %0, %1 : index
  %3 = affine.apply #map(%2)
  %4 = arith.cmpi slt, %3, %2 : index
  %5 = arith.select %4, %3, %2 : index
  return %5 : index
}
"""
AFTER = """\
#map7 = affine_map<(d0) -> (d0 + 1)>
func.func @f(%arg0: index, %arg1: index) -> index {
  %0 = arith.addi %arg0, %arg1 : index
  %1 = arith.muli %0, %0 : index
  %2 = affine.apply #map7(%1)
  %3 = arith.cmpi sle, %2, %1 : index
  %4 = arith.select %3, %2, %1 : index
  return %4 : index
}
"""


def one_pass(folder, before, after):
    header = "// -----// IR Dump {} P (p) //----- //\n".format
    (folder / "passes.log").write_text(f"{header('Before')}{before}\n{header('After')}{after}")
    return irstep.load(folder / "passes.log")


@pytest.fixture
def cursor(tmp_path):
    return one_pass(tmp_path, BEFORE, AFTER)


def whole(cursor, record):
    diff = read_diff(cursor, *cursor.trace.span_of(record))
    return diff, diff.rows(range(diff.size))


def words(line):
    return [line.text[start:stop] for start, stop in line.changed_words]


def assert_true_to_the_dumps(cursor):
    records = [record for record in cursor.trace.passes if record.steps]
    assert records
    for record in records:
        cursor.seek(0)
        diff, rows = whole(cursor, record)
        assert cursor.offset == 0
        alive = []
        for side, offset in enumerate(diff.span):
            cursor.seek_offset(offset)
            lines = sorted(row[side] for row in rows if row[side])
            assert [line.text for line in lines] == cursor.module.text().expandtabs(4).splitlines()
            assert [line.number for line in lines] == list(range(1, len(lines) + 1))
            alive.append({op.id for op in cursor.module.ops()})
        shown = {row for stretch in diff.alignment.changes for row in stretch}
        for number, row in enumerate(rows):
            for side, line in enumerate(row):
                if line and line.op is not None and line.op not in alive[1 - side]:
                    assert line.mark == ("erased", "created")[side]
                    assert number in shown
                    assert diff.step_of(line.op, is_old=not side) in record.steps


@pytest.mark.parametrize("name", RUNS)
def test_each_side_is_its_dump_and_no_new_or_lost_op_is_folded(name):
    assert_true_to_the_dumps(irstep.load(fixture_files(name)[0]))


@pytest.mark.parametrize("example", [e for e in EXAMPLES if e.passes], ids=lambda example: example.file)
def test_so_it_is_for_the_passes_that_irstep_runs(example):
    assert_true_to_the_dumps(irstep.run(example.path, *example.passes))


def test_renumbering_is_no_change_and_only_changed_words_are_marked(cursor):
    _, rows = whole(cursor, cursor.trace.find_pass("p"))
    marked = [(old.number, old.mark, words(old), new and words(new)) for old, new in rows if old and old.mark]
    assert marked == [(4, "erased", [], None), (5, "changed", ["%1"], ["%0"]), (7, "changed", ["slt"], ["sle"])]


def test_a_function_faces_itself_wherever_it_stands(tmp_path):
    f = "  func.func @f(%a: i32) -> i32 {\n    %0 = arith.addi %a, %a : i32\n    return %0 : i32\n  }\n"
    g = f.replace("@f", "@g").replace("addi", "muli")
    after = g + f.replace("%a, %a", "%a, %a overflow<nsw>")
    cursor = one_pass(tmp_path, f"module {{\n{f}{g}}}\n", f"module {{\n{after}}}\n")
    _, rows = whole(cursor, cursor.trace.find_pass("p"))
    assert [(old.number, new.number, words(new)) for old, new in rows if old.mark] == [(3, 7, ["overflow<nsw>"])]


def test_a_value_has_one_key_on_both_sides(cursor):
    _, rows = whole(cursor, cursor.trace.find_pass("p"))
    old, new = next(row for row in rows if "arith.select" in row[0].text)
    was, now = (line.names_in(0, len(line.text)) for line in (old, new))
    assert [old.text[word.start : word.stop] for word in was] == ["%5", "%4", "%3", "%2"]
    assert [word.key for word in was] == [word.key for word in now]


def test_the_summary_gives_net_changes(cursor):
    summary = whole(cursor, cursor.trace.find_pass("p"))[0].summary()
    figures = [(tally.name, tally.figure) for tally in (*summary.operators, *summary.types)]
    assert figures == [("arith.addi", "−1"), ("arith.cmpi", "~1"), ("arith.muli", "~1"), ("index", "−1")]


def test_a_pass_is_found_by_its_name_and_number():
    trace = irstep.run(next(e.path for e in EXAMPLES if e.file == "mlir_cse.mlir"), "cse", "dce", "cse").trace
    assert [trace.find_pass(name).index for name in ("cse", "cse#1", "cse#2")] == [0, 0, 2]
    for name, hint in (("cse#3", "the last is cse#2"), ("csee", "try cse")):
        with pytest.raises(InputError, match=hint):
            trace.find_pass(name)


def test_on_the_way_to_its_end_a_pass_is_crossed_once_for_its_first_rows(cursor, monkeypatch):
    monkeypatch.setattr(reading, "FEW_EDITS", 0)
    record = cursor.trace.find_pass("p")
    _, expected = whole(cursor, record)
    cursor.seek(0)
    notices = []
    cursor.module.add_listener(lambda notice, node: notices.append(notice), "inserted", "removed")
    diff = DiffReader(cursor, *cursor.trace.span_of(record), first=FirstScreen(20)).finish()
    assert diff.rows(range(diff.size)) == expected
    assert (cursor.offset, notices) == (record.end_offset, ["removed"])


@pytest.mark.parametrize("name", RUNS)
def test_a_pass_that_is_read_in_slices_while_the_cursor_moves_is_the_same(name):
    cursor = irstep.load(fixture_files(name)[0])
    earlier = []
    for record in [record for record in cursor.trace.passes if record.steps][:6]:
        expected, rows = whole(cursor, record)
        reader, number = DiffReader(cursor, *expected.span, earlier), 0
        while not reader.advance(0):
            assert not number or cursor.number == number
            number = number % record.steps[-1] + 1
            cursor.seek(number)
        earlier = [diff := reader.finish()]
        assert (diff.rows(range(diff.size)), diff.summary()) == (rows, expected.summary())


@pytest.mark.parametrize(("others_keep_theirs", "layers"), [(True, [("gone", "−1")]), (False, [])])
def test_an_op_that_only_loses_its_scope_counts_for_no_layer(tmp_path, others_keep_theirs, layers):
    lines = {
        "kept": '  %0 = arith.addi %arg0, %arg0 : i32 loc("kept/add")\n',
        "bare": '  %1 = arith.muli %0, %0 : i32 loc("bare/mul")\n',
        "gone": '  %2 = arith.subi %0, %0 : i32 loc("gone/sub")\n',
    }
    before = f"func.func @f(%arg0: i32) -> i32 {{\n{''.join(lines.values())}  return %1 : i32\n}}\n"
    after = before.replace(lines["gone"], "").replace('"bare/mul"', "unknown")
    cursor = one_pass(tmp_path, before, after if others_keep_theirs else after.replace('"kept/add"', "unknown"))
    summary = whole(cursor, cursor.trace.find_pass("p"))[0].summary()
    assert [(tally.name, tally.figure) for tally in summary.layers] == layers
