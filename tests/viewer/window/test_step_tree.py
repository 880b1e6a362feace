"""The tree of passes is the same whether its passes come at once or in batches."""

from hypothesis import given
from hypothesis import strategies as st

from irstep.trace import PassEnd, PassStart, Source, Trace
from irstep_viewer.window.state.step_tree import tree_nodes

PASSES = st.tuples(st.lists(st.sampled_from("aaab"), max_size=3), st.booleans(), st.sampled_from([True, True, False]))


def outline(nodes):
    return [(node.key, node.name, [one.index for one in node.records], outline(node.children)) for node in nodes]


@given(st.lists(PASSES, min_size=12, max_size=40), st.integers(1, 5), st.booleans())
def test_a_tree_that_grows_in_batches_equals_one_that_is_made_at_once(passes, batch, hides_unchanged):
    events = []
    for groups, changed, listed in passes:
        events += [PassStart("p", groups=groups, listed=listed), PassEnd(changed=changed, ops=1)]
    trace, nodes = Trace(Source("", "", "")), []
    for first in range(0, len(events), batch):
        nodes = tree_nodes(trace.extend(events[first : first + batch]), hides_unchanged, nodes)
        assert outline(nodes) == outline(tree_nodes(trace, hides_unchanged))
