import pytest

import irstep
from irstep.analysis.variables import captures, errors
from irstep.formats.cinn.kernels import undefined_variables
from irstep_assets import EXAMPLES

(EXAMPLE,) = [example for example in EXAMPLES if example.file.endswith(".cinn")]

OUTLINED = """\
function fn_batch_scale__parallel_lambda_0 (rows, base, B, gain, A)
{
  parallel for (i, 0, rows)
  {
    int32 r = (base + i)
    vectorize[8] for (j, 0, 8)
    {
      B[r, j] = (gain * A[r, j])
    }
  }
}
function fn_batch_scale (_A, _B, rows, alpha)
{
  float32 gain = (alpha * 0.500000000f)
  serial for (b, 0, 4)
  {
    int32 base = (b * rows)
    fn_batch_scale__parallel_lambda_0(rows, base, B, gain, A)
  }
}
"""


def outline(*lines, **options):
    text = "function f (_A, n)\n{\n" + "\n".join(lines) + "\n}\n"
    return irstep.run(irstep.parse(text), "outline_parallel", **options)


def test_a_loop_becomes_a_function_of_its_captures():
    cursor = irstep.run(EXAMPLE.path, *EXAMPLE.passes)
    assert (cursor.module.text(), len(cursor.trace.steps)) == (OUTLINED, 1)
    assert irstep.run(cursor, "outline_parallel").trace.steps == []
    cursor.seek(0)
    assert cursor.module.text() == EXAMPLE.path.read_text()


@pytest.mark.parametrize("order", ["operands-first", "results-first"])
def test_nested_and_repeated_loops_get_a_function_each(order):
    nest = "parallel for (i, 0, n) {", "parallel for (j, 0, i) {", "scratch[i] = A[j]", "}", "}"
    cursor = outline(*nest, *nest, order=order, check=True)
    again = irstep.parse(cursor.module.text()).module
    assert (len(cursor.trace.steps), cursor.trace.findings, errors(again)) == (4, [], [])
    assert len({function.label for function in again.functions()}) == 5
    assert not any(map(undefined_variables, again.functions()))
    for function in cursor.module.functions():
        assert all(capture.definition in (None, *function.blocks[0].arguments) for capture in captures([function]))


@pytest.mark.parametrize(
    ("body", "after", "reason"),
    [
        ("A[i] = Reduce(sum, A[k],0)", "", "may capture k"),
        ("int32 t = 1\nint32 t = 2", "", "t is already defined at line 4"),
        ("int32 t = i", "A[0] = t", "A[0] reads t after loop i"),
    ],
)
def test_refusals_say_why(body, after, reason):
    (step,) = outline("parallel for (i, 0, n) {", body, "}", after).trace.steps
    assert (step.kind, step.edits) == ("refusal", []) and reason in step.note


def test_a_reduce_over_known_variables_is_outlined():
    (step,) = outline("parallel for (i, 0, n) {", "A[i] = Reduce(sum, (A[i] * n),0)", "}").trace.steps
    assert step.kind == "rewrite"
