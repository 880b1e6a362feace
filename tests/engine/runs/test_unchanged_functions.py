"""A run that skips the bodies of unchanged functions gives what it would give if it read every dump whole."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irstep.formats.mlir import FORMAT
from irstep.formats.mlir.matching import MlirMatching
from irstep.runs import observe
from irstep.trace import PassEnd, Step
from mlir_logs import holding, log_of, split, timeline
from series import series_of


def function(name, *ops):
    lines = [f"%{number} = {op} : i32" for number, op in enumerate(ops)]
    return holding(f"func.func @{name}(%a: i32) -> i32", *lines, "return %0 : i32")


def module(*ops, aliases=""):
    return aliases + holding("module", *ops) + "\n"


KEPT = function("kept", "arith.addi %a, %a", "demo.marker %0")
BRANCHING = "func.func @branches(%a: i32) -> i32 {\n  cf.br ^bb1(%a : i32)\n^bb1(%b: i32):\n  return %b : i32\n}"
MAPPED = function("mapped", "demo.apply %a {map = #map}")
CALLER = function("caller", "func.call @f(%a) : (i32) -> i32\n%9 = demo.last %a")
ADDS, MULTIPLIES = (function("f", f"arith.{name} %a, %a") for name in ("addi", "muli"))
ALIASES = "#map = affine_map<(d0) -> (d0)>\n", "#map = affine_map<(d0) -> (d0 + 1)>\n"


def followed(texts):
    """What each pass of a run did, and the IR that it left, with its lines and links."""
    ir = FORMAT.read(texts[0])
    found = []
    for event in observe(series_of(texts[0], *[("pass", text) for text in (*texts[1:], texts[-1])]), ir):
        if isinstance(event, Step):
            found.append((event.rule, event.note))
        elif isinstance(event, PassEnd):
            nodes = [(op.line, len(op.links), [block.line for block in op.blocks]) for op in ir.ops()]
            found.append((event.changed, event.ops, event.created, event.erased, ir.text(), nodes))
    return found


def assert_as_if_read_whole(*texts):
    found = followed(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MlirMatching, "unchanged_functions", lambda *_: ())
        assert found == followed(texts)
    assert found[-1][4] == texts[-1]


def test_an_unchanged_body_is_not_read(monkeypatch):
    texts, read = [], type(FORMAT).read
    monkeypatch.setattr(type(FORMAT), "read", lambda self, text, *rest: texts.append(text) or read(self, text, *rest))
    followed([module(ADDS, KEPT), module(MULTIPLIES, KEPT)])
    assert ["demo.marker" in text for text in texts] == [True, False]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(module(KEPT, BRANCHING), module(ADDS, BRANCHING, KEPT), id="lines and order change"),
        pytest.param(module(MAPPED, aliases=ALIASES[0]), module(MAPPED, aliases=ALIASES[1]), id="an alias changes"),
        pytest.param(module(CALLER), module(CALLER, ADDS), id="a callee appears"),
        pytest.param(module(CALLER, ADDS), module(CALLER), id="a callee goes"),
        pytest.param(
            module(holding("demo.one @x", KEPT)), module(holding("demo.two @x", KEPT)), id="the parent is replaced"
        ),
        pytest.param(
            module(holding("module @x", KEPT), holding("module @y", ADDS)),
            module(holding("module @x", ADDS), holding("module @y", KEPT)),
            id="functions change places",
        ),
        pytest.param(
            module(holding("module @x", ADDS), holding("module @y", MULTIPLIES)),
            module(holding("module @x", MULTIPLIES), holding("module @y", ADDS)),
            id="two have one header",
        ),
    ],
)
def test_what_happens_around_an_unchanged_body(old, new):
    assert_as_if_read_whole(old, new)


_FUNCTIONS = st.lists(
    st.sampled_from([KEPT, BRANCHING, MAPPED, CALLER, ADDS, MULTIPLIES]), unique_by=lambda text: text.partition("(")[0]
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(_FUNCTIONS, _FUNCTIONS, st.sampled_from(ALIASES)), min_size=2, max_size=4))
def test_any_run_ends_each_pass_with_its_dump(dumps):
    texts = [module(*outer, holding("module @inner", *inner), aliases=aliases) for outer, inner, aliases in dumps]
    ends = [entry for entry in followed(texts) if len(entry) > 2]
    assert [end[4] for end in ends] == [*texts[1:], texts[-1]]
    for end in ends:
        fresh = FORMAT.read(end[4])
        assert end[1] == fresh.size()
        assert [node[:2] for node in end[5]] == [(op.line, len(op.links)) for op in fresh.ops()]


@pytest.mark.parametrize("is_changed_later", [False, True])
def test_aliases_are_written_out_only_for_a_function_that_a_nested_pass_changes(is_changed_later):
    whole = ALIASES[0] + holding("module @whole", MAPPED)
    written_out = MAPPED.replace("#map", "affine_map<(d0) -> (d0)>")
    last = written_out.replace("demo.apply", "demo.other") if is_changed_later else written_out
    (series,) = split(log_of(("After", "a", whole), ("After", "b", written_out), ("After", "c", last)))
    assert ("{map = #map}" in series.passes[1].after.read()) != is_changed_later
    assert [end.changed for _, end in timeline(series)[1][1:]] == [False, is_changed_later]
