"""Refuses the streams whose fault folds away at a fixed length, before the deploy phase could see it."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import networkx as nx

from .. import ops
from ..analysis.axes import Flow
from ..analysis.roles import InputAxis, Roles, is_causal_padding, reaches_back
from ..analysis.stream_refusals import refusal
from ..errors import ConversionError
from ..graph.graph import Graph, Node
from ..options import Stream

_FREE_LENGTH = "Export the model with a free length."


def check_one_step_alone(freed: Roles, time: Iterable[InputAxis], is_exact: bool) -> None:
    """Refuses a file fixed at one step if an op relates steps to each other. At that length the op would fold away.

    `freed` is the model at a free length, with all its numbers kept. Unless `is_exact`, a reshape in it may have lost
    the time axis, so only ops that look back are refused.
    """
    for axis in time:
        for node, effect in freed.flow(axis).effects.items():
            if reaches_back(node, effect) or (is_exact and _mixes_steps(node, effect)):
                raise refusal(node, "it works along an axis of size 1, which may be time", _FREE_LENGTH)


def _mixes_steps(node: Node, effect: ops.AnyEffect) -> bool:
    """Whether the node mixes or skips steps. Picking one step does not count: the file's only step is its last."""
    if isinstance(node.op, ops.Slice):
        return effect is ops.Effect.MIXED and node.op.step != 1
    if isinstance(effect, ops.Shifted):
        return effect.stride > 1
    return effect is ops.Effect.MIXED and not isinstance(node.op, ops.Gather | ops.Reshaping | ops.ShapeOf)


def check_no_chunk_dropped(graph: Graph, stream: Stream, states: Collection[str], cuts_are_checked: bool) -> None:
    """Refuses a shift by a whole chunk or more. At a fixed length it leaves only padding, which folds away.

    A Slice that is empty at every length is harmless. If `cuts_are_checked`, all empty ones are known to be such.
    """
    sequences = [node for node in graph.parameters if node.op.name in dict(stream.time_axes)]
    reached = set().union(*(nx.descendants(graph, node) for node in sequences))
    for node in () if cuts_are_checked else graph:
        if node in reached and isinstance(node.op, ops.Slice) and _empties_fixed_axis(node):
            raise _drops_a_chunk(node)
    if not sequences:  # no time axis was found, perhaps because the only step is dropped
        for node in set().union(*(nx.descendants(graph, node) for node in graph.parameters)):
            if isinstance(node.op, ops.Slice) and _drops_the_only_step(node, states):
                raise _drops_a_chunk(node)
    for sequence in sequences:
        flow = Flow(sequence.output, dict(stream.time_axes)[sequence.op.name])
        if isinstance(flow.size, int) and (cut := _cut_down_to_padding(flow, flow.size)):
            raise _drops_a_chunk(cut)


def _empties_fixed_axis(cut: Node) -> bool:
    return cut.output.shape[cut.op.axis] == 0 and isinstance(cut.inputs[0].shape[cut.op.axis], int)


def _drops_the_only_step(cut: Node, states: Collection[str]) -> bool:
    """Whether the Slice empties an axis of size 1. A cache among the `states` may do so, to drop its old step."""
    source = cut.inputs[0].behind(ops.Movement, lambda node: node.op.data_inputs == 1).made_by(ops.Parameter)
    is_cache = source is not None and source.name in states
    return not is_cache and (cut.inputs[0].shape[cut.op.axis], cut.output.shape[cut.op.axis]) == (1, 0)


def _cut_down_to_padding(flow: Flow, length: int) -> Node | None:
    """The Slice that drops a whole chunk from the end of a sequence that was padded in front, if there is one."""
    shifts = {node: effect for node, effect in flow.effects.items() if isinstance(effect, ops.Shifted)}
    pads = [node for node, effect in shifts.items() if is_causal_padding(node, effect) and not effect.reach]
    for node, effect in shifts.items():
        drops_a_chunk = isinstance(node.op, ops.Slice) and -effect.after >= length
        if drops_a_chunk and any(pad.graph is node.graph and nx.has_path(node.graph, pad, node) for pad in pads):
            return node
    return None


def _drops_a_chunk(node: Node) -> ConversionError:
    return refusal(node, "it drops all steps of a chunk", _FREE_LENGTH)
