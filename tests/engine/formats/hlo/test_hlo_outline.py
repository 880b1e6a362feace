import json
import subprocess

import pytest

import irstep
from compilers import python_with
from corpus import corpus_files, needs_corpus
from irstep.formats.hlo import FORMAT
from irstep.ir import Rewriter, edits
from irstep.ir.lookup import find_node
from irstep_assets import EXAMPLES

ORDERED = """\
HloModule m

ENTRY %main (x: f32[4]) -> (f32[4], f32[4]) {
  %x = f32[4]{0} parameter(0)
  %early = f32[4]{0} copy(%x)
  %a = f32[4]{0} sine(%x), control-predecessors={%early}
  %b = f32[4]{0} add(%a, %x), control-predecessors={%early}
  %late = f32[4]{0} copy(%a), control-predecessors={%a, %b}
  ROOT %t = (f32[4]{0}, f32[4]{0}) tuple(%b, %late)
}
"""

COUNT_WITH_XLA = """
import json, sys
from jaxlib import _hlo
modules = map(_hlo.hlo_module_from_text, json.load(sys.stdin))
print(json.dumps([sum(len(part.instructions()) for part in module.computations()) for module in modules]))
"""


def outlined(text, *names):
    module = FORMAT.read(text)
    rewriter = Rewriter(module)
    FORMAT.outline(rewriter, [find_node(module, name) for name in names])
    return module, rewriter.commit()[0]


def test_a_fusion_takes_over_the_control_edges_of_its_members():
    module, journal = outlined(ORDERED, "a", "b")
    again = FORMAT.read(module.text())
    (fusion,) = [op for op in again.ops() if op.name == "fusion"]
    computation, predecessor = fusion.links
    assert [op.name for op in computation.owner.blocks[0]] == ["parameter", "sine", "add", "tuple", "ROOT"]
    assert (predecessor.name, find_node(again, "late").links, again.problems) == ("%early", [fusion.result], [])
    assert [user.attributes["index"] for user in fusion.users if user.name == "get-tuple-element"] == ["0", "1"]
    assert find_node(again, "late").operands[0].op.attributes["index"] == "0"
    edits.revert(module, journal)
    assert module.text() == ORDERED


def test_a_fused_root_leaves_a_root_in_both_computations():
    module, _ = outlined(ORDERED, "late", "t")
    roots = [line.split()[1] for line in module.text().splitlines() if line.startswith("  ROOT ")]
    assert [root.partition(".")[0] for root in roots] == ["%t", "%fusion"]


def test_the_example_merges_and_refuses():
    (example,) = [example for example in EXAMPLES if example.file.endswith(".hlo")]
    cursor = irstep.run(example.path, *example.passes)
    assert {step.kind for step in cursor.trace.steps} == {"rewrite", "refusal"}
    assert FORMAT.count(FORMAT.read(cursor.module.text())).by_name["fusion"] == 2


def computed(computation, arguments=None):
    """A hash of what a computation gives, looking through fusions and their tuples."""
    known = {}
    for op in computation.blocks[0]:
        operands = tuple(known[value] for value in op.operands)
        if op.name == "ROOT":
            return operands[0]
        if op.name == "parameter" and arguments is not None:
            known[op.result] = arguments[int(op.attributes["number"])]
        elif op.name == "fusion":
            known[op.result] = computed(op.links[0].owner, operands)
        elif op.name == "tuple":
            known[op.result] = operands
        elif op.name == "get-tuple-element" and isinstance(operands[0], tuple):
            known[op.result] = operands[0][int(op.attributes["index"])]
        else:
            known[op.result] = hash((FORMAT.signature(op), operands))
    raise AssertionError("no ROOT")


@needs_corpus
@pytest.mark.parametrize("path", corpus_files("hlo/*.before.hlo*"), ids=lambda path: path.name)
def test_fusing_keeps_what_each_computation_gives(path):
    before, after = irstep.load(path).module, FORMAT.read(irstep.run(path, "fuse").module.text())
    results = {function.label: computed(function) for function in after.functions()}
    assert len(results) > len(before.functions())
    assert all(results[function.label] == computed(function) for function in before.functions())


@needs_corpus
def test_xla_accepts_what_the_passes_write():
    python = python_with("jax")
    modules = [irstep.run(path, "cse,dce,fuse").module for path in corpus_files("hlo/*.hlo")]
    modules.append(outlined(ORDERED, "a", "b")[0])
    texts = json.dumps([module.text() for module in modules])
    counts = subprocess.run([python, "-c", COUNT_WITH_XLA], input=texts, text=True, stdout=subprocess.PIPE, check=True)
    assert json.loads(counts.stdout) == [FORMAT.count(module).ops for module in modules]
