import json

import pytest

import irstep
from corpus import corpus_files, corpus_text, needs_corpus
from irstep.errors import InputError
from irstep.formats.hlo import FORMAT
from irstep.ir import Rewriter, SourceLine
from irstep.ir.lookup import find_node

FILES = corpus_files("hlo/*.hlo*")

BY_HAND = """\
// A test case, as XLA's own are written.
HloModule test, input_output_alias={ {0}: (0, {}, may-alias) }

sum (a: f32[], b: f32[]) -> f32[]
{
  a = f32[] parameter(0)  // the running total
  b = f32[] parameter(1)
  total = add(%a, b)
}

ENTRY %main {
  %x = f32[<=8]{0:T(128)S(1)} parameter(0), sharding={devices=[2]<=[2]}
  /* a comment line */
  pair = (f32[], /*index=1*/(c64[])) constant((0, ((1, 2))))
  zero = f32[] get-tuple-element(pair), index=0
  ROOT r = f32[] reduce(f32[<=8]{0} x,
      f32[] zero),
      dimensions={0}, to_apply=sum, metadata={op_name="jit(f)/a(b/c)/d/sum, calls=x" source_file="\\345\\261\\202.py" source_line=7}
  note = token[] custom-call(x), custom_call_target="a}\\"", literal=s32[2] {1, 2}, control-predecessors={zero, r}
}, execution_thread="main"
"""  # noqa: E501


def module_of(*lines):
    return FORMAT.read("HloModule m\n\nENTRY main {\n" + "".join(f"  {line}\n" for line in lines) + "}\n")


@needs_corpus
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_corpus_equals_the_truth_and_prints_as_read(path):
    text, truth = corpus_text(path), json.loads(path.with_name(path.name.split(".hlo")[0] + ".truth.json").read_text())
    module = FORMAT.read(text)
    assert FORMAT.recognizes(text)
    assert FORMAT.count(module) == (truth["instructions"], truth["by_opcode"], truth["operand_slots"])
    assert len(module.functions()) == truth["computations"]
    assert FORMAT.entry(module).label.lstrip("%") == truth["entry"]
    assert (module.text(), module.problems) == (text, [])


def test_text_written_by_hand():
    module = FORMAT.read(BY_HAND)
    assert FORMAT.recognizes(BY_HAND)
    assert (module.text(), module.problems) == (BY_HAND, [])
    reduce, note = find_node(module, "r"), find_node(module, "note")
    assert [value.name for value in reduce.inputs] == ["%x", "zero", "sum"]
    assert [(link.name, FORMAT.link_role(note, at)) for at, link in enumerate(note.links)] == [
        ("zero", "control"),
        ("r", "control"),
    ]
    assert (note.line, note.attributes["literal"], FORMAT.is_effect(note.result)) == (19, "s32[2] {1, 2}", True)
    assert FORMAT.scope(reduce) == ("a(b/c)", "d")
    assert FORMAT.location(reduce) == [SourceLine("层.py", 7)]
    assert FORMAT.short_type(find_node(module, "x").result.type) == "f32[<=8]"


@needs_corpus
@pytest.mark.parametrize("callers_one_too_high", [True, False])
def test_stack_frames_give_the_innermost_line_first(callers_one_too_high):
    text = corpus_text("hlo/diamond.after.hlo")
    if not callers_one_too_high:
        text = text.replace("parent_frame_id=1", "parent_frame_id=0").replace("parent_frame_id=2", "parent_frame_id=1")
    location = FORMAT.location(find_node(FORMAT.read(text), "tanh.0"))
    assert location == [SourceLine("progs.py", 51), SourceLine("g_hlo2.py", 17)]


@needs_corpus
def test_renamed_text_reads_back_with_equal_signatures():
    module = FORMAT.read(corpus_text("hlo/while_newton.after_operand_shapes.hlo"))
    values = [result for op in module.ops() for result in op.results]
    Rewriter(module).set_field("name", [(value, f"%v{value.id}") for value in values])
    again = FORMAT.read(module.text())
    assert [[value.name for value in op.inputs] for op in again.ops()] == [
        [value.name for value in op.inputs] for op in module.ops()
    ]
    assert list(map(FORMAT.signature, again.ops())) == list(map(FORMAT.signature, module.ops()))


def test_signatures_tell_layouts_and_literals_apart_but_not_metadata():
    module = module_of(
        "a = f32[1,1]{1,0} constant({ {1} })",
        'b = f32[1,1]{1,0} constant({ {1} }), metadata={op_name="b"}',
        "c = f32[1,1]{0,1} constant({ {1} })",
        "d = f32[1,1]{1,0} constant({ {2} })",
    )
    a, b, c, d = map(FORMAT.signature, FORMAT.counted(module))
    assert a == b and len({a, c, d}) == 3


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        (["a = f32[] parameter(0)", "a = f32[] negate(a)"], 5, "a is defined twice"),
        (["a = f32[] parameter(0)", "b = f32[] negate(c)"], 5, "c is not defined"),
        (["a = f32[] parameter(0)", "b = f32[] call(a), to_apply=gone"], 5, "gone is not defined"),
        (["ROOT a = f32[] parameter(0)", "ROOT b = f32[] negate(a)"], 5, "second ROOT"),
        (["a = f32[] parameter(1)"], 3, "not numbered"),
        (["a = f32[] parameter(0), metadata={op_name=", "b = f32[] negate(a)"], 4, "not an HLO instruction"),
        (["a = f32[] parameter(0), x=1 ) = f32[] negate(a)", "c = f32[] negate(a)"], 4, "not an HLO instruction"),
        (["a = f32[2] constant({1, 2)"], 4, "do not balance"),
        (["a%b = f32[] parameter(0)"], 4, "not an HLO instruction"),
        ([], 3, "is empty"),
    ],
)
def test_bad_text_is_refused_with_its_line(lines, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        module_of(*lines).require_whole()
    assert raised.value.line == line


def test_dce_keeps_the_root_parameters_effects_and_control_predecessors():
    module = module_of(
        "a = f32[] parameter(0)",
        "unused = f32[] parameter(1)",
        "ROOT root = f32[] negate(a)",
        "dead = f32[] sine(a)",
        "first = f32[] cosine(a)",
        'call = f32[] custom-call(a), custom_call_target="f", control-predecessors={first}',
        "random = f32[] rng(a, a), distribution=rng_uniform",
    )
    assert irstep.run(irstep.parse(module.text()), "dce").module.text() == module.text().replace(
        "  dead = f32[] sine(a)\n", ""
    )


@pytest.mark.parametrize("mark", ["ROOT ", ""])
def test_what_replaces_the_root_is_the_root(mark):
    module = module_of(
        "a = f32[] parameter(0)",
        "b = f32[] negate(a)",
        'c = f32[] custom-call(b), custom_call_target="f"',
        f"{mark}d = f32[] negate(a)",
    )
    cursor = irstep.run(irstep.parse(module.text()), "cse")
    assert "  ROOT b = f32[] negate(a)\n" in cursor.module.text() and " d = " not in cursor.module.text()
    cursor.seek(0)
    assert cursor.module.text() == module.text()


def test_cse_refuses_elided_constants():
    module = module_of("a = f32[99] constant({...})", "b = f32[99] constant({...})", "ROOT c = f32[99] add(a, b)")
    (step,) = irstep.run(irstep.parse(module.text()), "cse").trace.steps
    assert step.kind == "refusal" and "left its literal out" in step.note


def test_a_reduction_is_pure_only_if_its_computation_is():
    assert find_node(FORMAT.read(BY_HAND), "r").meaning.pure
    assert not find_node(FORMAT.read(BY_HAND.replace("add(%a", "custom-call(%a")), "r").meaning.known


def test_new_instructions_take_the_style_and_metadata_around_them():
    module = FORMAT.read(BY_HAND)
    old, rewriter = find_node(module, "r"), Rewriter(module)
    rewriter.anchor = old
    one = rewriter.create("constant", attributes={"value": "1"})
    rewriter.replace(old, rewriter.create("reduce", old.operands[0], one, attributes=old.attributes))
    again = FORMAT.read(module.text())
    root = again.functions()[1].blocks[0].last.operands[0].op
    assert [value.name for value in root.inputs] == ["%x", one.label, "sum"]
    assert (root.label[0], FORMAT.scope(root), again.problems) == ("%", ("a(b/c)", "d"), [])
    assert find_node(again, "note").links[1] is root.result


_PARAMETER = "  p = f32[2] parameter(0)\n"
_TABLE = ', origin_recovery_table={\n  {"a"} : {"b"},\n  "\n    ENTRY %r {\n  ROOT %p = f32[2] parameter(0)\n}\n"\n}'


@pytest.mark.parametrize(
    ("header", "line", "instructions"),
    [
        (_TABLE, "ROOT r = f32[2] negate(p)", 2),
        ("", "q = f32[2] abs(p) ROOT r = f32[2] negate (q)", 3),
        ("", "/* why */ ROOT\n r\n = f32 [2] {0} /* how */ add(p, // first\n p) /* a */ /* b */", 2),
        ("", "ROOT r = f32[2,2] broadcast(p) // why\n  , /* how */ dimensions=\n {0}", 2),
        ("", "ROOT c = f32[2,2] constant({\n{1,2},\n{3,4}\n})", 2),
        ("", 'ROOT r = f32[2] custom-call(p), custom_call_target="a\nb", backend_config={\n"a": {\n"b": 1\n}\n}', 2),
    ],
)
def test_layouts_of_the_text_that_xla_accepts(header, line, instructions):
    text = f"HloModule m{header}\nENTRY e {{\n{_PARAMETER}  {line}\n}}\n"
    module = irstep.parse(text).module
    assert (module.size(), module.problems, module.text()) == (instructions, [], text)


def test_an_instruction_written_as_an_operand_gets_a_line_of_its_own():
    module = module_of("ROOT r = f32[2] add(f32[2] negate(f32[2] parameter(0)), f32[2] constant({1, 2}))")
    assert module.text().splitlines()[-5:-1] == [
        "  parameter.2 = f32[2] parameter(0)",
        "  negate.1 = f32[2] negate(parameter.2)",
        "  constant.3 = f32[2] constant({1, 2})",
        "  ROOT r = f32[2] add(negate.1, constant.3)",
    ]
