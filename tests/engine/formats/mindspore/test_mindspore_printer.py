from effect_graphs import dump
from examples import EXAMPLES, MINDSPORE
from irstep.formats.mindspore import FORMAT
from irstep.ir import Kind, Rewriter, edits
from irstep.ir.lookup import find_node
from mindspore_pairs import calls, rewritten


def with_free_variable(main, name):
    """The graph g adds the call `name` of the main graph to itself."""
    return dump(main, g="u\nr = Add(y, y)").replace("$(@main:para6_y)", f"$(@main:{name})")


def test_the_result_has_true_counts_and_type_lines_and_undoes_to_the_input():
    text = MINDSPORE.read_text(encoding="utf-8")
    module, steps = rewritten(text, "updatestate")
    after = module.text()
    assert f"Total number of nodes: unknown\nTotal number of cnodes: {FORMAT.count(module).ops}\n" in after
    assert " -> (<Tuple[Tensor[Float32]*2], TupleShape((4), (4))>)\n" in after
    again = FORMAT.read(after)
    assert again.problems == []
    for op in again.ops():
        if op.name == "UpdateState":
            assert f": (<UMonad, NoShape>, {op.operands[1].type}) -> " in op.text
    edits.revert(module, [edit for step in steps for edit in step.edits])
    assert module.text() == text


def test_new_names_reach_every_mention():
    module = FORMAT.read((EXAMPLES / "mindspore_switch_call.ir").read_text(encoding="utf-8"))
    values = [result for op in module.ops() for result in op.results]
    names = [(value, f"@g{value.id}" if value.kind is Kind.SYMBOL else f"%{value.id}") for value in values]
    names += [(value, f"%para9{value.id}_p") for graph in module.body for value in graph.blocks[0].arguments]
    Rewriter(module).set_field("name", names)
    again = FORMAT.read(module.text())
    assert again.problems == []
    assert FORMAT.entry(again).label == FORMAT.entry(module).label
    spelled = [[[value.name for value in op.inputs] for op in each.ops()] for each in (module, again)]
    assert spelled[0] == spelled[1]


def test_a_call_that_becomes_a_free_variable_gets_a_debug_name_of_its_own():
    main = "p = Neg(x)\np = Abs(p)\nd = Depend(p, U)\nu = UpdateState(U, d)\nr = g(u)"
    module, _ = rewritten(with_free_variable(main, "d"), "updatestate_depend_eliminate")
    again = FORMAT.read(module.text())
    assert again.problems == []
    assert [value.op.name for value in find_node(again, "g:%0").operands] == ["Abs", "Abs"]


def test_what_an_open_reference_may_name_does_not_die():
    main = "p = Neg(x)\nu = UpdateState(U, p)\np = Abs(x)\nr = g(u)"
    module, steps = rewritten(with_free_variable(main, "p"), "updatestate_pure_node_eliminate")
    assert len(steps) == 1
    assert calls(module)[:3] == ["p = Neg(x)", "p = Abs(x)", "r = call(U)"]
    assert len(FORMAT.read(module.text()).problems) == 2


def test_a_graph_inside_a_moved_constant_stays():
    text = dump("d = Depend(0, U)\nu = UpdateState(U, d)\nr = Pick(d, u)", g="u\nr = Neg(x)")
    module, _ = rewritten(text.replace("I64(0)", "(@g, @g)"), "updatestate_depend_eliminate")
    again = FORMAT.read(module.text())
    assert calls(again) == ["r = Pick((@g, @g), U)", "r = Neg(x)"]
    assert FORMAT.count(module) == FORMAT.count(again)


def test_a_group_is_outlined_as_a_graph():
    module = FORMAT.read(dump("p = Neg(x)\nq = Add(p, y)\ns = Mul(q, 0)\nr = MatMul(q, s)"))
    rewriter = Rewriter(module)
    call = FORMAT.outline(rewriter, [find_node(module, name) for name in ("%0", "%1", "%2")])
    again = FORMAT.read(module.text())
    assert again.problems == []
    assert [FORMAT.summary(op) for op in again.ops()][1:] == [
        f"%7(new_7) = call {call.links[0].name}(%para5_x, %para6_y)",
        "%8(new_8) = TupleGetItem(%7, I64(0))",
        "%9(new_9) = TupleGetItem(%7, I64(1))",
        "%3(r) = MatMul(%8, %9)",
        "Return(%3)",
        "subgraph @fused_4(%para7_input0, %para8_input1)",
        "%0(p) = Neg(%para7_input0)",
        "%1(q) = Add(%0, %para8_input1)",
        "%2(s) = Mul(%1, I64(0))",
        "%5(new_5) = MakeTuple(%1, %2)",
        "Return(%5)",
    ]
