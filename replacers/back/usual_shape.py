"""A streaming model gets a second body, with fixed shapes, for the shape that it is usually called with.

That is one row and one frame. The shape is a guess, but only the speed rests on it: an If tests it on every call.
"""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator, Sequence

from mo_rnn.plugin import (
    Builder,
    ConversionError,
    Dim,
    Graph,
    Node,
    Options,
    Substituting,
    TensorType,
    UsualShape,
    Value,
    ancestors,
    control,
    dims,
    is_one_step,
    ops,
    recurrences,
    replacer,
    sequence_axes,
    states_of,
)

from . import costs

Sizes = dict[dims.Symbol, Dim]

_LONGEST_FRAME = 1 << 16
_LEAST_SAMPLES = 64  # of a step; fewer are frames that a model subsamples, and it gets many of those at once
_MOST_NODES = 3000  # the runtime loads both bodies
_MOST_WEIGHTS = 1 << 23  # and it keeps a copy of the weights for each
_LEAST_SHARE = 0.1  # of a call's time that fixed shapes must save, and the most that the test may add to other calls


@replacer(Graph, phase="back", target="cpu")
def add_body_for_usual_shape(graph: Graph, options: Options) -> Graph | None:
    if not _is_streaming(graph) or not _pays(graph):
        return None
    switches = _switches(graph)
    for settings in [{}, *(dict.fromkeys(switches, setting) for setting in (True, False) if switches)]:
        if sizes := _usual_sizes(graph, settings):
            with contextlib.suppress(ConversionError):  # the model, or one of its branches, does not take that shape
                return _with_two_bodies(graph, sizes, settings)
    return None


def _switches(graph: Graph) -> list[Value]:
    """The conditions of the branches that scalar inputs choose, such as a sampling rate."""
    conditions = [node.inputs[0] for node in graph.ordered() if isinstance(node.op, ops.If)]
    return [x for x in conditions if all(y.type.size == 1 for node in ancestors([x.node]) for y in node.outputs)]


def _is_streaming(graph: Graph) -> bool:
    """Whether it keeps its state in variables, or takes one step or one frame from a state that it is given."""
    layers = recurrences(graph)
    takes_frame = all((is_one_step(node) or _steps_by_windows(node)) and _is_given_state(node) for node in layers)
    return bool(graph.assigns or (layers and takes_frame))


def _steps_by_windows(layer: Node) -> bool:
    """Whether a step stands for many samples, as in a voice detector that is fed raw audio."""
    lengths = [x.shape[axis] for x, axis in sequence_axes(layer)]
    return any(
        not isinstance(steps, int) and 0 < costs.typical(steps, _LONGEST_FRAME) <= _LONGEST_FRAME // _LEAST_SAMPLES
        for steps in lengths
    )


def _is_given_state(layer: Node) -> bool:
    states = [x.node for port, _ in states_of(layer) if (x := layer.inputs[port])]
    return any(isinstance(node.op, ops.Parameter) for node in ancestors(states))


def _pays(graph: Graph) -> bool:
    nodes = graph.all_nodes()
    if len(nodes) > _MOST_NODES or any(isinstance(node.op, ops.RandomUniform) for node in nodes):
        return False
    weights = sum(node.op.tensor.size for node in nodes if isinstance(node.op, ops.Const))
    free = [node for node in nodes if node.inputs and node.outputs and not node.output.type.is_static]
    overhead = sum(2 * costs.KERNEL if states_of(node) else costs.FREE_OP for node in free)
    call = costs.CALL + overhead + costs.product(1, weights)
    is_harmless = bool(graph.assigns) or _LEAST_SHARE * call > costs.BRANCH  # a model with variables only streams
    return weights <= _MOST_WEIGHTS and is_harmless and overhead - costs.BRANCH > _LEAST_SHARE * call


def _nodes_taken(graph: Graph, settings: dict[Value, bool]) -> Iterator[Node]:
    for node in graph.ordered():
        yield node
        is_set = isinstance(node.op, ops.If) and node.inputs[0] in settings
        for body in [node.op.bodies[not settings[node.inputs[0]]]] if is_set else node.op.bodies:
            yield from body.all_nodes()


def _usual_sizes(graph: Graph, settings: dict[Value, bool]) -> Sizes:
    """A size for each free dimension of the inputs; none if one of them has no usual size."""
    nodes = list(_nodes_taken(graph, settings))
    shapes = {dim for node in nodes for x in node.outputs for dim in x.shape if not isinstance(dim, int)}
    steps = [x.shape[axis] for node in nodes for x, axis in sequence_axes(node)]
    steps += [node.inputs[0].shape[axis] for node in nodes if isinstance(node.op, ops.Squeeze) for axis in node.op.axes]
    symbols = dict.fromkeys(symbol for x in graph.inputs for dim in x.shape for symbol in dims.symbols(dim))
    sizes: Sizes = {}
    for symbol in symbols:
        own = [[dim for dim in group if set(dims.symbols(dim)) == {symbol}] for group in (steps, shapes)]
        size = _one_frame(symbol, *own)
        if not symbol.low <= size <= symbol.high:
            return {}
        sizes[symbol] = size
    return sizes


def _one_frame(symbol: dims.Symbol, steps: Sequence[Dim], shapes: Sequence[Dim]) -> int:
    """1, unless strided windows make one step out of many samples: then the fewest samples that fill all of them."""

    def at(size: int, sizes: Sequence[Dim]) -> list[int]:
        return [costs.typical(dims.substitute(dim, {symbol: size})) for dim in sizes]

    if not steps:
        return 1
    candidates = range(1, _LONGEST_FRAME)
    longest = max(1, bisect.bisect_right(candidates, 1, key=lambda size: min(at(size, steps))))
    strided = [dim for dim in shapes if at(longest + _LONGEST_FRAME, [dim])[0] < _LONGEST_FRAME]
    fullest = at(longest, strided)
    return 1 + bisect.bisect_left(candidates, True, hi=longest - 1, key=lambda size: at(size, strided) == fullest)


def _with_two_bodies(graph: Graph, sizes: Sizes, settings: dict[Value, bool]) -> Graph:
    """Variables are read before the branches, and assigned after them."""
    copy = Graph()
    given = copy_inputs(graph, copy)
    shapes = {x.op.name: tuple(dims.substitute(dim, sizes) for dim in x.output.shape) for x in graph.parameters}
    results = [*graph.outputs, *(node.inputs[0] for node in graph.assigns.values())]
    with Builder(copy) as b:
        outside = [*(node.output for node in graph.reads.values()), *_switches(graph)]
        copies = control.copy_nodes(b, ancestors(x.node for x in outside), given)
        given |= {x: copies[x] for x in outside}

        def body(b: Builder, inputs: dict[Value, Value]) -> list[Value]:
            copies = control.copy_nodes(b, ancestors([x.node for x in results if x not in inputs], inputs), inputs)
            return [copies[x] for x in results]

        def usual_body(b: Builder) -> list[Value]:
            with Substituting.like(b, sizes) as fixed:
                inputs = {old: _fixed(fixed, x, sizes) for old, x in given.items()}
                outputs = body(fixed, inputs | {x: fixed.const(setting) for x, setting in settings.items()})
            if not all(x.type.is_static for x in outputs):
                raise ConversionError("the shapes depend on the data")
            return outputs

        condition = _has_sizes(b, list(given.values()), sizes)
        for x, setting in settings.items():
            condition = b.add(ops.LogicalAnd(), condition, copies[x] if setting else b.add(ops.LogicalNot(), copies[x]))
        b.origin = UsualShape(shapes)
        outputs = control.branch(b, condition, usual_body, lambda b: body(b, given))
    copy_results(graph, copy, outputs)
    return copy


def copy_inputs(graph: Graph, copy: Graph) -> dict[Value, Value]:
    return {node.output: copy.add_input(node.output.type, node.op.name, node.op.aliases) for node in graph.parameters}


def copy_results(graph: Graph, copy: Graph, values: Sequence[Value]) -> None:
    """Makes `values` the outputs of `copy`, and then its variables' next values, with what `graph` knew of them."""
    for node, x in zip((*graph.results, *graph.assigns.values()), values, strict=True):
        old = node.inputs[0]
        x.type = x.type.with_shape(map(_better_known, old.shape, x.shape))
        x.names += [name for name in old.names if name not in x.names]
        if isinstance(node.op, ops.Assign):
            Builder(copy, node.origin).assign_state(node.op.variable_id, x)
        else:
            copy.add_output(x, node.op.name, node.op.aliases)
    copy.prune()


def _better_known(old: Dim, new: Dim) -> Dim:
    return old if dims.follows_from_inputs(old) else new


def _free_axes(x: Value) -> list[int]:
    return [axis for axis, dim in enumerate(x.shape) if not isinstance(dim, int)]


def _usual_size(dim: Dim, sizes: Sizes) -> int:
    size = dims.substitute(dim, sizes)
    if not isinstance(size, int) or size < 1:
        raise ConversionError("a variable has no usual shape")
    return size


def _has_sizes(b: Builder, inputs: Sequence[Value], sizes: Sizes) -> Value:
    """Tests the tensors' own shapes, since the rows of a variable may be those of an earlier call."""
    free = [x for x in inputs if _free_axes(x)]
    actual = b.concat([b.add(OwnShape(), x) for x in free], 0)
    usual = [_usual_size(dim, sizes) for x in free for dim in x.shape]
    return b.reduce(ops.ReduceLogicalAnd, b.add(ops.Equal(), actual, usual), 0)


class OwnShape(ops.ShapeOf, ir="opset3", ir_type="ShapeOf"):
    """A tensor's shape as the runtime finds it, whatever is known of it here."""

    def infer(self, data: TensorType) -> TensorType:
        return super().infer(data).with_unknown_content()


def _fixed(b: Builder, x: Value, sizes: Sizes) -> Value:
    """Unlike a Reshape, a Gather stays valid when a user fixes the IR's inputs at another shape."""
    for axis in _free_axes(x):
        x = b.gather(x, list(range(_usual_size(x.shape[axis], sizes))), axis)
    return x
