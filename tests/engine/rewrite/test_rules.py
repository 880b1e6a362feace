import pytest

import irstep
from irstep import Guard, Miss, Pass, distinct, only_used_by, rule
from irstep.registry import read
from irstep.rewrite import Options, nearest_misses, run_passes, why
from irstep.trace import Step

TEXT = """\
func.func @main(%x: f32, %y: f32) -> (f32, f32) {
  %0 = arith.negf %x : f32
  %1 = arith.negf %0 : f32
  %2 = arith.addf %1, %y : f32
  %3 = arith.negf %2 : f32
  %4 = arith.negf %3 : f32
  %5 = arith.subf %4, %4 : f32
  return %5, %3 : f32, f32
}
"""
TWICE = "inner = arith.negf(x)\nroot = arith.negf(inner)"


@rule(TWICE)
def any_double_negation(match, rewriter):
    rewriter.replace(match.root, match.x)


@rule(TWICE, only_used_by("inner", "root"))
def double_negation(match, rewriter):
    """Negating {x} twice gives it back."""
    rewriter.replace(match.root, match.x)


def ignore(match, rewriter):
    pass


def verdict(declared, name):
    module = irstep.parse(TEXT).module
    return why(next(op for op in module.ops() if op.label == name), [declared], module)[0]


@pytest.mark.parametrize(
    ("pattern", "guards", "at", "reason"),
    [
        (TWICE, [only_used_by("inner", "root")], "%4", "%3 has a second user, func.return"),
        (TWICE, [], "%0", "%x is a parameter, not arith.negf"),
        (TWICE, [], "%3", "%2 is arith.addf, not arith.negf"),
        ("root = arith.addf(a, a)", [], "%2", "%y is used where the pattern needs %1 again"),
        ("root = arith.addf|arith.subf(a)", [], "%5", "%5 has 2 operands, not 1"),
        ("root = *(a, b)", [distinct("they differ", ("a", "b"))], "%5", "the captures a and b are both %4"),
        ("root = *(*all)", [Guard("never", lambda m: Miss("{all} and {blame}", [m.root]))], "%0", "%x and %0"),
        ("root = *(a)", [Guard("{a} is zero", lambda m: False)], "%0", "this does not hold: %x is zero"),
    ],
)
def test_a_miss_is_explained_with_real_names(pattern, guards, at, reason):
    found = verdict(rule(pattern, *guards)(ignore), at)
    assert (found.matches, found.reason) == (False, reason)


def test_a_node_inside_a_match_is_explained_from_the_root():
    found = verdict(rule("n = arith.negf(x)\nroot = arith.addf(n, y)")(ignore), "%1")
    assert (found.matches, found.root.label) == (True, "%2")


def test_the_nearest_miss_of_a_module_comes_first():
    assert nearest_misses(irstep.parse(TEXT).module, [double_negation])[0].root.label == "%4"


@pytest.mark.parametrize(
    "pattern", ["", "negf(x)", "a = f(x)\nroot = g(y)", "root = f(*a, *b)", "root = f(x)\nb = g(root)"]
)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match="pattern"):
        rule(pattern)


def test_a_rule_that_raises_is_undone_and_earlier_steps_stay():
    @rule("root = arith.subf(a, b)")
    def broken(match, rewriter):
        rewriter.replace(match.root, rewriter.create("arith.mulf", match.a, match.b))
        raise KeyError("oops")

    good = irstep.run(irstep.parse(TEXT), double_negation)
    cursor = irstep.run(irstep.parse(TEXT), double_negation, broken, any_double_negation)
    assert [step.kind for step in cursor.trace.steps] == ["rewrite", "error"]
    assert 'raise KeyError("oops")' in cursor.trace.steps[-1].note
    assert cursor.module.text() == good.module.text()


def test_rules_that_undo_each_other_are_stopped_and_named():
    @rule("root = arith.addf(a, b)")
    def to_mul(match, rewriter):
        rewriter.replace(match.root, rewriter.create("arith.mulf", match.a, match.b))

    @rule("root = arith.mulf(a, b)")
    def to_add(match, rewriter):
        rewriter.replace(match.root, rewriter.create("arith.addf", match.a, match.b))

    last = irstep.run(irstep.parse(TEXT), Pass("loop", [to_mul, to_add])).trace.steps[-1]
    assert last.kind == "error"
    assert all(words in last.note for words in ("to_mul", "to_add", "undoing each other"))


@pytest.mark.parametrize(
    ("options", "roots"),
    [
        (Options(), ["%1", "%4"]),
        (Options(order="results-first"), ["%4", "%1"]),
        (Options(skipped=(1,)), ["%4"]),
        (Options(disabled=(("any_double_negation", 2),)), ["%1"]),
    ],
)
def test_options_choose_the_rewrites(options, roots):
    module = read(irstep.parse(TEXT).trace.source)
    events = run_passes(module, [Pass("p", [any_double_negation])], options)
    assert [module.op(event.matched["root"][0]).label for event in events if isinstance(event, Step)] == roots


def test_a_value_that_would_replace_itself_is_refused_and_the_pass_goes_on():
    cycle = '%own = "arith.negf"(%own) : (f32) -> f32\n'
    trace = irstep.run(irstep.parse(cycle + TEXT), any_double_negation).trace
    assert [step.kind for step in trace.steps] == ["refusal", "rewrite", "rewrite"]


def test_the_many_users_of_an_op_that_keeps_changing_are_revisited_once():
    chain = [f"%c{n + 1} = arith.negf %c{n} : f32" for n in range(100)]
    users = [f"%u{n} = arith.mulf %hub, %hub : f32" for n in range(100)]
    lines = ["func.func @f(%c0: f32) {", *chain, "%hub = math.exp %c100 : f32", *users, "return", "}"]
    visits = []
    watch = rule("root = arith.mulf(a, b)", Guard("", lambda match: bool(visits.append(match.root))))(ignore)

    @rule("inner = arith.negf(x)\nroot = math.exp(inner)")
    def shorten(match, rewriter):
        rewriter.set_operand(match.root, 0, match.x)

    assert len(irstep.run(irstep.parse("\n".join(lines)), Pass("both", [shorten, watch])).trace.steps) == 100
    assert len(visits) == 200


@pytest.mark.parametrize(
    ("otherwise", "sentence"),
    [("nothing uses {root}", "Nothing uses %4"), ("{root} is odd", "%4 is odd"), ("irstep is lost", "irstep is lost")],
)
def test_a_reason_starts_as_a_sentence_unless_with_a_name(otherwise, sentence):
    never = rule("root = *(*_)", Guard("it never holds", lambda match: False, otherwise))(ignore)
    found = verdict(never, "%4")
    assert (found.sentence, found.reason) == (sentence, otherwise.format(root="%4"))
