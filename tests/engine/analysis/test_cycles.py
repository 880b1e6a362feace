from itertools import pairwise

import pytest
import rustworkx
from hypothesis import given, settings
from hypothesis import strategies as st

from irstep.analysis.cycles import CycleDetector

SIZE = 12
PICK = st.integers(0, 1000)
MOVES = st.lists(
    st.tuples(st.sampled_from(["insert"] * 5 + ["remove", "contract"]), PICK, PICK), min_size=20, max_size=90
)


def reaches(oracle, x, y):
    return x == y or y in rustworkx.descendants(oracle, x)


def play(moves):
    detector, oracle = CycleDetector(SIZE), rustworkx.PyDiGraph(multigraph=False)
    oracle.add_nodes_from(range(SIZE))
    for move, first, second in moves:
        nodes, edges = oracle.node_indices(), oracle.edge_list()
        x, y = nodes[first % len(nodes)], nodes[second % len(nodes)]
        if move == "insert":
            allowed = not reaches(oracle, y, x)
            assert detector.insert_edge(x, y) == allowed
            if allowed:
                oracle.add_edge(x, y, None)
        elif move == "remove":
            detector.remove_edge(x, y)
            if oracle.has_edge(x, y):
                oracle.remove_edge(x, y)
        elif edges:
            contract(detector, oracle, *edges[first % len(edges)])
        yield detector, oracle


def contract(detector, oracle, a, b):
    forbidden = any(reaches(oracle, other, b) for other in oracle.successor_indices(a) if other != b)
    detour, kept = detector.detour(a, b), detector.contract_edge(a, b)
    assert (kept is None) == forbidden == (detour is not None)
    if forbidden:
        assert (detour[0], detour[-1]) == (a, b) and len(detour) > 2
        assert all(oracle.has_edge(*hop) for hop in pairwise(detour))
    else:
        gone = a + b - kept
        oracle.remove_edge(a, b)
        oracle.add_edges_from_no_data([(kept, other) for other in oracle.successor_indices(gone)])
        oracle.add_edges_from_no_data([(other, kept) for other in oracle.predecessor_indices(gone)])
        oracle.remove_node(gone)


@settings(max_examples=120)
@given(MOVES)
def test_it_agrees_with_rustworkx(moves):
    for detector, oracle in play(moves):
        order = detector.post_order()
        assert sorted(order) == list(oracle.node_indices())
        assert all(order.index(x) > order.index(y) for x, y in oracle.edge_list())
    for x in order:
        assert sorted(detector.successors(x)) == sorted(oracle.successor_indices(x))
        assert sorted(detector.predecessors(x)) == sorted(oracle.predecessor_indices(x))
        for y in order:
            assert detector.has_edge(x, y) == oracle.has_edge(x, y)
            assert detector.is_reachable(x, y) == reaches(oracle, x, y)
            assert all(oracle.has_edge(*hop) for hop in pairwise(detector.path(x, y) or ()))


@settings(max_examples=20)
@given(MOVES)
def test_the_same_calls_give_the_same_orders(moves):
    def history():
        return [[(node, graph.successors(node)) for node in graph.post_order()] for graph, _ in play(moves)]

    assert history() == history()


def test_a_chain_built_backwards_into_one_gap_keeps_its_order():
    detector = CycleDetector(3000)
    for node in range(2, 3000):
        assert detector.insert_edge(node, 1) and detector.insert_edge(node - 1 if node > 2 else 0, node)
    assert detector.post_order() == [1, *range(2999, 1, -1), 0]
    ranks = [detector.rank(node) for node in detector.post_order()]
    assert all(later > earlier for later, earlier in pairwise(ranks))
    assert not detector.insert_edge(1, 0)


def test_a_contracted_edge_remembers_where_it_came_from():
    detector = CycleDetector(3)
    detector.insert_edge(0, 1)
    detector.insert_edge(1, 2)
    detector.contract_edge(1, 2)
    (kept,) = detector.successors(0)
    assert detector.origin(0, kept) == (0, 1) and len(detector) == 2


def test_missing_nodes_and_edges_are_errors():
    detector = CycleDetector(2)
    with pytest.raises(ValueError, match="no edge from 0 to 1"):
        detector.contract_edge(0, 1)
    with pytest.raises(KeyError):
        detector.insert_edge(0, 2)
    with pytest.raises(KeyError):
        detector.is_reachable(-1, 0)
