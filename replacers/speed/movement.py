"""A chain of ops that only move elements becomes one Slice, Concat or Gather, where that is cheaper.

With fixed shapes and constant settings, running the chain on the elements' numbers tells where each one comes from.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from mo_rnn.plugin import F32, Builder, Graph, Node, Options, Value, ops, replacer

from ..back import costs
from .picks import Sources, runs_in

_MOST_ELEMENTS = 1 << 16  # of one tensor; on a larger one, the number of ops hardly matters
_MOST_TRACED = 1 << 24  # of all tensors in a graph, which bounds the time and the memory that this takes
_LEAST_GAIN = 0.2
_NARROW_BLOCKS = 4  # times slower to gather than single elements


@replacer(Graph, phase="speed", at_end=True, target="cpu")
def join_movement(graph: Graph, options: Options) -> None:
    """Past a Transpose only single elements can be gathered. So the chains between Transposes are joined first."""
    for own in dict.fromkeys(node.graph for node in graph.all_nodes()):
        if any(isinstance(node.op, ops.Transpose) for node in own):
            _Chains(own, lambda node: not isinstance(node.op, ops.Transpose) and _is_traced(node)).respell()
        _Chains(own, _is_traced).respell()


def _data_ports(node: Node) -> Sequence[int]:
    """The inputs whose elements it moves; none if it does anything else."""
    op = node.op
    if isinstance(op, ops.Pad):
        return (0, 3)[: len(node.inputs) - 2]
    if isinstance(op, ops.Scatter):
        return (0, 2) if op.reduction == "none" else ()  # type: ignore[attr-defined]
    return range(op.data_inputs or len(node.inputs)) if isinstance(op, ops.Movement) else ()


def _size(x: Value) -> int:
    return math.prod(x.type.static_shape)


def _is_traced(node: Node) -> bool:
    ports = _data_ports(node)
    if not ports or node.output.dtype != F32:
        return False
    data = [node.output, *(node.inputs[port] for port in ports)]
    has_settings = all(x.constant for port, x in enumerate(node.inputs) if port not in ports)
    return has_settings and all(x.type.is_static and 0 < _size(x) <= _MOST_ELEMENTS for x in data)


class _Chains:
    """`numbers` holds the elements of each moved tensor, and `spent` what it costs to get them there now.

    A tensor with several readers passes an equal share of its cost to each.
    """

    def __init__(self, graph: Graph, is_traced: Callable[[Node], bool]) -> None:
        self.graph, self.sources = graph, Sources()
        self.numbers: dict[Value, np.ndarray] = {}
        self.spent: dict[Value, float] = {}
        traced = 0
        for node in filter(is_traced, graph.ordered()):
            traced += sum(_size(node.inputs[port]) for port in _data_ports(node)) + _size(node.output)
            if traced > _MOST_TRACED:
                break
            self._trace(node)

    def _trace(self, node: Node) -> None:
        ports = _data_ports(node)
        data = [node.inputs[port] for port in ports]
        given = [self.numbers[x] if x in self.numbers else self.sources.numbers(x) for x in data]
        operands = [x.constant and x.constant.array() for x in node.inputs]
        start = 0
        for port, numbers in zip(ports, given):
            operands[port] = np.arange(start, start + numbers.size).reshape(numbers.shape)
            start += numbers.size
        try:
            picks = np.asarray(node.op.evaluate(*operands))
        except IndexError:  # the source fails here too, but maybe in a branch that no call takes
            return
        self.numbers[node.output] = np.concatenate([numbers.ravel() for numbers in given])[picks]
        shares = (self.spent.get(x, 0) / len(x.users) for x in dict.fromkeys(data))
        self.spent[node.output] = _cost(node, picks) + sum(shares)

    def respell(self) -> None:
        replacements = {}
        for value, numbers in self.numbers.items():
            is_needed = any(not user.outputs or user.output not in self.numbers for user in value.users)
            if is_needed and self.spent[value] > _LEAST_GAIN:
                spelling = self.sources.cheapest(numbers)
                if spelling.cost + _LEAST_GAIN < self.spent[value]:
                    with Builder(self.graph, value.node.origin) as b:
                        replacements[value] = b.reshape(spelling.build(b), value.shape), b.created
        new = {node for _, created in replacements.values() for node in created}
        self.graph.rewire({old: x for old, (x, _) in replacements.items() if x is not old}, spare=new)
        self.graph.prune()


def _cost(node: Node, picks: np.ndarray) -> float:
    """`picks` tells which element of its data each of its output's is."""
    op, runs = node.op, len(runs_in(picks))
    if isinstance(op, ops.Reshaping):
        return 0
    if isinstance(op, ops.Scatter):
        return costs.copy(math.prod(node.inputs[1].shape[:-1]), picks.size)
    if isinstance(op, ops.Gather) and 1 < math.prod(node.inputs[0].shape[op.axis + 1 :]) < costs.NARROWEST_BLOCK:
        return costs.gather(_NARROW_BLOCKS * picks.size, 1)
    if isinstance(op, ops.Gather | ops.Transpose) and runs == picks.size:
        return costs.gather(runs, 1)
    return costs.copy(runs, picks.size)
