"""The deploy phase's one replacer, which applies the options for state and for preprocessing in order."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import (
    FED_BACK,
    Graph,
    OptionError,
    Options,
    UnsupportedError,
    all_pairs,
    make_stateful_flag,
    named_pairs,
    preprocess,
    replacer,
)

from .streaming import with_hidden_state_carried
from .variables import expose_variables, hide_pairs

_IN_FRAMES = (
    "The model runs in frames: each call gives what the source gives with its state fed back. "
    "One call on the whole sequence may give something else."
)


@replacer(Graph, phase="deploy")
def place_state(graph: Graph, options: Options) -> Graph:
    runs_in_frames = False
    if options.stream:
        has_variables = bool(graph.reads)
        try:
            graph, runs_in_frames = with_hidden_state_carried(graph, options.stream, options)
        except UnsupportedError as error:
            error.hint = _hint_for_own_state(error.hint, options.state_pairs, has_variables)
            raise
        if not (options.state_pairs or graph.reads):
            raise OptionError(
                "the model has no recurrent state that could be found",
                hint=f"Name it: {make_stateful_flag([('INPUT', 'OUTPUT')])}.",
            )
    pairs = named_pairs(graph, options.state_pairs)
    is_scaled = options.scale or options.reverse_input_channels
    preprocess(graph, options, states=all_pairs(graph, options).pairs if is_scaled else pairs)
    if options.expose_states:
        expose_variables(graph)
    elif pairs:
        graph = hide_pairs(graph, named_pairs(graph, options.state_pairs))
    graph.remarks += [_IN_FRAMES] if runs_in_frames else []
    return graph


def _hint_for_own_state(hint: str, pairs: Sequence[tuple[str, str]], has_variables: bool) -> str:
    """A model that passes on a state of its own can run frame by frame, even if chunks do not give the whole."""
    if not (pairs or has_variables):
        return hint
    how = f"give {make_stateful_flag(pairs)} in place of" if pairs else "leave out"
    by_frames = f"To keep only the state that the model passes on itself, {how} --stateful."
    return by_frames if hint == FED_BACK else f"{hint} {by_frames}"
