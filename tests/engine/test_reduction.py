import shutil
import subprocess
import sys

import pytest

import samples
from compilers import needs
from corpus import CORPUS, corpus_text, needs_corpus
from effect_graphs import dump, findings_of
from irstep.analysis.reduce import reduce
from irstep.errors import IrstepError
from irstep.jobs import Job
from irstep.reduction import reduce_job
from irstep.registry import identify, read

LOADS = "updatestate_loads_eliminate"
LOST_ORDER = """
    n = Neg(x)
    l = Load(a, U)
    u1 = UpdateState(U, l)
    m = Load(a, u1)
    u2 = UpdateState(u1, m)
    e = Exp(n)
    w = Assign(a, e, u2)
    u3 = UpdateState(u2, w)
    p = Print(m, IO)
    t = MakeTuple(l, m, p, e)
    r = Depend(t, u3)"""


def count(text):
    module = read(identify(text))
    module.require_whole()
    return module.format.count(module).ops


def keeping(text, user, producer):
    """Reduced while a `user` op takes the result of a `producer` op."""

    def has_pair(source):
        return any(
            op.name == user and producer in [v.op and v.op.name for v in op.operands] for op in read(source).ops()
        )

    assert has_pair(identify(text))
    reduced = reduce(identify(text), has_pair)
    assert has_pair(identify(reduced)) and identify(reduced).format == identify(text).format
    assert not findings_of(reduced)
    return reduced


def test_cut_values_become_arguments_and_returns_shrink():
    assert keeping(samples.MLIR, "arith.subi", "arith.muli").split("\n")[1:5] == [
        "  func.func @f(%arg0: i32) {",
        "    %3 = arith.muli %arg0, %arg0 : i32",
        "    %4 = arith.subi %arg0, %3 : i32",
        "    return",
    ]


def test_a_cinn_name_that_loses_its_loop_becomes_an_argument():
    reduced = reduce(identify(samples.CINN), lambda source: "B[i]" in source.text)
    assert reduced == "function fn (_A, _B, i)\n{\n  B[i] = (A[i] + 1.00000000f)\n}\n"


@needs_corpus
@pytest.mark.parametrize(
    ("file", "user", "producer", "most"),
    [
        ("mlir/stablehlo/mlp_loc.mlir", "stablehlo.maximum", "stablehlo.broadcast_in_dim", 5),
        ("mlir/stablehlo/while_newton.generic.mlir", "stablehlo.add", "stablehlo.divide", 5),
        ("hlo/while_newton.before.hlo", "add", "divide", 4),
        ("hlo/mlp.after.hlo", "maximum", "add", 3),
        ("paddle/cond.pir", "pd_op.multiply", "pd_op.sin", 3),
        ("mindspore/pairs/switch_if_write/before.ir", "UpdateState", "Assign", 3),
    ],
)
def test_every_format_comes_down_to_the_ops_at_fault(file, user, producer, most):
    assert count(keeping(corpus_text(file), user, producer)) <= most


@needs_corpus
@needs("mlir-opt-22")
def test_mlir_opt_accepts_every_candidate():
    candidates = []
    for name, needle in [("scf_scopes", "scf.yield"), ("cf_dominance", "arith.muli"), ("effects_kept", "memref.store")]:
        source = identify(corpus_text(f"mlir/pairs/{name}.before.mlir"))
        reduce(source, lambda candidate, needle=needle: candidates.append(candidate.text) or needle in candidate.text)
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--split-input-file"]
    assert len(candidates) > 10
    assert subprocess.run(command, input="\n// -----\n".join(candidates), text=True, capture_output=True).stderr == ""


def test_a_job_keeps_its_finding():
    said = []
    reduced = reduce_job(Job(path="test", text=dump(LOST_ORDER), passes=(LOADS,)), None, said.append)
    assert [finding.kind for finding in findings_of(reduced, LOADS)] == ["effect order"]
    assert count(reduced) <= 8 and "of 12 ops left" in said[-1]


def test_a_fault_of_the_input_is_kept():
    reduced = reduce_job(Job(path="test", text=samples.MLIR.replace("muli %0, %1", "muli %0, %3")))
    assert [finding.kind for finding in findings_of(reduced)] == ["dominance"] and count(reduced) == 5


@needs_corpus
def test_a_real_run_is_reduced_from_the_dump_before_the_bad_pass(tmp_path):
    pair = CORPUS / "mindspore/pairs/loads_duplicate_load_then_write"
    shutil.copy(pair / "before.ir", tmp_path / "opt_pass_1_earlier_0001.ir")
    shutil.copy(pair / "after.ir", tmp_path / f"opt_pass_2_{LOADS}_0002.ir")
    reduced = reduce_job(Job(path=str(tmp_path)))
    assert count(reduced) < 10 and findings_of(reduced, LOADS)
    (tmp_path / f"opt_pass_2_{LOADS}_0002.ir").rename(tmp_path / "opt_pass_2_secret_0002.ir")
    with pytest.raises(IrstepError, match="cannot replay what secret did"):
        reduce_job(Job(path=str(tmp_path)))


@needs_corpus
def test_a_fault_planted_in_a_large_graph_comes_down_to_a_few_ops(tmp_path):
    rules = tmp_path / "planted.py"
    rules.write_text(
        "from irstep.rewrite import Guard, rule\n"
        "@rule('root = Adam(weight, *_)', Guard('one weight', lambda m: 'blocks.2.key.weight' in m.weight.name))\n"
        "def forget(match, rewriter):\n"
        "    rewriter.replace(match.root, rewriter.create('Identity', match.weight))\n"
    )
    path = CORPUS / "mindspore/large/transformer_1k.before.ir.xz"
    assert count(reduce_job(Job(path=str(path), passes=("planted",), rule_files=(str(rules),)))) <= 4


@pytest.mark.parametrize("last", [[], ["{}"]])
def test_a_command_must_keep_failing_in_the_same_way(last):
    script = "import sys; text = open(sys.argv[1]).read(); sys.exit(3 if 'tanh' in text else 4)"
    reduced = reduce_job(Job(path="test", text=samples.HLO), [sys.executable, "-S", "-c", script, *last])
    assert "tanh(" in reduced and count(reduced) == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [(None, "every check passes"), ([sys.executable, "-c", ""], "succeeds on this input"), (["no such"], "cannot run")],
)
def test_an_input_that_does_not_fail_is_refused(command, cause):
    with pytest.raises(IrstepError, match=cause):
        reduce_job(Job(path="test", text=samples.MLIR), command)
