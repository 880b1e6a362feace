import pytest

import irstep
from corpus import corpus_files, corpus_text, needs_corpus
from irstep.analysis.checks import checked
from irstep.errors import InputError
from irstep.formats.cinn import FORMAT
from irstep.ir import Kind, Rewriter
from irstep.ir.lookup import find_node
from samples import CINN

BARE = """\
serial for (i, 0, n)
  if ((i < 2)) A[i] = 1
  else if (!done[i]) {
    const float32<4>* p = get_addr(A[Ramp(i,1,4)], Tensor(T, [m,4]))
  }
  else
    A[i] = cinn::common::raw_uint16_to_float16(0x7c00)
__syncthreads()
"""


def shape(op):
    return [op.name, *([shape(inner) for inner in block] for block in op.blocks)] if op.regions else op.name


@needs_corpus
@pytest.mark.parametrize("path", corpus_files("cinn/*.cinn"), ids=lambda path: path.name)
def test_corpus_prints_as_read_and_keeps_its_signatures_when_renamed(path):
    text = corpus_text(path)
    module = FORMAT.read(text)
    assert FORMAT.recognizes(text) and module.text() == text
    signatures = list(map(FORMAT.signature, module.ops()))
    counters = [value for op in module.ops() if op.name.endswith("for") for value in op.blocks[0].arguments]
    Rewriter(module).set_field("name", [(value, f"v{value.id}") for value in counters])
    assert module.text() != text
    assert list(map(FORMAT.signature, FORMAT.read(module.text()).ops())) == signatures


def test_a_statement_has_its_variables_as_operands():
    module = FORMAT.read(CINN.replace("1.00000000f", "bias"))
    store = find_node(module, ":5")
    assert (store.name, store.label, FORMAT.detail(store)) == ("store", "B[i]", "B[i] = (A[i] + bias)")
    assert [(value.name, value.kind) for value in store.operands] == [
        ("_B", Kind.ARGUMENT),
        ("i", Kind.ARGUMENT),
        ("_A", Kind.ARGUMENT),
        ("bias", Kind.LITERAL),
    ]
    assert (store.parent.name, FORMAT.detail(store.parent)) == ("serial for", "(i, 0, 32)")


def test_bare_statements_and_bodies_without_braces():
    module = FORMAT.read(BARE)
    assert FORMAT.recognizes(BARE) and module.text() == BARE
    branches = ["if", ["store"], [["if", ["let"], ["store"]]]]
    assert list(map(shape, module.body)) == [["function", [["serial for", [branches]], "call"]]]
    assert [value.name for value in find_node(module, "p").operands] == ["A", "i", "m"]


def test_an_expression_may_be_nested_without_limit():
    text = CINN.replace("(A[i] + 1.00000000f)", "(" * 20_000 + "A[i]" + " + 1)" * 20_000)
    assert FORMAT.read(text).text() == text


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("A[i] +", "A[i +", 5),
        ("+ 1.00000000f", "+", 5),
        ("0, 32", "32", 3),
        ("  }\n}", "  }", 6),
        ("}\n}", "}\n}\n}", 8),
    ],
)
def test_bad_text_is_refused_with_its_line(old, new, line):
    with pytest.raises(InputError) as raised:
        FORMAT.read(CINN.replace(old, new))
    assert raised.value.line == line


def test_a_new_statement_is_given_as_text():
    module = FORMAT.read(CINN)
    old, rewriter = find_node(module, ":5"), Rewriter(module)
    new = rewriter.create("store", attributes={"text": "B[i] = A[0]"}, like=old, at=old)
    rewriter.erase(old)
    assert new.operands == old.operands
    assert module.text() == CINN.replace("(A[i] + 1.00000000f)", "A[0]")


def findings(text):
    return [finding.message for finding in checked(FORMAT.read(text), [])]


def test_a_host_function_has_no_braces_and_names_a_kernel_of_another_module():
    text = "Module net_host {\n\nfunction fn_add (args, count, stream)\n"
    text += "cinn_call_cuda_kernel(fn_add_kernel, args, count,\n    8, 1, 1, 32, 1, 1, stream)\n\n}\n"
    module = irstep.parse(text).module
    assert module.text() == text and list(map(shape, module.body)) == [["function", ["call"]]]
    assert findings(text) == []
    assert findings(text.replace("count,\n", "size,\n")) == ["size is not defined in fn_add"]
    both = f"{text}// the device\nModule net_device {{\n\n{CINN}\n}}\n"
    module = irstep.parse(both).module
    assert module.text() == both and len(module.functions()) == 2


def test_a_cast_to_a_const_vector_pointer():
    vector = "const CudaVectorType::float2<2>"
    module = FORMAT.read(CINN.replace("B[i] = (A[i] + 1.00000000f)", f"{vector} v = {vector}*(get_addr(A[i]))[0]"))
    assert [value.name for value in find_node(module, "v").operands] == ["_A", "i"]


def test_comments_are_kept_and_use_nothing():
    text = "// first\n" + CINN.replace("\n", "  // see n / 2\n") + "// last\n"
    module = irstep.parse(text).module
    assert module.text() == text
    assert list(map(FORMAT.signature, module.ops())) == list(map(FORMAT.signature, FORMAT.read(CINN).ops()))


def test_indentation_marks_a_body_that_has_no_braces():
    text = "serial for (i, 0, n)\n  ScheduleBlock(B)\n    v = axis.bind(i)\n    B[v] = 0\n  C[i] = 1\nD[0] = 2\n"
    module = irstep.parse(text).module
    loop = ["serial for", [["schedule block", ["axis.bind", "store"]], "store"]]
    assert module.text() == text and list(map(shape, module.body)) == [["function", [loop, "store"]]]
    flat = FORMAT.read("{\n  serial for (i, 0, n)\n  C[i] = 1\n  D[0] = 2\n}\n")
    assert list(map(shape, flat.body)) == [["function", [["serial for", ["store"]], "store"]]]


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ("Expr 0 {\n{\n  serial for (i, 0, 4)\n  {\n    B[i] = 0\n  }\n}\n}  // end Expr 0\n", 3),
        ("if ((blockIdx.x < 4)) {\n  B[blockIdx.x] = 0\n}\n", 2),
        ("if ((blockIdx.x < 4)) { \n  B[blockIdx.x] = 0 \n} \n", 2),
        ("body after tiling: {\n  serial for (i, 0, 4)\n  {\n    B[i] = 0\n  }\n}\n", 2),
        ("the block: Schedule (B) {\n  B[0] = 0\n}\n", 2),
    ],
)
def test_pieces_that_cinn_prints_alone_open(text, ops):
    module = irstep.parse(text).module
    assert (module.format, module.size()) == (FORMAT, ops) and text.endswith(module.text())


def test_a_gpu_index_may_be_read_before_a_loop_is_bound_to_it():
    text = "function f (_B)\n{\n  B[threadIdx.x] = 0\n  thread_bind[threadIdx.x] for (threadIdx.x, 0, 4) {\n  }\n}\n"
    assert findings(text) == []
