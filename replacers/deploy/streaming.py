"""`--stateful` and `--expose_states`: a sequence fed in chunks gives what it gives when fed whole."""

from __future__ import annotations

from collections.abc import Mapping

from mo_rnn import axes
from mo_rnn.plugin import Graph, Node, OptionError, Options, Value, dims, ops, replacer
from mo_rnn.resizing.substitution import substituted

from .causality import Causality, refusal
from .state_pairs import Sources, find_pairs, named_pairs
from .time_axis import follow_time, runs_backwards
from .variables import carry_context, carry_layer_state, expose_variables, hide_pairs


@replacer(Graph, phase="deploy")
def place_state(graph: Graph, options: Options) -> Graph:
    pairs = named_pairs(graph, options.state_pairs)
    if options.stateful or options.expose_states:
        pairs = find_pairs(graph, pairs)
        _carry_hidden_state(graph, pairs)
        if not (pairs or graph.reads):
            raise OptionError(
                "the model has no recurrent state that could be found",
                hint="Name it: --transform \"MakeStateful[param_res_names={'INPUT':'OUTPUT'}]\".",
            )
    if options.expose_states:
        expose_variables(graph)
    elif pairs:
        graph = hide_pairs(graph, pairs)
    # Extraction kept these as symbols, since nothing shows what an op does along an axis of size 1.
    symbols = (symbol for x in graph.inputs for dim in x.shape for symbol in dims.symbols(dim))
    ones = {symbol: 1 for symbol in symbols if symbol.low == symbol.high == 1}
    return substituted(graph, ones) if ones else graph


def _carry_hidden_state(graph: Graph, pairs: Mapping[Node, Node]) -> None:
    """Gives a variable to all that must outlast a call, but that the model neither passes out nor keeps."""
    sources = Sources(graph)
    own = {node.output for node in (*pairs, *graph.reads.values())}

    def hidden_ports(layer: Node) -> list[int]:
        return [port for port, _ in axes.states_of(layer) if not own & sources.of_initial(layer, port)]

    layers = [node for node in graph.all_nodes() if axes.sequence_axes(node) and axes.states_of(node)]
    with_state = [layer for layer in layers if len(hidden_ports(layer)) < len(axes.states_of(layer))]
    inputs = [x for x in graph.inputs if x not in own]
    time = follow_time(inputs, layers, with_state)
    lengths = [time[x].size for x in inputs if x in time]
    stepping = [layer for layer in layers if axes.steps_along(layer, time)]

    if own and all(isinstance(length, int) for length in lengths) and not any(map(hidden_ports, stepping)):
        remembering = with_state  # it is made for frames of one size, and what it does within a frame is its own affair
    elif own and not with_state and all(isinstance(length, int) for length in lengths):
        remembering = []
    elif all(length == 1 for length in lengths):
        remembering = _single_steps(graph, layers)
    else:
        causality = Causality(graph, time, lambda x: bool(own & sources.of(x)))
        remembering = causality.remembering_nodes(pairs.values())
    if backwards := next(filter(runs_backwards, remembering), None):
        raise refusal(backwards, "it runs backwards in time")
    timed: dict[Node, list[tuple[int, Value]]] = {
        node: [(port, x) for port, x in enumerate(node.inputs) if x in time] for node in remembering
    }
    for node in remembering:
        if not axes.sequence_axes(node):
            port, x = timed[node][0]
            carry_context(node, node.inputs[port], time[x].axis)
        elif node.graph is graph and hidden_ports(node):
            carry_layer_state(node, hidden_ports(node))
    graph.prune()


def _single_steps(graph: Graph, layers: list[Node]) -> list[Node]:
    """Where no input is a sequence, each call is one step of every layer."""
    for layer in layers:
        if layer.graph is not graph or any(x.shape[axis] != 1 for x, axis in axes.sequence_axes(layer)):
            raise refusal(layer, "its steps cannot be traced to an axis of an input")
    for node in graph.ordered() if layers else ():
        if isinstance(node.op, ops.Pad) or any(getattr(node.op, "pads_begin", ())):
            raise OptionError(
                "it pads a model whose length is 1, so whether it pads time cannot be told",
                node=str(node.origin),
                hint="Export the model with a free length.",
            )
    return layers
