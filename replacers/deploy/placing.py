"""The deploy phase's one replacer, which applies the options for state and for preprocessing in order."""

from __future__ import annotations

from mo_rnn.plugin import Graph, OptionError, Options, all_pairs, named_pairs, preprocess, replacer

from .streaming import with_hidden_state_carried
from .variables import expose_variables, hide_pairs


@replacer(Graph, phase="deploy")
def place_state(graph: Graph, options: Options) -> Graph:
    if options.stream:
        graph = with_hidden_state_carried(graph, options.stream, options)
        if not (options.state_pairs or graph.reads):
            raise OptionError(
                "the model has no recurrent state that could be found",
                hint="Name it: --transform \"MakeStateful[param_res_names={'INPUT':'OUTPUT'}]\".",
            )
    pairs = named_pairs(graph, options.state_pairs)
    is_scaled = options.scale or options.reverse_input_channels
    preprocess(graph, options, states=all_pairs(graph, options).pairs if is_scaled else pairs)
    if options.expose_states:
        expose_variables(graph)
    elif pairs:
        graph = hide_pairs(graph, named_pairs(graph, options.state_pairs))
    return graph
