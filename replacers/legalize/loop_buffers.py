"""Keeps OpenVINO 2024 and 2026 from overwriting a loop body's inputs.

The runtime lets an elementwise op work in place on a view of a body input, and some other ops even on the input itself.
And it copies results to the next iteration's inputs one after another. Either way a buffer may be written before its
last use. Behind a copy, none is shared.
"""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Graph, Node, Options, Value, only_returned, ops, replacer

from ..cleanup.bodies import with_edited_body
from .copies import copy_of

WORK_IN_PLACE = (ops.Softmax, ops.MVN, ops.Scatter)


@replacer(ops.Loop, phase="legalize")
def shield_body_inputs(b: Builder, node: Node) -> Sequence[Value] | None:
    loop: ops.Loop = node.op
    exposed = [value for value in loop.body.inputs if loop.block and _is_exposed(value)]
    if not exposed:
        return None
    return with_edited_body(b, node, lambda b, inputs: inputs | {x: copy_of(b, inputs[x]) for x in exposed})


@replacer(Graph, phase="legalize", at_end=True)
def shield_sizes_in_bodies(graph: Graph, options: Options) -> None:
    """The sizes that a body reads become inputs of it once they are spelled out, after the last phase."""
    for body in [node.op.body for node in graph.all_nodes() if isinstance(node.op, ops.Loop)]:
        for node in [node for node in body if isinstance(node.op, ops.InputDims) and _is_exposed(node.output)]:
            copy = copy_of(Builder(body, node.origin), node.output)
            body.rewire({node.output: copy}, spare=[copy.node])


def _is_exposed(body_input: Value) -> bool:
    """Whether it is returned, or may be overwritten by an op that works in place."""
    views = [body_input]
    for view in views:
        # The runtime works in place on no input itself, and on no part that a split gives.
        is_guarded = view is body_input or view.made_by(ops.Slice)
        for user, port in view.uses:
            may_overwrite = isinstance(user.op, ops.Elementwise) and (not is_guarded or _may_get_views(user))
            if port == 0 and may_be_view(user):
                views.append(user.output)
            elif port == 0 and isinstance(user.op, WORK_IN_PLACE):
                if not _is_own_update(body_input, user.output):
                    return True
            elif may_overwrite or isinstance(user.op, ops.Result):
                return True
    return False


def _may_get_views(node: Node) -> bool:
    """If a scalar that is computed from a gathered one becomes a vector, the runtime reshapes the operands instead."""
    if node.output.rank or len(node.inputs) != 2 or any(x.constant for x in node.inputs):
        return False
    return any(isinstance(user.op, ops.Reshaping) for user in node.output.users)


def _is_own_update(state: Value, result: Value) -> bool:
    return only_returned(result) and (state, result) in state.node.graph.feedback


def may_be_view(node: Node) -> bool:
    """Includes the ops that the runtime drops, or turns into a reshape, for some shapes and types."""
    if isinstance(node.op, ops.Gather | ops.Slice):
        return all(x.constant for x in node.inputs[1:])
    if isinstance(node.op, ops.Reduce):
        return not any(isinstance(size := node.inputs[0].shape[axis], int) and size > 1 for axis in node.op.axes)
    return isinstance(node.op, ops.Reshaping | ops.Transpose | ops.Broadcast | ops.Tile | ops.Pad | ops.Convert)
