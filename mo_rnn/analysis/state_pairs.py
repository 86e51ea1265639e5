"""Finds the inputs and outputs through which a model passes its state from one call to the next.

Types that fit prove nothing, since a model's answer often has the type of its data. A pair needs one of the proofs
below, and must be the only pair that this proof allows.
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
    unproved: Pairs  # these may be pairs, or data and an answer


def fits(state: Node, result: Node) -> bool:
    """Whether the output can be fed back. A free size may have grown."""
    old, new = state.output.type, result.inputs[0].type
    if old.rank == new.rank:
        sizes = zip(old.shape, new.shape)
        old = old.with_shape(after if _has_grown(before, after) else before for before, after in sizes)
    return agree(old, new)


def _has_grown(before: Dim, after: Dim) -> bool:
    return not isinstance(before, int) and isinstance(steps := after - before, int) and steps > 0


def find_pairs(graph: Graph, given: Pairs, data: Collection[Node] = ()) -> Pairing:
    """Adds to the `given` pairs. The inputs in `data` are known to be no states."""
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
    def __init__(self, graph: Graph, given: Pairs, data: Collection[Node]) -> None:
        self.graph, self.pairs, self.sources = graph, dict(given), Sources(graph)
        self.layers = recurrences(graph)
        self.open = [node for node in graph.parameters if node not in given and node not in data]
        self.needs = {result: set(ancestors([result])) for result in graph.results}
        self.made_of = {result: self.sources.of(result.inputs[0]) for result in graph.results}
        self.contested: Pairs = {}

    def add(self, proves: Callable[[Node, Node], bool]) -> None:
        """Takes each pair whose input is the only one left that the proof allows for its output."""
        claims = {result: [x for x in self.open if fits(x, result) and proves(x, result)] for result in self.results()}
        while sure := [(states[0], result) for result, states in claims.items() if len(states) == 1]:
            state, result = sure[0]
            rivals = [other for x, other in sure if x is state and self.made_of[other] != self.made_of[result]]
            if rivals:
                self.contested[state] = result
            elif any(x is not state and x not in self.pairs for x in self.graph.parameters):  # some data must be left
                self.pairs[state] = result
                self.open.remove(state)
            claims = {
                other: [x for x in states if x is not state] for other, states in claims.items() if other is not result
            }
        self.contested |= {states[-1]: result for result, states in claims.items() if states}

    def results(self) -> list[Node]:
        """The outputs that are in no pair yet. Of two equal ones, the later is the state."""
        return [result for result in reversed(self.graph.results) if result not in self.pairs.values()]

    def drop_sequences(self, only_kept: bool) -> None:
        """An input is data if a layer steps along it, if padding or a cache precedes it, or if it goes with such."""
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
        is_padded = any(is_causal_padding(node, effect) for node, effect in flow.effects.items())
        is_cached = follows_cache(flow, OwnState(self.graph, self.pairs))
        return is_padded or is_cached or any(steps_along(layer, flow.places) for layer in self.layers)

    def ends_a_layer(self, state: Node, result: Node) -> bool:
        """A layer starts from the input, and its final state is in the output."""
        return any(
            final in self.made_of[result] and state.output in self._starts(layer, port)
            for layer in self.layers
            for port, final in states_of(layer)
        )

    def is_last_step_of_layer(self, state: Node, result: Node) -> bool:
        """The same, where the output takes h from the layer's only step or from its last one."""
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
        """The output holds new elements, and some of the input's at other places or in a longer tensor."""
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
        """The input is joined in front of new steps, and the output is the end of that join, or just those steps."""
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
        """Each element of the input lives on in the output, with something new added: s' = f(a * s + b).

        A residual block has that form too. So the output must serve as a state does: another output is computed from
        it, or from the input that it replaces, or it is all that a lone gated step returns.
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
        """Whether its last step is picked, or it goes along with the time of another input, if only for one step."""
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
        others = {x for node in self.needs[result] if not _is_elementwise(node) for x in node.outputs}
        return ancestors([result], others)

    def _adds_new_data(self, node: Node, state: Node, carried: Mapping[Value, bool]) -> bool:
        if not isinstance(node.op, ops.Add | ops.Subtract | ops.Maximum | ops.Minimum):
            return False
        for old, new in (node.inputs, node.inputs[::-1]):
            if old in carried:
                inputs = set(ancestors([new.node])).intersection(self.graph.parameters)
                if inputs - {state} and (carried[old] or state not in inputs):
                    return True
        return False

    def follows_from_next_state(self, state: Node, result: Node) -> bool:
        """As an LSTM's h: it enters the update of a proved state, and its output is computed from that elementwise."""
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
        """Whether another output is computed from what this one holds."""
        computed = {x for x in self.made_of[result] if not x.constant}
        return any(
            x.node in self.needs[other] and x not in self.made_of[other]
            for x in computed
            for other in self.graph.results
        )

    def unproved(self) -> Pairs:
        """What is left open that looks like a pair. If nothing else is data, an input is."""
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
    """The other spelling of causal padding: a window is padded fully at both ends, and the last steps are dropped."""
    shifts = [effect for effect in flow.effects.values() if isinstance(effect, ops.Shifted)]
    return any(x.before >= x.reach > 0 for x in shifts) and any(x.after < 0 for x in shifts)


def _is_elementwise(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise) or bool(moved_inputs(node))


def _runs_to_the_end(cut: Node) -> bool:
    span = cut.op.span(*(x.type for x in cut.inputs))
    return cut.op.step == 1 and span is not None and span[1] == cut.inputs[0].shape[cut.op.axis]
