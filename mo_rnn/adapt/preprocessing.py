"""Puts the user's preprocessing into the graph: layouts, the order of channels, means and scales."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypeVar

from .. import ops
from ..errors import OptionError
from ..graph.builder import Builder
from ..graph.graph import Graph, Node, Origin, Value
from ..library import layers
from ..options import ChannelValues, Layout, Options

Item = TypeVar("Item", ChannelValues, Layout)


def preprocess(graph: Graph, options: Options, states: Collection[Node] = ()) -> None:
    """Adds the preprocessing to the graph. The inputs in `states` are not data, and get only what names them."""
    layouts = by_port(graph, options.layout, "--layout", outputs_too=True)
    means = _for_data(graph, options.mean_values, "--mean_values", states, neutral=0)
    scales = _for_data(graph, options.scale_values, "--scale_values", states, neutral=1)
    data = [node for node in graph.parameters if node not in states]
    images = [x for x in data if options.reverse_input_channels and _channel_axes(x.output, layouts.get(x))]
    if options.reverse_input_channels and not images:
        raise OptionError("--reverse_input_channels needs an input with 3 channels", hint="--layout names the axis, c.")
    for node in list(graph.parameters):
        with Builder(graph, Origin(node.op.name, "preprocessing")) as b:
            source, layout = _as_float(node.output), layouts.get(node)
            x = b.reverse(source, _channel_axis(node, layout, 3)) if node in images else source
            if node in means:
                x = x - _per_channel(b, x, node, layout, means[node].values)
            if node in scales:
                x = x / _per_channel(b, x, node, layout, scales[node].values)
            if options.scale and x.dtype.kind == "f" and node not in states:
                x = x / options.scale
            if x is not source:
                graph.rewire({source: x}, spare=b.created)
    for node, layout in layouts.items():
        if layout.target:
            _transpose_port(graph, node, layout)
    graph.prune()


def _for_data(
    graph: Graph, items: Sequence[ChannelValues], flag: str, states: Collection[Node], neutral: float
) -> dict[Node, ChannelValues]:
    """As `by_port`, but refuses an unnamed item that would change a state. The value `neutral` changes nothing."""
    found = by_port(graph, items, flag)
    for node, item in found.items():
        if node in states and not item.name and any(value != neutral for value in item.values):
            raise OptionError(
                f"{flag}: an item with no name would go to {node.op.name!r}, which is a state",
                hint=f'Name its input, as in {flag} "x[1,2,3]".',
            )
    return found


def find_port(ports: Sequence[Node], name: str) -> Node | None:
    """The input or output that a user means by `name`."""
    return next((node for node in ports if name in (node.op.name, *node.op.aliases)), None)


def by_port(graph: Graph, items: Sequence[Item], flag: str, outputs_too: bool = False) -> dict[Node, Item]:
    """Matches each item to the input or output that it names. Unnamed items go to the inputs in order."""
    ports = graph.parameters + (graph.results if outputs_too else [])
    found: dict[Node, Item] = {}
    for index, item in enumerate(items):
        node = find_port(ports, item.name) if item.name else next(iter(graph.parameters[index:]), None)
        if node is None or node in found:
            problem = "comes more than once" if node else "is not among " + ", ".join(repr(x.op.name) for x in ports)
            raise OptionError(f"{flag}: {repr(item.name) if item.name else f'input {index + 1}'} {problem}")
        found[node] = item
    return found


def layout_letters(graph: Graph, options: Options) -> dict[str, list[str]]:
    """The names that the layouts give to the axes of inputs and outputs, in the model's own order."""
    layouts = by_port(graph, options.layout, "--layout", outputs_too=True)
    ranks = {node: (node.outputs or node.inputs)[0].rank for node in layouts}
    return {node.op.name: axis_names(layout.source, ranks[node]) for node, layout in layouts.items()}


def axis_names(layout: Sequence[str], rank: int) -> list[str]:
    """Expands a layout to one name an axis. Unnamed axes become "?0", "?1" and so on, to keep their order."""
    names = list(layout)
    if "..." in names:
        at = names.index("...")
        names[at : at + 1] = "?" * (rank - len(names) + 1)
    if len(names) != rank:
        raise OptionError(f"the layout [{','.join(layout)}] does not fit a tensor of {rank} dimensions")
    return [f"?{names[:axis].count('?')}" if name == "?" else name for axis, name in enumerate(names)]


def _as_float(x: Value) -> Value:
    """The tensor to preprocess. For an integer input that is cast at once, such as a uint8 image, it is the cast."""
    users = x.users
    return users[0].output if len(users) == 1 and isinstance(users[0].op, ops.Convert) and x.dtype.kind != "f" else x


def _channel_axes(x: Value, layout: Layout | None, channels: int = 3) -> list[int]:
    """The axes of size `channels` that may be the channels: the layout's c or, with no layout, axis 1 or the last."""
    if layout:
        names = axis_names(layout.source, x.rank)
        return [axis for axis, name in enumerate(names) if name == "c" and x.shape[axis] == channels]
    return [axis for axis, size in enumerate(x.shape) if axis in (1, x.rank - 1) and size == channels]


def _channel_axis(node: Node, layout: Layout | None, channels: int) -> int:
    axes = _channel_axes(node.output, layout, channels)
    if len(axes) != 1:
        raise OptionError(
            f"{'two axes' if axes else 'no axis'} of the input {node.op.name!r}, {node.output.type}, "
            f"could be its {channels} channels",
            hint="Give a value for each channel, and name their axis c in --layout.",
        )
    return axes[0]


def _per_channel(b: Builder, x: Value, node: Node, layout: Layout | None, values: Sequence[float]) -> Value:
    if x.dtype.kind != "f":
        raise OptionError(f"the input {node.op.name!r} is {x.dtype}, but means and scales need floats")
    if len(values) == 1:
        return b.const(values[0], x.dtype)
    return layers.along_axis(b, b.const(values, x.dtype), _channel_axis(node, layout, len(values)), x.rank)


def _transpose_port(graph: Graph, node: Node, layout: Layout) -> None:
    is_input = node in graph.parameters
    x = node.output if is_input else node.inputs[0]
    source, target = axis_names(layout.source, x.rank), axis_names(layout.target, x.rank)
    if sorted(source) != sorted(target):
        raise OptionError(f"the two layouts of {node.op.name!r} do not name the same axes")
    b = Builder(graph, Origin(node.op.name, "layout"))
    if is_input:
        given = graph.add_input(
            x.type.with_shape(x.shape[source.index(name)] for name in target), node.op.name, node.op.aliases
        )
        graph.rewire({x: b.transpose(given, map(target.index, source))})
        graph.parameters.insert(graph.parameters.index(node), graph.parameters.pop())
        graph.discard(node)
    else:
        x.names = [name for name in x.names if name != node.op.name]
        graph.set_inputs(node, (b.transpose(x, map(source.index, target)),))
