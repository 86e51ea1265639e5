"""`--target static`: fixed shapes throughout, and no Loop or If."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Graph, Node, OptionError, Options, UnsupportedError, Value, control, ops, replacer

_TAKE_SIZES = (ops.Reshape, ops.Slice, ops.Broadcast, ops.Tile, ops.Pad, ops.TopK, ops.Range)


@replacer(Graph, phase="speed", target="static")
def require_fixed_inputs(graph: Graph, options: Options) -> None:
    free = [f"{node.op.name!r} is {node.output.type}" for node in graph.parameters if not node.output.type.is_static]
    if free:
        raise OptionError(f"--target static needs fixed shapes, but {', '.join(free)}", hint="Fix them with --input.")


@replacer(ops.Loop, phase="speed", target="static")
def skip_loop_of_no_steps(b: Builder, node: Node) -> Sequence[Value] | None:
    count = node.inputs[0] and node.inputs[0].scalar
    stacks = [x.type.with_dim(0, 0) for x in node.outputs[node.op.states :]]
    if not isinstance(count, int) or count > 0 or not all(x.is_static for x in stacks):
        return None
    return [*node.op.group(node.inputs[2:]).states, *(b.full(x.shape, 0, x.dtype) for x in stacks)]


@replacer(ops.If, phase="speed", target="static")
def compute_both_branches(b: Builder, node: Node) -> Sequence[Value] | None:
    if not all(x.type.is_static for x in node.outputs):
        return None
    condition, *arguments = node.inputs
    if any(_needs_its_branch(inner) for body in node.op.bodies for inner in body.all_nodes()):
        return None
    then, otherwise = (control.inline(b, body, arguments) for body in node.op.bodies)
    return [b.where(condition, *pair) for pair in zip(then, otherwise)]


def _needs_its_branch(node: Node) -> bool:
    """Whether it may fail, or spoil the outputs, on the values that the condition keeps from it."""
    if isinstance(node.op, ops.Scatter | ops.GatherElements | ops.GatherND):
        return not node.inputs[1].constant
    return isinstance(node.op, ops.Require)


@replacer(Graph, phase="speed", at_end=True, target="static")
def require_static_graph(graph: Graph, options: Options) -> None:
    for node in graph.ordered():
        if cause := _obstacle(node):
            raise UnsupportedError(
                f"--target static cannot be met: {cause}", node=node.origin.label, hint="--target plain allows that."
            )


def _obstacle(node: Node) -> str:
    if isinstance(node.op, ops.Loop):
        return "the data decide how often this loop runs, or it is too long to unroll"
    if isinstance(node.op, ops.If):
        return "the data choose between branches that differ in shape, or that cannot both be computed"
    takes_sizes = isinstance(node.op, _TAKE_SIZES) and not all(x.constant for x in node.inputs[1:])
    if takes_sizes or not all(x.type.is_static for x in node.outputs):
        return "the shape of its result depends on the data"
    return ""
