import csv

import pytest

from corpus import CORPUS, needs_corpus
from effect_graphs import dump, events_of, findings_of, judged, random_dump
from irstep.jobs import Job, plan
from irstep.registry import identify, read
from irstep.rewrite import Pass, one_walk, rule
from irstep.trace import Finding
from mutation import CAUGHT, mutants, verdict

USELESS, DEPEND, ASSIGN, LOADS = (
    f"updatestate_{name}_eliminate" for name in ("useless_node", "depend", "assign", "loads")
)

READ_THEN_WRITE = """
    l = Load(a, U)
    u1 = UpdateState(U, l)
    w = Assign(a, x, u1)
    u2 = UpdateState(u1, w)
    r = Depend(l, u2)"""

UNSOUND_SPOTS = {
    "an EnvironSet loses a value": (
        USELESS,
        """w = Assign(a, x, U)
        e = EnvironCreate()
        e1 = EnvironSet(e, 0, w)
        n = Neg(x)
        e2 = EnvironSet(e1, 0, n)
        t = MakeTuple(e2)
        u = UpdateState(U, t)
        r = Depend(x, u)""",
        "%0, which writes a, has vanished",
    ),
    "a Depend waits on another state": (
        DEPEND,
        """p = Print(x, IO)
        io = UpdateState(IO, p)
        d = Depend(y, IO)
        io2 = UpdateState(io, d)
        q = Print(y, io2)
        io3 = UpdateState(io2, q)
        t = MakeTuple(p, d)
        r = Depend(t, io3)""",
        "%0, which prints, no longer comes before %4, which prints",
    ),
    "Loads removes a Depend": (
        LOADS,
        """l = Load(a, U)
        u1 = UpdateState(U, l)
        m = Load(b, u1)
        u2 = UpdateState(u1, m)
        d = Depend(x, u2)
        w = Assign(a, d, U)
        u3 = UpdateState(u2, w)
        t = MakeTuple(l, m)
        r = Depend(t, u3)""",
        "%0, which reads a, no longer comes before %5, which writes a",
    ),
    "an Assign's state is not its UpdateState's": (
        ASSIGN,
        """w0 = Assign(b, y, U)
        u0 = UpdateState(U, w0)
        w1 = Assign(a, x, U)
        u1 = UpdateState(u0, w1)
        w2 = Assign(b, x, u1)
        u2 = UpdateState(u1, w2)
        r = Depend(w0, u2)""",
        "%0, which writes b, no longer comes before %4, which writes b",
    ),
    "a Load's state is not its UpdateState's": (
        LOADS,
        """w = Assign(c, x, U)
        u0 = UpdateState(U, w)
        l = Load(a, U)
        u1 = UpdateState(u0, l)
        m = Load(b, u1)
        u2 = UpdateState(u1, m)
        t = MakeTuple(l, m)
        r = Depend(t, u2)""",
        "%0, which writes c, has vanished",
    ),
}

TWO_PARAMETERS = """p, q, u
    w1 = Assign(p, x, u)
    u1 = UpdateState(u, w1)
    w2 = Assign(q, y, u1)
    u2 = UpdateState(u1, w2)
    r = Depend(x, u2)"""


@pytest.mark.parametrize("spot", UNSOUND_SPOTS)
def test_the_compilers_unsound_spots_are_flagged(spot):
    name, graph, message = UNSOUND_SPOTS[spot]
    assert [(finding.step, finding.message) for finding in findings_of(dump(graph), name)] == [(1, message)]


@pytest.mark.parametrize(("arguments", "flagged"), [("a, a", True), ("a, b", False)])
def test_two_parameters_bound_to_one_variable_conflict(arguments, flagged):
    text = dump(f"c1 = g({arguments}, U)\nu = UpdateState(U, c1)\nc2 = g(d, c, u)", g=TWO_PARAMETERS)
    assert [finding.kind for finding in findings_of(text, ASSIGN)] == ["effect order"] * flagged


def starting_afresh(operator, rebuild=False):
    @rule(f"root = {operator}(*operands, state)")
    def hurry(match, rewriter):
        start = rewriter.literal("UMonad[U]", match.state.type)
        if rebuild:
            rewriter.replace(match.root, rewriter.create(operator, *match.operands, start))
        else:
            rewriter.set_operand(match.root, len(match.operands), start)

    return Pass("hurry", [hurry], driver=one_walk)


@pytest.mark.parametrize("rebuild", [False, True])
def test_the_witness_is_the_path_that_was_lost(rebuild):
    module, events = events_of(dump(READ_THEN_WRITE), [starting_afresh("Assign", rebuild)])
    (finding,) = [event for event in events if isinstance(event, Finding)]
    assert [module.op(id).label for id in finding.path] == ["%0", "%1", "%2"]
    assert [module.op(id).name for id in finding.nodes] == ["Assign", "Load"]


def test_an_order_through_a_wide_tuple_is_followed_from_step_to_step():
    items = ["x"] * 100
    items[3], items[70] = "n", "e"
    graph = f"l = Load(a, U)\nn = Neg(l)\ne = Neg(l)\nt = MakeTuple({', '.join(items)})\nu = UpdateState(U, t)\n"

    @rule("root = Neg(_)")
    def detach(match, rewriter):
        rewriter.set_operand(match.root, 0, match.root.block.arguments[-1])

    text = dump(graph + "w = Assign(a, x, u)\nr = Depend(l, w)")
    assert [finding.step for finding in findings_of(text, Pass("detach", [detach], driver=one_walk))] == [2]


def test_a_call_stands_for_the_effects_of_its_graph():
    text = dump(READ_THEN_WRITE.replace("Assign(a, x, u1)", "g(a, b, u1)"), g=TWO_PARAMETERS)
    (finding,) = findings_of(text, starting_afresh("call"))
    assert finding.message == "%0, which reads a, no longer comes before %2, which writes a"


def test_an_order_through_a_free_variable_is_followed():
    text = dump("w = Assign(a, x, U)\nu1 = UpdateState(U, w)\nr = g(U)\nd = Depend(r, u1)", g="u\nl = Load(a, u)")
    (finding,) = findings_of(text.replace("), %para7_u)", "), $(@main:u1))"), starting_afresh("Load"))
    assert finding.kind == "effect order"


@pytest.mark.parametrize("order", ["operands-first", "results-first"])
def test_the_check_agrees_with_brute_force(order):
    harmful = 0
    for seed in range(150):
        passes = [starting_afresh("Assign")] if seed % 2 else ["updatestate"]
        blamed, guilty = judged(random_dump(seed), passes, order=order)
        assert blamed == guilty, seed
        harmful += len(guilty)
    assert harmful > 50


@pytest.mark.parametrize("name", ["unused_load", "pure_call", "between_assigns"])
def test_a_rule_without_a_guard_is_caught(name):
    assert {verdict(*mutant, graphs=1000) for mutant in mutants() if mutant[1].name == name} == {CAUGHT}


def run_of(folder, *graphs):
    for number, graph in enumerate(graphs):
        (folder / f"opt_pass_{number}_pass{number}_{number:04}.ir").write_text(dump(graph))
    return plan(Job(path=str(folder), check=True)).finish().trace


@pytest.mark.parametrize("write", ["w", "renamed"])
def test_a_dump_directory_in_which_one_pass_drops_an_ordering(tmp_path, write):
    longer = READ_THEN_WRITE + "\nn = Neg(r)"
    dropped = longer.replace("w = Assign(a, x, u1)", f"{write} = Assign(a, x, U)").replace(", w)", f", {write})")
    trace = run_of(tmp_path, READ_THEN_WRITE, longer, dropped.replace("Neg", "Exp"), dropped)
    (finding,) = trace.findings
    assert (finding.kind, trace.pass_of(finding.step).name, len(finding.path)) == ("effect order", "pass2", 3)
    change = trace.step(finding.step).change
    assert finding.nodes[0] in change.changed + change.created


def test_a_dump_directory_in_which_one_pass_drops_a_write(tmp_path):
    trace = run_of(tmp_path, READ_THEN_WRITE, "l = Load(a, U)\nu1 = UpdateState(U, l)\nr = Depend(l, u1)")
    assert [finding.kind for finding in trace.findings] == ["lost effect"]


def test_a_write_that_an_unknown_op_may_have_taken_over_is_not_checked(tmp_path):
    wrapped = READ_THEN_WRITE.replace("w = Assign(a, x, u1)", "k = GradOf(x)\nw = k(a, x, u1)")
    assert [finding.checked for finding in run_of(tmp_path, READ_THEN_WRITE, wrapped).findings] == [False]


def test_effects_that_cannot_be_told_apart_are_not_checked(tmp_path):
    twice = "{0} = Assign(a, x, U)\nu1 = UpdateState(U, {0})\n{1} = Assign(a, y, u1)\nr = {2}({1})"
    (finding,) = run_of(tmp_path, twice.format("v", "w", "Neg"), twice.format("s", "t", "Exp")).findings
    assert not finding.checked and finding.message.startswith("not checked")


def test_checking_leaves_the_module_as_it_stood():
    module, events = events_of(dump(READ_THEN_WRITE), [starting_afresh("Assign")])
    list(events)
    assert read(identify(module.text())).functions()[0].blocks[0].first.next.next.operands[-1].name == "UMonad[U]"


@needs_corpus
def test_among_the_pairs_only_the_duplicate_load_is_flagged():
    with (CORPUS / "mindspore/pairs.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    texts = {row["name"]: (CORPUS / "mindspore/pairs" / row["name"] / "before.ir").read_text() for row in rows}
    flagged = [row["name"] for row in rows if findings_of(texts[row["name"]], row["pass"])]
    assert flagged == ["loads_duplicate_load_then_write"]


@needs_corpus
@pytest.mark.parametrize("run", ["small-2.10.0", "control_flow-2.0.0"])
def test_real_runs_raise_no_alarm(run):
    trace = plan(Job(path=str(CORPUS / f"mindspore/runs/{run}.tar.xz"), check=True)).finish().trace
    assert trace.steps and not [finding for finding in trace.findings if finding.checked]


def test_a_pass_that_only_renames_effects_is_checked(tmp_path):
    twice = "{0} = Assign(a, x, U)\nu1 = UpdateState(U, {0})\n{1} = Assign(a, y, u1)\nr = Neg({1})"
    assert not run_of(tmp_path, twice.format("v", "w"), twice.format("s", "t")).findings
