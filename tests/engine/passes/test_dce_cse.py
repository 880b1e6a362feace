import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus import corpus_text, fixture_files, needs_corpus
from irstep.ir import Block, Operation, Rewriter
from irstep.passes import cse, dce, find_passes
from irstep.registry import identify, read
from irstep.rewrite import Options, run_passes, why
from irstep.trace import Step
from mlir_tools import first, mlir_opt, needs_mlir_opt, structure, whole
from pictures import op_named

MERGE = cse.merge_duplicate


def steps(module, passes, options=None):
    return [event for event in run_passes(module, passes.PASSES, options) if isinstance(event, Step)]


def function(*lines):
    body = "\n".join(lines)
    return whole(f"func.func @f(%x: f32, %c: i1, %m: memref<f32>) {{\n{body}\nreturn\n}}\n")


def keep(*names):
    return f'"demo.keep"({", ".join(names)}) : ({", ".join(["f32"] * len(names))}) -> ()'


@pytest.mark.parametrize("passes", [cse, dce], ids=["cse", "dce"])
@pytest.mark.parametrize("path", fixture_files("mlir/pairs/*.before.mlir"), ids=lambda path: path.name)
def test_equal_to_the_real_pass(path, passes):
    module = whole(corpus_text(path))
    steps(module, passes)
    expected = corpus_text(path.with_name(path.name.replace("before", passes.PASSES[0].name)))
    assert structure(whole(module.text())) == structure(whole(expected))


@needs_corpus
def test_cse_leaves_as_many_ops_as_jaxlib():
    module = whole(corpus_text("mlir/stablehlo/large/train_5k.mlir.xz"))
    steps(module, cse)
    assert module.format.count(module).ops == 3_176


@st.composite
def programs(draw):
    lines, scopes = [], [["%x"]]
    for number in range(draw(st.integers(1, 25))):
        pick = st.sampled_from([name for scope in scopes for name in scope[-2:]])
        kind, name = draw(st.sampled_from(["addf", "subf", "constant", "load", "store", "if", "end"])), f"%v{number}"
        if kind == "if":
            lines.append("scf.if %c {")
            scopes.append([])
        elif kind == "end" and scopes[1:]:
            lines.append("}")
            scopes.pop()
        elif kind in ("store", "end"):
            lines.append(f"memref.store {draw(pick)}, %m[] : memref<f32>")
        else:
            texts = {"load": "memref.load %m[] : memref<f32>", "constant": "arith.constant 1.0 : f32"}
            lines.append(f"{name} = {texts.get(kind) or f'arith.{kind} {draw(pick)}, {draw(pick)} : f32'}")
            scopes[-1].append(name)
    return [*lines, *["}"] * (len(scopes) - 1), keep(*scopes[0][::2])]


@given(programs())
def test_the_driver_and_the_guards_agree(lines):
    driven, guarded = function(*lines), function(*lines)
    for step in steps(driven, cse):
        rule = MERGE if step.rule == MERGE.name else dce.erase_unused
        assert why(guarded.op(step.matched["root"][0]), [rule], guarded)[0].matches
        for edit in step.edits:
            edit.apply(guarded)
    assert not any(why(op, [MERGE], driven)[0].matches for op in driven.ops())


@needs_mlir_opt
@needs_corpus
@pytest.mark.parametrize("name", ["derived_cf_from_scf", "scf_ops", "vector_lower_vector_mask", "linalg_roundtrip"])
def test_mlir_accepts_the_result(name):
    module = whole(corpus_text(f"mlir/upstream/{name}.mlir"))
    steps(module, cse), steps(module, dce)
    assert mlir_opt(module.text()).stderr == ""


@needs_corpus
def test_elided_constants_are_refused():
    module = whole(corpus_text("awkward/08_dialect_resources.mlir"))
    [refusal] = steps(module, cse)
    assert (refusal.kind, refusal.edits) == ("refusal", [])
    assert refusal.note == "%2 and %1 look equal, but may not be: the printer left its contents out."


def test_effects_and_unknown_ops_stay():
    module = function(
        '%0 = "demo.maybe"(%x) : (f32) -> f32',
        '%1 = "demo.maybe"(%x) : (f32) -> f32',
        "scf.if %c {\nmemref.store %x, %m[] : memref<f32>\n}",
        "%2 = stablehlo.custom_call @check(%x) : (f32) -> f32",
    )
    assert steps(module, cse) == steps(module, dce) == []


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (
            ["%a = memref.load %m[] : memref<f32>", keep("%a"), "%b = memref.load %m[] : memref<f32>"],
            "demo.keep may write to memory between them",
        ),
        (
            ["scf.if %c {", "%a = math.exp %x : f32", keep("%a"), "}", "%b = math.exp %x : f32"],
            "%a does not come first on every path to %b",
        ),
        (
            ["%a = math.exp %x fastmath<fast> : f32", "%b = math.exp %x : f32"],
            "%a has the same inputs, but other attributes, types or regions",
        ),
    ],
)
def test_why_not_merged(lines, reason):
    module = function(*lines, keep("%b"))
    [verdict] = why(next(op for op in module.ops() if op.label == "%b"), [MERGE], module)
    assert verdict.reason == reason


def test_a_skipped_merge_is_left_out():
    module = function(*[f"%{name} = math.exp %x : f32" for name in "abd"], keep("%a", "%b", "%d"))
    steps(module, cse, Options(skipped=(1,)))
    assert [value.name for value in first(module, "demo.keep").operands] == ["%a", "%b", "%a"]


def test_hlo_keeps_its_parameters_and_root():
    module = read(
        identify(
            "HloModule m\n\nENTRY main {\n  p = f32[] parameter(0)\n  q = f32[] parameter(1)\n  a = f32[] negate(p)\n"
            "  b = f32[] negate(p)\n  dead = f32[] abs(a)\n  ROOT r = f32[] add(a, b)\n}\n"
        )
    )
    steps(module, cse)
    assert read(identify(module.text())).format.count(module).by_name == {"add": 1, "negate": 1, "parameter": 2}


def hlo(*instructions, inside="y = f32[] negate(x)"):
    """`one` and `two` are equal computations; `outer_one` and `outer_two` call them."""
    callees = "".join(
        f"{name} {{\n  x = f32[] parameter(0)\n  {inside}\n}}\n"
        f"outer_{name} {{\n  x = f32[] parameter(0)\n  y = f32[] call(x), to_apply={name}\n}}\n"
        for name in ("one", "two")
    )
    test = "test {\n  x = f32[] parameter(0)\n  y = pred[] compare(x, x), direction=LT\n}\n"
    body = "\n  ".join(["p = f32[] parameter(0)", "c = pred[] parameter(1)", *instructions])
    return read(identify(f"HloModule m\n\n{callees}{test}ENTRY main {{\n  {body}\n}}\n"))


CALLERS = [
    "call(p), to_apply={}",
    "while(p), condition=test, body={}",
    "conditional(c, p, p), true_computation={0}, false_computation={0}",
]


@pytest.mark.parametrize("caller", CALLERS)
def test_hlo_callers_of_equal_pure_computations_merge_and_their_computations_go(caller):
    first, second = caller.format("outer_one"), caller.format("outer_two")
    module = hlo(f"a = f32[] {first}", f"b = f32[] {second}", "ROOT r = f32[] add(a, b)")
    assert why(op_named(module, "b"), [MERGE], module)[0].matches
    assert [step.rule for step in steps(module, cse)] == [MERGE.name]
    assert len(module.functions()) == 6
    steps(module, dce)
    kept = [op.label for op in read(identify(module.text())).functions()]
    assert kept == ["one", "outer_one", *["test"] * ("while" in caller), "main"]


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize(
    ("inside", "reason"),
    [
        ("y = f32[] rng(x, x), distribution=rng_uniform", "a writes to memory"),
        ("y = f32[] collective-permute(x), source_target_pairs={{0,1}}", "a has effects"),
        (
            'y = f32[] custom-call(x), custom_call_target="f"',
            "a may have effects: irstep does not know what the custom-call that it calls does",
        ),
    ],
)
def test_hlo_callers_have_the_effects_of_their_callees(caller, inside, reason):
    module = hlo(f"a = f32[] {caller.format('outer_one')}", "ROOT r = f32[] abs(p)", inside=inside)
    steps(module, dce)
    assert why(op_named(module, "a"), [dce.erase_unused], module)[0].reason == reason


def test_hlo_callees_that_differ_or_may_differ_do_not_merge():
    calls = "a = f32[] call(p), to_apply=outer_one", "b = f32[] call(p), to_apply=outer_two", "r = f32[] add(a, b)"
    module = read(identify(hlo(*calls).text().replace("negate", "abs", 1)))
    assert steps(module, cse) == []
    assert [step.kind for step in steps(hlo(*calls, inside="y = f32[99] constant({...})"), cse)] == ["refusal"]


def test_dce_keeps_the_last_computation_where_none_is_marked():
    module = read(identify(hlo("r = f32[] abs(p)").text().replace("ENTRY ", "")))
    steps(module, dce)
    assert [op.label for op in module.functions()] == ["main"]


@needs_mlir_opt
@needs_corpus
@pytest.mark.parametrize(
    "name", ["affine_ops", "amdgpu_ops", "gpu_outlining", "llvmir_nvvm", "openacc_ops", "own_spirv_kernel", "scf_ops"]
)
def test_cse_leaves_the_ops_that_mlir_opt_leaves(name):
    text = corpus_text(f"mlir/upstream/{name}.generic.mlir")
    module, real = whole(text), whole(mlir_opt(text, "--cse", "--split-input-file", "--mlir-print-op-generic").stdout)
    steps(module, cse)
    assert structure(module) == structure(real)


def test_a_masked_op_is_not_merged_with_an_unmasked_one():
    total = "vector.reduction <add>, %v : vector<4xf32> into f32"
    module = function(
        '%v, %k = "demo.make"() : () -> (vector<4xf32>, vector<4xi1>)',
        f"%a = {total}",
        f"%b = vector.mask %k {{ {total} }} : vector<4xi1> -> f32",
        keep("%a", "%b"),
    )
    assert steps(module, cse) == []


def test_dce_erases_a_computation_behind_the_entry():
    module = read(identify(hlo("r = f32[] abs(p)").text() + "late {\n  x = f32[] parameter(0)\n}\n"))
    steps(module, dce)
    assert [op.label for op in module.functions()] == ["main"]


@pytest.mark.parametrize("written", ["kind = #demo.{}<by = 2>", "kind(#demo.{}<1, 2>)"])
def test_attributes_that_differ_only_in_their_mnemonic_differ(written):
    def merges(*mnemonics):
        lines = [
            f"%{name} = tosa.resize %x {written.format(it)} : f32" for name, it in zip("ab", mnemonics, strict=True)
        ]
        return len(steps(function(*lines, keep("%a", "%b")), cse))

    assert (merges("up", "up"), merges("up", "down")) == (1, 0)


def test_an_hlo_caller_follows_the_edits_of_its_callee():
    module = hlo("a = f32[] call(p), to_apply=outer_one", inside="y = f32[] rng(x, x)\n  z = f32[] negate(x)")
    call, rewriter = op_named(module, "a"), Rewriter(module)
    assert call.meaning.writes
    rewriter.erase(op_named(module, "y"))
    assert call.meaning.pure
    rewriter.rollback()
    assert call.meaning.writes


@pytest.mark.parametrize("name", ["cse", "fuse"])
def test_a_large_hlo_callee_is_not_gone_through_at_each_op(name, monkeypatch):
    inside = "\n  ".join(["y0 = f32[] negate(x)", *[f"y{at + 1} = f32[] negate(y{at})" for at in range(200)]])
    calls = [f"a{at} = f32[] while(p), condition=test, body=one" for at in range(200)]
    module = hlo(*calls, f"r = f32[] tuple({', '.join(f'a{at}' for at in range(200))})", inside=inside)
    body, walks, iterate = op_named(module, "one").blocks[0], [], Block.__iter__
    monkeypatch.setattr(Block, "__iter__", lambda block: walks.append(block) or iterate(block))
    walk = Operation.walk
    monkeypatch.setattr(Operation, "walk", lambda op: walks.extend(op.blocks) or walk(op))
    assert sum(isinstance(event, Step) for event in run_passes(module, find_passes([name]))) >= 199
    assert walks.count(body) < 20
