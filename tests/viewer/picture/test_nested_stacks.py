import irstep
from corpus import CORPUS, needs_corpus
from irstep_viewer.picture.overview.choices import LayerChoices
from irstep_viewer.picture.overview.tree import LayerTree


@needs_corpus
def test_each_op_is_found_in_its_own_repeat_of_a_stack_inside_a_stack():
    cursor = irstep.load(CORPUS / "work" / "triton.log.xz")
    steps = cursor.trace.steps
    cursor.seek(1 + max(range(len(steps)), key=lambda number: sum(map(len, steps[number].change))))
    graph = cursor.module.format.entry(cursor.module)
    tree = LayerTree(graph, LayerChoices())
    flow, nested = tree.root.layer.flow, 0
    for number in tree.root.layer.members:
        path = tree.around(flow.ops[number])
        assert all(number in entry.layer.members for entry in path)
        nested += sum(bool(entry.layer.copies) for entry in path) > 1
    assert nested
