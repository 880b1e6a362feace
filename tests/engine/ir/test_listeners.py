import irstep
from irstep.ir import Analysis, NodeIndex, Operation, Rewriter, edits

TEXT = """func.func @f(%a: f32) -> f32 {
  %0 = arith.negf %a : f32
  %1 = arith.negf %0 : f32
  return %1 : f32
}
"""


class Count(Analysis):
    def __init__(self, module):
        super().__init__(module)
        self.ops = sum(1 for _ in module.ops())


class Operators(NodeIndex):
    def __init__(self, module):
        super().__init__(module)
        self.names = []

    def add(self, nodes):
        self.names += [node.name for node in nodes if isinstance(node, Operation)]


def opened():
    module = irstep.parse(TEXT).module
    return module, Rewriter(module), [op for op in module.ops() if op.name == "arith.negf"]


def test_a_listener_hears_edits_their_undo_and_their_redo():
    module, rewriter, (first, second) = opened()
    heard, end = [], second.next

    def listener(notice, node):
        heard.append((notice, node))

    module.add_listener(listener)
    rewriter.replace(second, first)
    journal, _ = rewriter.commit()
    edits.revert(module, journal)
    edits.apply(module, journal)
    done = [("inputs", end), ("removed", second)]
    assert heard == [*done, ("inserted", second), ("inputs", end), *done]
    module.remove_listener(listener)
    edits.revert(module, journal)
    assert len(heard) == 6


def test_an_analysis_is_cached_until_the_module_changes():
    module, rewriter, (first, second) = opened()
    before = Count.of(module)
    assert Count.of(module) is before
    rewriter.replace(second, first)
    assert Count.of(module).ops == before.ops - 1
    rewriter.rollback()
    assert Count.of(module).ops == before.ops


def test_an_index_forgets_discarded_nodes_whose_ids_are_used_again():
    module, rewriter, (first, second) = opened()
    index = Operators.of(module)
    rewriter.create("math.exp", first, types=["f32"], at=second)
    assert Operators.of(module) is index
    assert index.names[-1] == "math.exp"
    rewriter.rollback()
    rewriter.create("math.log", first, types=["f32"], at=second)
    assert [name for name in Operators.of(module).names if name.startswith("math.")] == ["math.log"]
