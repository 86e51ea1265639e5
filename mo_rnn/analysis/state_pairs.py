"""Finds the *pairs* of a model: an input that is a state, and the output that is its value for the next call.

Matching types prove nothing, since a model's result often has the type of its data. So a pair needs one of the
structural proofs in `_Search`, and must be the only pair that this proof allows.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import ops
from ..graph.graph import Graph, Node, Value, ancestors
from ..types.dims import Dim
from ..types.tensor_type import agree
from .axes import Flow, is_windowed
from .element_sources import Sources, moved_inputs, origins_of_elements, sizes_at_one
from .layers import is_one_step, may_swap, recurrences, states_of, steps_along
from .roles import is_causal_padding
from .time_axes import OwnState, follows_cache

Pairs: TypeAlias = dict[Node, Node]  # for each input that is a state, the output that is its next value


class Pairing(NamedTuple):
    pairs: Pairs
    unproved: Pairs  # each may be a pair, or else data and an ordinary result


def fits(state: Node, result: Node) -> bool:
    """Whether the output's type lets it be fed back into the input. A free size may have grown, as a cache does."""
    old, new = state.output.type, result.inputs[0].type
    if old.rank == new.rank:
        sizes = zip(old.shape, new.shape)
        old = old.with_shape(after if _has_grown(before, after) else before for before, after in sizes)
    return agree(old, new)


def _has_grown(before: Dim, after: Dim) -> bool:
    return not isinstance(before, int) and isinstance(steps := after - before, int) and steps > 0


def find_pairs(graph: Graph, given: Pairs, data: Collection[Node] = ()) -> Pairing:
    """Returns the `given` pairs and all that can be proved. The inputs in `data` are known not to be states."""
    search = _Search(graph, given, data)
    search.add(search.ends_a_layer)
    search.add(search.is_last_step_of_layer)
    search.drop_sequences(only_kept=True)
    search.add(search.is_shifted_cache)
    search.add(search.is_replaced_cache)
    search.drop_sequences(only_kept=False)
    search.add(search.is_updated)
    search.add(search.follows_from_next_state)
    pairs = {state: search.pairs[state] for state in graph.parameters if state in search.pairs}
    return Pairing(pairs, search.unproved())


class _Search:
    """The pairs found so far, and the inputs that are still `open`. A proof is a method of (input, output).

    For each output, `needs` holds the nodes that it depends on, and `made_of` the tensors that its elements come from.
    """

    def __init__(self, graph: Graph, given: Pairs, data: Collection[Node]) -> None:
        self.graph, self.pairs, self.sources = graph, dict(given), Sources(graph)
        self.layers = recurrences(graph)
        self.open = [node for node in graph.parameters if node not in given and node not in data]
        self.needs = {result: set(ancestors([result])) for result in graph.results}
        self.made_of = {result: self.sources.of(result.inputs[0]) for result in graph.results}
        self.contested: Pairs = {}

    def add(self, proves: Callable[[Node, Node], bool]) -> None:
        """Adds each pair for which `proves` holds and that has no rival. Those with rivals are noted as contested."""
        claims = {result: [x for x in self.open if fits(x, result) and proves(x, result)] for result in self.results()}
        while sure := [(states[0], result) for result, states in claims.items() if len(states) == 1]:
            state, result = sure[0]
            rivals = [other for x, other in sure if x is state and self.made_of[other] != self.made_of[result]]
            if rivals:
                self.contested[state] = result
            elif any(x is not state and x not in self.pairs for x in self.graph.parameters):  # one input must stay data
                self.pairs[state] = result
                self.open.remove(state)
            claims = {
                other: [x for x in states if x is not state] for other, states in claims.items() if other is not result
            }
        self.contested |= {states[-1]: result for result, states in claims.items() if states}

    def results(self) -> list[Node]:
        """The outputs that are in no pair yet. The last comes first, so that of two equal ones it is the state."""
        return [result for result in reversed(self.graph.results) if result not in self.pairs.values()]

    def drop_sequences(self, only_kept: bool) -> None:
        """Closes the open inputs that have a time axis, or an axis that meets one. Those are data."""
        if not any(fits(x, result) for x in self.open for result in self.results()):
            return
        flows = {
            node: [Flow(node.output, axis, only_kept) for axis, size in enumerate(node.output.shape) if size != 1]
            for node in self.graph.parameters
            if node not in self.pairs
        }
        time = [flow for flow in itertools.chain(*flows.values()) if self._is_time(flow)]
        if not only_kept:
            time += filter(_is_padded_and_cropped, itertools.chain(*flows.values()))
        self.open = [x for x in self.open if not any(flow.meets(other) for flow in flows[x] for other in time)]

    def _is_time(self, flow: Flow) -> bool:
        """Whether the axis is padded in front, joined behind a cache, or stepped along by a layer."""
        is_padded = any(is_causal_padding(node, effect) for node, effect in flow.effects.items())
        is_cached = follows_cache(flow, OwnState(self.graph, self.pairs))
        return is_padded or is_cached or any(steps_along(layer, flow.places) for layer in self.layers)

    def ends_a_layer(self, state: Node, result: Node) -> bool:
        """Proof: a layer starts from the input, and the output holds that layer's final state."""
        return any(
            final in self.made_of[result] and state.output in self._starts(layer, port)
            for layer in self.layers
            for port, final in states_of(layer)
        )

    def is_last_step_of_layer(self, state: Node, result: Node) -> bool:
        """Proof: a layer's h starts from the input, and the output holds the last step of that layer's sequence."""
        for layer in self.layers:
            if isinstance(layer.op, ops.RNNSequence) and layer.output in self.made_of[result]:
                flow = Flow(layer.output, layer.op.sequence_dim)
                on_the_way = self.sources.on_the_way_to(result.inputs[0])
                takes_last = any(flow.effects.get(x.node) == ops.Last(1) for x in on_the_way)
                port = ops.Ports._fields.index("h0")
                if (takes_last or is_one_step(layer)) and state.output in self._starts(layer, port):
                    return True
        return False

    def _starts(self, layer: Node, port: int) -> set[Value]:
        may_be_x = may_swap(layer) and port == ops.Ports._fields.index("h0")
        return self.sources.of_initial(layer, port) | (self.sources.of(layer.inputs[0]) if may_be_x else set())

    def is_shifted_cache(self, state: Node, result: Node) -> bool:
        """Proof: the output holds new elements, and the input's elements either shifted or in a longer tensor."""
        if state.output not in self.made_of[result]:
            return False
        origins = origins_of_elements(result.inputs[0], state.output)
        if origins is None or origins.all() or not origins.any():
            return False
        if any(isinstance(old, int) and old != new for old, new in zip(state.output.shape, origins.shape)):
            return False  # only a free size can grow
        places = np.arange(1, origins.size + 1).reshape(origins.shape)
        has_grown = origins.size > math.prod(sizes_at_one(state.output.shape))
        return has_grown or bool(((origins != places) & (origins != 0)).any())

    def is_replaced_cache(self, state: Node, result: Node) -> bool:
        """Proof: the input is joined in front of new steps, and the output is the end of the join, or those steps."""
        cuts = [x.node for x in self.sources.on_the_way_to(result.inputs[0]) if x.made_by(ops.Slice)]
        for join in self.graph.ordered():
            if not isinstance(join.op, ops.Concat) or len(join.inputs) != 2:
                continue
            (old, new), axis = join.inputs, join.op.axis
            if self.sources.of(old) != {state.output} or state.output in self.sources.of(new):
                continue
            if any(
                cut.inputs[0] in (join.output, new) and cut.op.axis == axis and _runs_to_the_end(cut) for cut in cuts
            ):
                return True
            is_all_new = self.made_of[result] == self.sources.of(new) and new.shape[axis] == old.shape[axis]
            if is_all_new and is_windowed(join.output, axis):
                return True
        return False

    def is_updated(self, state: Node, result: Node) -> bool:
        """Proof: the output is the input, updated element by element with new data, as in s' = f(a * s + b).

        A residual block has that form too, so the output must also be used as a state is. Another output must be
        computed from it or from the input, or it must be the only output of a single gated step.
        """
        carried = self._carried(state.output)
        on_the_way = self._elementwise_before(result)
        updates = [node for node in on_the_way if self._adds_new_data(node, state, carried)]
        if not updates or carried.keys().isdisjoint(self.made_of[result]):
            return False
        if not any(carried[node.output] for node in updates) and self._may_be_a_sequence(state):
            return False
        if self._feeds_another_output(result):
            return True
        if len(self.graph.results) == 1:
            return not self.layers and any(carried[node.output] for node in updates)
        is_mixed = any(x in carried for node in self.needs[result] if not _is_elementwise(node) for x in node.inputs)
        return not is_mixed and any(state in self.needs[other] and not fits(state, other) for other in self.results())

    def _may_be_a_sequence(self, state: Node) -> bool:
        """Whether the input's last step is picked, or one of its axes meets another input's time, even at size 1."""
        flows = [Flow(state.output, axis, only_kept=True) for axis in range(state.output.rank)]
        if any(isinstance(effect, ops.Last) for flow in flows if flow.size != 1 for effect in flow.effects.values()):
            return True
        others = (
            Flow(x.output, axis)
            for x in self.graph.parameters
            if x not in self.pairs and x is not state
            for axis in range(x.output.rank)
        )
        return any(flow.meets(other) for other in others if self._is_time(other) for flow in flows)

    def _carried(self, start: Value) -> dict[Value, bool]:
        """The tensors that `start` reaches element by element, and for each whether it was scaled on the way."""
        scaled = {start: False}
        for node in self.graph.ordered():
            inputs = [x for x in moved_inputs(node) or node.inputs if x in scaled]
            if inputs and _is_elementwise(node):
                scaled[node.output] = isinstance(node.op, ops.Multiply | ops.Divide) or any(scaled[x] for x in inputs)
        return scaled

    def _elementwise_before(self, result: Node) -> list[Node]:
        """The nodes that reach the output through elementwise ops and moves alone."""
        others = {x for node in self.needs[result] if not _is_elementwise(node) for x in node.outputs}
        return ancestors([result], others)

    def _adds_new_data(self, node: Node, state: Node, carried: Mapping[Value, bool]) -> bool:
        """Whether the node combines the `carried` state with a term that is computed from another input."""
        if not isinstance(node.op, ops.Add | ops.Subtract | ops.Maximum | ops.Minimum):
            return False
        for old, new in (node.inputs, node.inputs[::-1]):
            if old in carried:
                inputs = set(ancestors([new.node])).intersection(self.graph.parameters)
                if inputs - {state} and (carried[old] or state not in inputs):
                    return True
        return False

    def follows_from_next_state(self, state: Node, result: Node) -> bool:
        """Proof: the input feeds a proved state's update, and the output is an elementwise function of that state.

        That is how an LSTM's h follows from its c.
        """
        before = set(self._elementwise_before(result))
        if not self._carried(state.output).keys().isdisjoint(self.made_of[result]):
            return False
        return any(
            state in self.needs[following]
            and fits(state, following)
            and any(x.node in before for x in self.made_of[following])
            for following in self.pairs.values()
        )

    def _feeds_another_output(self, result: Node) -> bool:
        """Whether another output is computed from this output's elements."""
        computed = {x for x in self.made_of[result] if not x.constant}
        return any(
            x.node in self.needs[other] and x not in self.made_of[other]
            for x in computed
            for other in self.graph.results
        )

    def unproved(self) -> Pairs:
        """The open inputs that look like states, each with its likely output. The last input left is always data."""
        has_state = bool(self.pairs or self.graph.reads or self.layers)
        lookalikes = {
            state: result
            for state in self.open
            for result in self.results()
            if state.output.dtype.kind == "f" and fits(state, result)
            if self._feeds_another_output(result) or (not has_state and state in self.needs[result])
        }
        contested = {state: result for state, result in self.contested.items() if result in self.results()}
        left = {state: result for state, result in (lookalikes | contested).items() if state in self.open}
        return left if len(self.graph.parameters) - len(self.pairs) > 1 else {}


def _is_padded_and_cropped(flow: Flow) -> bool:
    """Whether a window is padded at both ends and its last steps are dropped, which is causal padding too."""
    shifts = [effect for effect in flow.effects.values() if isinstance(effect, ops.Shifted)]
    return any(x.before >= x.reach > 0 for x in shifts) and any(x.after < 0 for x in shifts)


def _is_elementwise(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise) or bool(moved_inputs(node))


def _runs_to_the_end(cut: Node) -> bool:
    span = cut.op.span(*(x.type for x in cut.inputs))
    return cut.op.step == 1 and span is not None and span[1] == cut.inputs[0].shape[cut.op.axis]
