import pytest

import samples
from corpus import corpus_files, needs_corpus
from effect_graphs import dump, findings_of
from irstep.jobs import Job, plan
from irstep.rewrite import Pass, one_walk, rule

BRANCHES = """\
func.func @f(%flag: i1, %x: i32) -> i32 {
  %wide = arith.extsi %x : i32 to i64
  %early = arith.muli %x, %x : i32
  %r = scf.if %flag -> i32 {
    %inner = arith.subi %early, %x : i32
    scf.yield %inner : i32
  } else {
    scf.yield %x : i32
  }
  %late = arith.divsi %early, %r : i32
  %free = arith.andi %x, %x : i32
  cf.cond_br %flag, ^left, ^join
^left:
  %left = arith.ori %x, %x : i32
  cf.br ^join
^join:
  %end = arith.xori %late, %free : i32
  return %end : i32
}
"""


def applied(operator, change):
    """A pass that calls `change(rewriter, the op, all ops by label)`."""

    @rule(f"root = {operator}(*_)")
    def planted(match, rewriter):
        change(rewriter, match.root, {op.label.lstrip("%"): op for op in rewriter.module.ops()})

    return Pass("planted", [planted], driver=one_walk)


def use(name):
    return lambda rewriter, op, ops: rewriter.set_operand(op, 0, ops[name])


def bypass_the_rewriter(rewriter, op, ops):
    rewriter.set_operand(ops["end"], 1, ops["early"])
    op.operands[0] = ops["r"].result


@pytest.mark.parametrize(
    ("operator", "change", "kind", "message"),
    [
        ("arith.muli", use("free"), "dominance", "%early uses %free before its definition"),
        ("arith.muli", use("late"), "cycle", "%early uses %late, which depends on it"),
        ("arith.subi", use("r"), "cycle", "%inner uses %r, which depends on it"),
        ("arith.divsi", use("inner"), "scope", "%inner is out of scope at %late"),
        ("arith.xori", use("left"), "dominance", "%end can be reached without passing the definition of %left"),
        ("arith.xori", use("wide"), "type", "%wide, of type i64, replaces %late, of type i32"),
        ("arith.andi", lambda rw, op, ops: rw.replace(op, ops["wide"]), "type", "replaces %free"),
        ("arith.andi", lambda rw, op, ops: rw.remove(op), "undefined", "%end still uses %free, which is erased"),
        ("arith.muli", lambda rw, op, ops: rw.move(op, ops["late"]), "dominance", "%inner uses %early before"),
        ("func.return", lambda rw, op, ops: rw.erase(op), "terminator", "nothing ends its block"),
        ("arith.ori", lambda rw, op, ops: rw.move(op, op.block), "terminator", "%left comes after cf.br"),
        ("arith.divsi", bypass_the_rewriter, "use list", "%late was changed without the rewriter"),
        ("arith.ori", lambda rw, op, ops: 1 / 0, "error", "the rule planted failed: ZeroDivisionError"),
    ],
)
def test_a_bad_rewrite_is_found_at_its_step(operator, change, kind, message):
    (finding,) = findings_of(BRANCHES, applied(operator, change))
    assert (finding.step, finding.kind) == (1, kind) and message in finding.message and finding.line > 0
    assert (len(finding.path) > 1 and finding.path[0] == finding.nodes[0]) == (kind == "cycle")


def test_sound_rewrites_pass():
    assert not findings_of(BRANCHES, applied("arith.xori", use("r")), applied("arith.subi", use("early")), "cse", "dce")


def test_a_fault_of_the_input_is_step_0_and_is_not_repeated():
    text = BRANCHES.replace("muli %x, %x", "muli %x, %free")
    moved = applied("arith.muli", lambda rewriter, op, ops: rewriter.move(op, ops["wide"]))
    assert [(finding.step, finding.kind, finding.line) for finding in findings_of(text, moved)] == [(0, "dominance", 3)]


def test_a_graph_cannot_read_a_value_of_its_callee():
    text = dump("w = g(U)\nn = Neg(x)\nr = Add(n, w)", g="u\nn = Exp(x)")
    inner = lambda rewriter, op, ops: rewriter.set_operand(op, 0, op.module.functions()[1].blocks[0].first)  # noqa: E731
    assert [finding.kind for finding in findings_of(text, applied("Neg", inner))] == ["scope"]


def test_a_cinn_variable_that_loses_its_definition_is_found():
    text = samples.CINN.replace("    B[i] = (A[i] + 1.00000000f)", "    float32 t = A[i]\n    B[i] = t")
    assert not findings_of(text)
    (finding,) = findings_of(text, applied("let", lambda rewriter, op, ops: rewriter.remove(op)))
    assert (finding.step, finding.kind, finding.line) == (1, "undefined", 6)


def test_a_real_pass_is_judged_at_its_end_and_its_step_is_blamed():
    broken = samples.MLIR.replace("addi %arg0, %arg1 : i32\n    %2", "addi %arg0, %3 : i32\n    %2")
    dumps = [("Before A (a)", samples.MLIR), ("After A (a)", samples.MLIR.replace("subi", "divsi"))]
    dumps += [("Before B (b)", dumps[1][1]), ("After B (b)", broken.replace("subi", "divsi"))]
    log = "".join(f"// -----// IR Dump {header} //----- //\n{text}\n" for header, text in dumps)
    trace = plan(Job(path="log", text=log, check=True)).finish().trace
    assert [(finding.kind, trace.pass_of(finding.step).name) for finding in trace.findings] == [("dominance", "b")]


@needs_corpus
@pytest.mark.parametrize(
    "pattern", ["hlo/*.hlo", "paddle/[cdmw]*.pir", "mlir/pairs/*.mlir", "mlir/logs/[abl]*.log", "awkward/1[13]*"]
)
def test_real_files_raise_no_alarm(pattern):
    files = corpus_files(pattern)
    assert files
    assert [file.name for file in files if plan(Job(path=str(file), check=True)).finish().trace.findings] == []
