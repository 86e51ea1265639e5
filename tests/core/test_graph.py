import gc

import pytest

from mo_rnn.graph.garbage import OBJECTS_BETWEEN_COLLECTIONS, rare_collections
from mo_rnn.plugin import Builder, ops

from ..helpers import build


def kinds(graph):
    return [type(node.op).__name__ for node in graph.ordered()]


def test_the_order_follows_every_kind_of_edit():
    graph = build(lambda b, x: b.add(ops.Tanh(), x), x=(2,))
    (x,), (y,) = graph.inputs, graph.outputs
    graph.ordered().clear()
    negated = Builder(graph).add(ops.Negative(), x)
    assert kinds(graph) == ["Parameter", "Tanh", "Result"]
    graph.rewire({x: negated}, spare=[negated.node])
    assert kinds(graph) == ["Parameter", "Negative", "Tanh", "Result"]
    graph.add_output(Builder(graph).add(ops.Exp(), y))
    assert kinds(graph) == ["Parameter", "Negative", "Tanh", "Result", "Exp", "Result"]
    graph.results.reverse()
    assert kinds(graph) == ["Parameter", "Negative", "Tanh", "Exp", "Result", "Result"]
    graph.discard(graph.results[0])
    assert kinds(graph) == ["Parameter", "Negative", "Tanh", "Result"]
    graph.verify()


@pytest.mark.parametrize(("own", "inside"), [(700, OBJECTS_BETWEEN_COLLECTIONS), (0, 0), (10**7, 10**7)])
def test_the_caller_gets_its_collector_back(own, inside):
    original = gc.get_threshold()
    gc.set_threshold(own, 11, 12)
    try:
        with pytest.raises(KeyError), rare_collections():
            assert gc.get_threshold()[0] == inside
            raise KeyError
        assert gc.get_threshold()[:2] == (own, 11)
    finally:
        gc.set_threshold(*original)
