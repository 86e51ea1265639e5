"""Checks for models that take one step or one fixed frame a call, where `causality` has no time axis to follow."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from mo_rnn.plugin import (
    FED_BACK,
    RUNS_BACKWARDS,
    Flow,
    Graph,
    Node,
    OwnState,
    Place,
    UnsupportedError,
    Value,
    ancestors,
    dims,
    elements_of,
    factor_form,
    is_one_step,
    may_swap,
    needs_memory,
    number_in,
    ops,
    recurrences,
    refusal,
    sequence_axes,
    states_of,
    whole_axis,
)

_FREE_LENGTH = "Export the model with a free length."


def passes_all_its_state(flows: Sequence[Flow], own: OwnState, may_look_ahead: bool) -> bool:
    """Whether the model itself passes on all the state that its ops along time need.

    With `may_look_ahead`, a window that is padded at both ends is taken to work within the frame, and to need no state.
    """
    for flow in flows:
        for node, effect in flow.effects.items():
            if states_of(node):
                is_hidden = effect is ops.Effect.FORWARD and bool(own.hidden_ports(node))
                needs_state = is_hidden or (effect is ops.Effect.BACKWARD and own.starts(node))
            else:
                has_context = any(
                    x in flow.places and dims.at_most(flow.size + 1, flow.places[x].size) for x in node.inputs
                )
                needs_state = _pads_or_runs(node, effect, own, flow.places) and not has_context
                needs_state = needs_state and not (may_look_ahead and _looks_ahead(node, effect, flow.places))
            if needs_state:
                return False
    return True


def _looks_ahead(node: Node, effect: ops.AnyEffect, places: Mapping[Value, Place]) -> bool:
    if isinstance(node.op, ops.Pad):
        before, after = (x.type.content and x.type.content[places[node.inputs[0]].axis] for x in node.inputs[1:3])
        return isinstance(before, int) and isinstance(after, int) and after >= before > 0
    if isinstance(node.op, ops.TransposedConvolution) and effect is ops.Effect.MIXED and node.inputs[0] in places:
        return node.op.auto_pad != "explicit" or node.op.pads_begin[places[node.inputs[0]].axis - 2] > 0
    return _is_window_ahead(effect)


def _is_window_ahead(effect: ops.AnyEffect) -> bool:
    return isinstance(effect, ops.Shifted) and effect.after > 0 and effect.before < effect.reach


def _pads_or_runs(node: Node, effect: ops.AnyEffect, own: OwnState, places: Mapping[Value, Place]) -> bool:
    if isinstance(node.op, ops.Concat):
        return needs_memory(effect) and not own.holds(node.inputs[0]) and node.inputs[0] not in places
    if isinstance(node.op, ops.Pad) and node.inputs[0] in places:
        before = node.inputs[1].type.content
        return not before or not dims.at_most(before[places[node.inputs[0]].axis], 0)
    # A transposed window that is longer than its stride spills into the next frame.
    return needs_memory(effect) or (isinstance(node.op, ops.TransposedConvolution) and effect is ops.Effect.MIXED)


def check_untraced_steps(graph: Graph, own: OwnState) -> None:
    """Refuses a lost state or context along the steps of a layer whose state the model passes on.

    Those steps are time, even if no input has them as an axis, as when the model cuts a waveform into frames.
    """
    for layer in recurrences(graph):
        for x, axis in sequence_axes(layer) if own.starts(layer) and not is_one_step(layer) else ():
            if not passes_all_its_state([*_flows_into(x, axis)], own, may_look_ahead=True):
                cause = "its steps cannot be traced to an input, and another op along them needs a state too"
                raise refusal(layer, cause, FED_BACK)


def _flows_into(x: Value, axis: int) -> Iterator[Flow]:
    """Follows the axis from each of the earliest tensors that have it."""
    pending, seen = [(x, axis)], {(x, axis)}
    while pending:
        x, axis = pending.pop()
        links = (link for link in x.node.axis_map() if link.outputs.get(x.index) == axis)
        earlier = [(x.node.inputs[port], number) for link in links for port, number in link.inputs.items()]
        if not earlier and not _holds_no_data(x):
            yield Flow(x, axis)
        pending += [source for source in earlier if source not in seen]
        seen.update(earlier)


def check_axes_of_one(graph: Graph, time: Mapping[Value, Place], own: OwnState, may_mix: bool) -> None:
    """Refuses an op that pads or accumulates along an axis of size 1, since in a call of one step that may be time.

    Unless `may_mix`, any other op that computes along such an axis is refused too.
    """
    for node in graph.all_nodes():
        for axis in node.axis_map() if not states_of(node) else ():
            for port, number in axis.inputs.items():
                x = node.inputs[port]
                if x.shape[number] != 1 or x in time or _holds_no_data(x):
                    continue
                if own.values and _is_window_ahead(axis.effect):
                    continue  # it can have no context, so it works within the frame
                is_padded = _pads_or_runs(node, axis.effect, own, {x: whole_axis(x, number)})
                if isinstance(node.op, ops.Concat):
                    is_padded = is_padded and elements_of(node.inputs[0]).constant is not None
                is_mixed = axis.effect is not ops.Effect.KEPT and not isinstance(node.op, ops.Movement)
                if is_padded or (is_mixed and not may_mix and x.dtype.kind == "f"):
                    hint = FED_BACK if own.values else _FREE_LENGTH
                    raise refusal(node, "it works along an axis of size 1, which may be time", hint)


def _holds_no_data(x: Value) -> bool:
    """Whether `x` is only sizes or a constant. Rows that the input selects from a constant table count as data."""
    moved = x.behind(ops.Movement, lambda node: node.op.data_inputs == 1 and all(map(_is_known, node.inputs[1:])))
    return _is_known(x) or bool(moved.constant)


def _is_known(x: Value) -> bool:
    return bool(x.constant or x.type.content)


def check_no_merged_time(graph: Graph) -> None:
    """Refuses an op that looks only backwards along any axis.

    A reshape can merge a single step with its features, as into a waveform, without leaving a trace. So any axis may be
    time.
    """
    for node in graph.all_nodes():
        for axis in node.axis_map() if not (states_of(node) or node.op.bodies) else ():
            for port, number in axis.inputs.items():
                x = node.inputs[port]
                if not _holds_no_data(x) and _looks_only_back(node, axis.effect, number):
                    cause = "it looks back along an axis that may hold time"
                    raise refusal(node, cause, _FREE_LENGTH)


def _looks_only_back(node: Node, effect: ops.AnyEffect, axis: int) -> bool:
    if not isinstance(effect, ops.Shifted) or effect.before <= 0:
        return needs_memory(effect)
    if effect.reach:
        return effect.after <= 0 or effect.before >= effect.reach
    if effect.after > 0 or (isinstance(node.op, ops.Concat) and not elements_of(node.inputs[0]).constant):
        return False
    # Padding that no window or slice follows only adds features.
    return any(isinstance(later, ops.Shifted) for later in Flow(node.output, axis, only_kept=True).effects.values())


def single_steps(graph: Graph, own: OwnState, sequences: Collection[Value]) -> list[Node]:
    """The layers that take one step a call and need a variable for their state. Refuses those that cannot stream.

    Layers of several steps are left out, since they must run along another axis than time.
    """
    layers = [layer for layer in recurrences(graph) if sequence_axes(layer) and own.hidden_ports(layer)]
    steps = list(filter(is_one_step, layers))
    if not (own.values or sequences) and (longer := [layer for layer in layers if layer not in steps]):
        raise _untraced(longer[0])
    for layer in steps:
        if layer.graph is not graph:
            raise refusal(layer, "it lies inside a loop or a branch, where the runtime can keep no state")
        if isinstance(layer.op, ops.RNNSequence) and layer.op.direction != "forward":
            raise refusal(layer, RUNS_BACKWARDS)
        if may_swap(layer):
            raise refusal(layer, "its state cannot be told from its input", FED_BACK)
        initial = [x.node for port in own.hidden_ports(layer) for x in layer.inputs[port : port + 1] if x]
        if any(states_of(node) for node in ancestors(initial)):
            raise refusal(layer, "it starts from what another step of the same call computed, as a decoder does")
        if not {x.node for x in sequences}.isdisjoint(ancestors(initial)):
            raise refusal(
                layer,
                "it starts from its sequence, and one step cannot show from which end",
                _FREE_LENGTH,
            )
        if sequences and _reads_a_final_state(layer, steps):
            raise refusal(layer, "it reads another layer's final state, so it may not step along time", _FREE_LENGTH)
    return steps


def _reads_a_final_state(layer: Node, others: Collection[Node]) -> bool:
    """Whether the layer's input comes from another layer's final state.

    For one step that state equals the step's output, but for a longer sequence it would not.
    """
    finals = {final for other in others for _, final in states_of(other)}
    sequences = [x for x, _ in sequence_axes(layer)]
    earlier = (x for node in ancestors(x.node for x in sequences) for x in node.inputs)
    return not finals.isdisjoint([*sequences, *earlier])


def _untraced(layer: Node) -> UnsupportedError:
    """The error for a layer whose steps cannot be traced to an input.

    It names an op with no axis map, if there is one.
    """
    for node in reversed(ancestors(x.node for x, _ in sequence_axes(layer))):
        takes_data = not all(_holds_no_data(x) for x in node.inputs if x)
        if takes_data and not (node.op.bodies or isinstance(node.op, ops.ShapeOf) or node.axis_map()):
            return refusal(node, f"it has no axis map, so time cannot be followed through it to {layer.origin}")
    return refusal(layer, "its steps cannot be traced to an axis of an input")


def check_no_baked_length(graph: Graph, lengths: Collection[int], kept: Collection[str]) -> None:
    """Refuses a factor such as 1 / T where the length cannot be freed, since it may be part of a mean over time.

    The factors 0.5, 1 and 2 are too common to suspect. A layer's result that is repeated T times is refused too.
    """
    hint = "If it was not, name the node in --resize_keep."
    for node in graph.all_nodes() if "*" not in kept else ():
        if isinstance(node.op, ops.Tile | ops.Broadcast) and node.origin.name not in kept:
            sizes = itertools.zip_longest(node.inputs[0].shape[::-1], node.output.shape[::-1], fillvalue=1)
            counts = [new for old, new in sizes if old == 1 != new and new in lengths]
            if counts and any(map(states_of, ancestors([node]))):
                raise refusal(node, f"its count {counts[0]} may have been computed from the length", hint)
        if isinstance(node.op, ops.Multiply | ops.Divide) and node.origin.name not in kept:
            for number in (number_in(x) for x in node.inputs if x.constant and x.dtype.kind == "f"):
                if number not in (None, 0.5, 1, 2) and any(factor_form(number or 0, length) for length in lengths):
                    raise refusal(node, f"its factor {number:.6g} may have been computed from the length", hint)
