"""The branches that no pair of real dumps shows, on small graphs."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from effect_graphs import dump, random_dump
from examples import MINDSPORE
from irstep.formats.mindspore import FORMAT
from irstep.formats.mindspore.updatestate import ASSIGN, DEPEND, LOADS, PURE_NODE, SWITCH_CALL, USELESS_NODE
from irstep.formats.mindspore.updatestate.drivers import listed_states
from irstep.ir import edits
from irstep.ir.lookup import find_node
from irstep.rewrite import one_walk, why
from mindspore_pairs import calls, rewritten

GRAPH = "u\nn = Neg(x)"


def after(entry, lines, options=None, **graphs):
    module, _ = rewritten(dump(lines.replace("; ", "\n"), **graphs), entry, **options or {})
    return "; ".join(calls(module))


def test_the_default_example_shows_three_eliminators():
    _, steps = rewritten(MINDSPORE.read_text(encoding="utf-8"), "updatestate")
    assert Counter(step.rule for step in steps) == {
        "state_over_depend": 8,
        "between_assigns": 1,
        "assign_after_tuple": 1,
        "consecutive_loads": 2,
    }


def test_a_longer_depend_loses_only_its_state():
    lines = "w = Assign(a, x, U); m = UpdateState(U, w); d = Depend(x, y, m); u = UpdateState(U, d); r = Use(d, u)"
    assert (
        after(DEPEND, lines) == "w = Assign(a, x, U); m = UpdateState(U, w); Depend = Depend(x, y); r = Use(Depend, m)"
    )


def test_a_second_state_over_one_depend_keeps_what_replaces_it():
    lines = "l = Load(a, U); d = Depend(l, U); u = UpdateState(U, d); v = UpdateState(u, d); r = Use(v)"
    assert after(DEPEND, lines) == "l = Load(a, U); v = UpdateState(U, l); r = Use(v)"
    assert after(DEPEND, lines, {"order": "results-first"}) == after(DEPEND, lines)


@pytest.mark.parametrize(
    ("release", "state"), [("2.10", "r = Use(u, u)"), ("2.0", "v = UpdateState(u, t); r = Use(v, v)")]
)
def test_a_repeated_attach_under_a_depend(release, state):
    lines = "t = MakeTuple(x); u = UpdateState(U, t); v = UpdateState(u, t); d = Depend(x, v); w = UpdateState(U, d)"
    expected = f"t = MakeTuple(x); u = UpdateState(U, t); {state}"
    assert after(DEPEND, f"{lines}; r = Use(v, w)", {"release": release}) == expected


@pytest.mark.parametrize(
    ("entry", "lines", "reason"),
    [
        (DEPEND, "d = Depend(x, IO); r = UpdateState(U, d)", "UMonad[U] is a memory state and IOMonad[IO] is an IO"),
        (DEPEND, "d = Depend(x, U); r = UpdateState(y, d)", "%para6_y is not a monad"),
        (
            ASSIGN,
            "p = Assign(a, x, U); u = UpdateState(U, p); q = Assign(b, a, u); r = UpdateState(u, q)",
            "%2 conflicts with %0: one stores %para1_a, which the other writes",
        ),
        (
            ASSIGN,
            "p = Assign(a, b, U); u = UpdateState(U, p); q = Assign(b, x, u); r = UpdateState(u, q)",
            "%2 conflicts with %0: one stores %para2_b, which the other writes",
        ),
        (
            LOADS,
            "k = Load(a, U); u = UpdateState(U, k); l = Load(b, U); t = MakeTuple(l); r = UpdateState(u, t)",
            "%2 reads from another state than the one that its tuple is attached to",
        ),
        (
            LOADS,
            "k = Load(a, U); t = MakeTuple(k); u = UpdateState(U, t); l = Load(t, u); r = UpdateState(u, l)",
            "the tuple of Loads is also used by %3",
        ),
        (PURE_NODE, "j = J(x); k = j(x); r = UpdateState(U, k)", "%1 calls the J %0, which is exempt"),
        (PURE_NODE, "k = g(x); r = UpdateState(U, k)", "%0 calls a graph, which is exempt"),
        (PURE_NODE, "k = TupleGetItem(x, 0); r = UpdateState(U, k)", "%0 is a TupleGetItem, which is exempt"),
        (
            USELESS_NODE,
            "e = EnvironSet(x, 0, y); v = EnvironGet(x, 0, y); t = MakeTuple(e, v); r = UpdateState(U, t)",
            "the EnvironGet %1 may read what %0 store",
        ),
        (USELESS_NODE, "e = EnvironSet(x, 0, y); t = MakeTuple(e, x); r = UpdateState(U, t)", "nothing would be left"),
        (USELESS_NODE, "l = Load(a, U); u = UpdateState(U, l); r = UpdateState(u, l)", "%0 is attached twice, but"),
    ],
)
def test_a_guard_stops_the_rewrite_and_says_why(entry, lines, reason):
    module, steps = rewritten(dump(lines.replace("; ", "\n"), g=GRAPH), entry)
    assert steps == []
    verdicts = why(find_node(module, f"main:%{lines.count(';')}"), entry.rules, module)
    assert any(verdict.reason.startswith(reason) for verdict in verdicts[:2]), [v.reason for v in verdicts]


def test_a_use_that_the_text_leaves_open_makes_a_guard_unknown():
    text = dump("l = Load(a, U)\nu = UpdateState(U, l)\nl = Neg(x)\nr = g(u, l)", g="u, v\nr = Neg(y)")
    module, steps = rewritten(text.replace("$(@main:para6_y)", "$(@main:l)"), USELESS_NODE)
    assert steps == []
    nearest = why(find_node(module, "main:%1"), USELESS_NODE.rules, module)[0]
    assert nearest.reason == "unknown: the text does not say which node $(@main:l) is"


def test_an_assign_that_has_just_been_merged_still_loses_its_load():
    lines = "l = Load(b, U); p = Assign(a, x, U); u = UpdateState(U, p); q = Assign(l, y, u); r = UpdateState(u, q)"
    assert after(ASSIGN, lines).startswith("p = Assign(a, x, U); q = Assign(b, y, U); MakeTuple = MakeTuple(p, q)")


def test_two_environ_chains_are_unpacked_in_order():
    chains = "e = EnvironSet(x, 0, a); f = EnvironSet(e, 0, b); h = EnvironSet(f, 0, c)"
    chains += "; i = EnvironSet(y, 0, x); j = EnvironSet(i, 0, d)"
    lines = f"{chains}; n = Neg(x); u = UpdateState(U, n); t = MakeTuple(h, y, n, u, j); r = UpdateState(U, t)"
    assert after(USELESS_NODE, lines).startswith("n = Neg(x); MakeTuple = MakeTuple(n, b, c, d); ")


def test_a_graph_that_nothing_names_any_more_goes():
    module, _ = rewritten(dump("u = UpdateState(U, g)\nr = Depend(x, u)", g=GRAPH), USELESS_NODE)
    assert [graph.label for graph in FORMAT.read(module.text()).functions()] == ["@main"]


def test_a_switch_that_is_called_twice_serves_both_calls():
    lines = "p = Partial(g); s = Switch(x, p, g); k = s(U); l = s(IO); r = Add(k, l)"
    text = after(SWITCH_CALL, lines, g=GRAPH)
    assert (text.count("Partial(@g, U)"), text.count("Partial(@g, IOMonad[IO])"), text.count("indirect()")) == (2, 2, 2)


def test_loads_of_one_variable_need_no_tuple_and_the_depends_go():
    lines = "k = Load(a, U); u = UpdateState(U, k); l = Load(a, u); v = UpdateState(u, l); d = Depend(l, v)"
    expected = "k = Load(a, U); l = Load(a, U); UpdateState = UpdateState(U, k); r = Use(l, UpdateState)"
    assert after(LOADS, f"{lines}; r = Use(d, v)") == expected


def test_a_long_run_of_loads_is_one_step_with_a_few_edits_for_each():
    lines = ["u = UpdateState(U, x)"] + ["p = Neg(x)", "l = Load(p, u)", "u = UpdateState(u, l)"] * 2000
    _, steps = rewritten(dump("\n".join(lines)), LOADS)
    assert len(steps) == 1
    assert len(steps[0].matched["loads"]) == 2000
    assert len(steps[0].edits) < 4 * 2000


def test_runs_that_take_turns_are_still_one_step_each():
    turn = ["k = Load(p, u)", "u = UpdateState(u, k)", "p = Neg(k)", "l = Load(p, v)", "v = UpdateState(v, l)"]
    turn = [*turn, "p = Neg(l)", "s = Use(s, k, l)"]
    start = ["u = UpdateState(U, x)", "v = UpdateState(U, y)", "p = Neg(x)", "s = Neg(y)"]
    _, steps = rewritten(dump("\n".join([*start, *turn * 20, "r = Use(s, u, v)"])), LOADS)
    assert [len(step.matched["loads"]) for step in steps] == [20, 20]


def tangle_of_loads(seed):
    chance, lines, states, values = random.Random(seed), [], ["U"], ["x"]

    def add(operator, *operands):
        lines.append(f"n{len(lines)} = {operator}({', '.join(operands)})")
        return f"n{len(lines) - 1}"

    for _ in range(chance.randint(2, 14)):
        state = chance.choice(states[-1:] * 8 + states)
        loads = [add("Load", chance.choice(list("abcd") + values[-2:]), state) for _ in range(chance.choice([1, 1, 3]))]
        attach = loads[0] if len(loads) == 1 else add("MakeTuple", *loads)
        attach = add("Depend", attach, chance.choice(states)) if chance.random() < 0.15 else attach
        states.append(add("UpdateState", chance.choice([state] * 8 + states), attach))
        values += chance.sample(loads, chance.randint(0, 1))
        values += [add("Depend", chance.choice(values), states[-1]) for _ in range(chance.choice([0, 0, 1, 2]))]
    used = chance.sample(values + states, chance.randint(0, len(values)))
    add("Use", *used, states[-1])
    return without_dead_calls(lines)


def without_dead_calls(lines):
    needed, kept = {lines[-1].split()[0]}, []
    for line in reversed(lines):
        if line.split()[0] in needed:
            kept.append(line)
            needed.update(line.partition("(")[2][:-1].split(", "))
    return dump("\n".join(reversed(kept)))


@given(st.integers(0, 10**6))
@example(1911)
@example(2383)
@example(4091)
@example(8768)
def test_merging_a_run_at_once_equals_merging_state_by_state(seed):
    state_by_state = replace(LOADS, driver=lambda stepper: one_walk(stepper, listed_states(stepper)))
    text = tangle_of_loads(seed)
    assert calls(rewritten(text, LOADS)[0]) == calls(rewritten(text, state_by_state)[0])


@given(st.integers(0, 10**6), st.sampled_from(["operands-first", "results-first"]))
def test_any_result_reads_back_and_undoes_to_its_input(seed, order):
    text = random_dump(seed)
    module, steps = rewritten(text, "updatestate", order=order)
    again = FORMAT.read(module.text())
    assert again.problems == []
    assert FORMAT.count(again) == FORMAT.count(module)
    edits.revert(module, [edit for step in steps for edit in step.edits])
    assert module.text() == text


def test_the_depend_that_stays_is_the_first_on_the_way_up_from_the_return():
    loads = "k = Load(a, U); u = UpdateState(U, k); l = Load(b, u); v = UpdateState(u, l)"
    lines = f"{loads}; d = Depend(x, v); e = Depend(y, v); n = Neg(d); r = Use(n, e, {{}})"
    assert "d = Depend(x, UpdateState); n = Neg(d); r = Use(n, y, n)" in after(LOADS, lines.format("n"))
    assert "e = Depend(y, UpdateState); n = Neg(x); r = Use(n, e, y)" in after(LOADS, lines.format("y"))


def test_a_free_variable_that_fits_a_depend_and_its_value_does_not_keep_the_depend():
    main = "p = Neg(x)\nw = Assign(a, p, U)\nm = UpdateState(U, w)\nq = Depend(p, m)\nu = UpdateState(m, q)\nr = g(u)"
    text = dump(main, g="u\nr = Add(y, y)").replace("$(@main:para6_y)", "$(@main:p)").replace("(q) =", "(p) =")
    module, _ = rewritten(text, DEPEND)
    assert calls(module) == [
        "p = Neg(x)",
        "w = Assign(a, p, U)",
        "m = UpdateState(U, w)",
        "r = call(m)",
        "r = Add(p, p)",
    ]
