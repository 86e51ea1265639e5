"""`--stateful` and `--expose_states`: a sequence fed in chunks gives what it gives when fed whole."""

from __future__ import annotations

import math
from collections.abc import Mapping

from mo_rnn.plugin import (
    Flow,
    Graph,
    Options,
    OwnState,
    Place,
    Stream,
    UnsupportedError,
    Value,
    check_length_unread,
    dims,
    input_dim,
    substituted,
    whole_axis,
)

from .carrying import carry, carry_layer_state
from .causality import Causality
from .chunk_check import check_chunks
from .delays import delay_to_reorder
from .frames import (
    check_axes_of_one,
    check_no_baked_length,
    check_no_merged_time,
    check_untraced_steps,
    passes_all_its_state,
    single_steps,
)

_LONG = 1 << 20  # the proof assumes this many steps, so that no slice is clamped and sizes stay simple sums


def with_hidden_state_carried(graph: Graph, stream: Stream, options: Options) -> tuple[Graph, bool]:
    """Adds a variable for everything that must outlast a call and that the model does not pass on itself.

    There are three cases. A call of one step only needs its layers' states kept. A model with its own state may work in
    frames of the length that its file fixes, and need nothing added. Any other must be proved causal.

    Returns the graph, and whether it runs in frames.
    """
    model = _Streamed(graph, stream, dict(options.state_pairs))
    has_frames = bool(model.own.values) and None not in stream.file_lengths and stream.chunks == stream.file_lengths
    if not stream.time_axes or set(model.lengths) == {1}:
        check_axes_of_one(graph, {}, model.own, may_mix=bool(model.own.values))
        if model.own.values:
            check_untraced_steps(graph, model.own)
        else:
            check_no_merged_time(graph)
        for layer in single_steps(graph, model.own, sequences=model.time):
            carry_layer_state(layer, model.own.hidden_ports(layer))
        return graph, bool(model.own.values)
    if 1 in stream.file_lengths:
        check_axes_of_one(graph, model.places(), model.own, may_mix=True)
    if has_frames and passes_all_its_state(model.flows(), model.own, may_look_ahead=False):
        return model.at_chunk_sizes(), True
    try:
        return _proved(model, options), False
    except UnsupportedError:
        if has_frames and passes_all_its_state(model.flows(), model.own, may_look_ahead=True):
            return model.at_chunk_sizes(), True
        raise


def _proved(model: _Streamed, options: Options) -> Graph:
    graph, stream = model.graph, model.stream
    if not model.symbols:
        check_no_baked_length(
            graph, [length for length in model.lengths if isinstance(length, int)], options.resize_keep
        )
        return model.carried().graph

    check_length_unread(graph, stream.time_axes)
    long = model.with_lengths(low=_LONG, high=2 * _LONG).carried()
    streamed = long.with_lengths(low=0)
    check_chunks(graph, streamed.graph, dict(stream.time_axes), model.pairs, model.shortest)
    return long.at_chunk_sizes()


class _Streamed:
    """A graph, with its time axes and its own state. Methods that copy the graph return a new `_Streamed`."""

    def __init__(self, graph: Graph, stream: Stream, pairs: Mapping[str, str]) -> None:
        self.graph, self.stream, self.pairs = graph, stream, pairs
        inputs = {node.op.name: node for node in graph.parameters}
        self.own = OwnState(graph, (inputs[name] for name in pairs))
        self.time = {inputs[name].output: whole_axis(inputs[name].output, axis) for name, axis in stream.time_axes}
        self.lengths = [place.size for place in self.time.values()]
        self.symbols = [symbol for length in self.lengths for symbol in dims.symbols(length)]
        self.shortest = min((size if isinstance(size, int) else 1 for size in stream.chunks), default=1)

    def flows(self) -> list[Flow]:
        return [Flow(x, place.axis) for x, place in self.time.items()]

    def places(self) -> dict[Value, Place]:
        return {x: place for flow in self.flows() for x, place in flow.places.items()}

    def with_lengths(self, low: float, high: float = math.inf) -> _Streamed:
        sizes = {symbol: dims.unknown(symbol.name, low, high, of_input=True) for symbol in self.symbols}
        return _Streamed(substituted(self.graph, sizes), self.stream, self.pairs)

    def at_chunk_sizes(self) -> Graph:
        """The graph with each time axis at the chunk size that the user asked for."""
        pairs = zip(self.lengths, self.stream.chunks)
        sizes = {symbol: input_dim(symbol.name, chunk) for length, chunk in pairs for symbol in dims.symbols(length)}
        return substituted(self.graph, sizes) if sizes else self.graph

    def carried(self) -> _Streamed:
        """Proves that the graph streams, and gives it the variables for that."""
        graph = self.graph
        while replacement := delay_to_reorder(graph, self.places()):
            graph.rewire(replacement)
            graph.prune()
        state_outputs = [result for result in graph.results if result.op.name in self.pairs.values()]
        for memory in Causality(graph, self.time, self.own, self.shortest).prove(state_outputs):
            carry(memory, self.own)
        graph.prune()
        return self
