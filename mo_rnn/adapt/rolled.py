"""Changes the length of a model whose file spells out every step.

Such a model can be extracted only at the file's own length, and has a length to change only once its steps are rolled
up into a loop. So the recognised graph takes the place of the file, and is resized by the usual rules.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping

from .. import ops
from ..analysis.axes import Flow
from ..analysis.layers import sequence_axes
from ..analysis.roles import InputAxis, Roles
from ..graph import control
from ..graph.graph import Graph, Node
from ..options import Dimension, Options
from ..types import dims
from .resizing.repair import Attempt, Repairing
from .resizing.settling import Reader, at_new_lengths


def rolled_layers(graph: Graph) -> list[Node]:
    """The layers and loops that were rolled up from unrolled steps, and that step through a sequence."""
    return [node for node in graph.all_nodes() if node.origin.unrolled_steps and sequence_axes(node)]


def fixed_cuts(flow: Flow) -> dict[Node, range]:
    """The Slices that take fixed steps of the followed axis and may drop its end, with the steps that each takes."""
    cuts = {}
    for node in flow.effects:
        place = flow.places.get(node.inputs[0])
        if place and isinstance(node.op, ops.Slice) and node.op.axis == place.axis and node.op.step > 0:
            start, stop = (x.scalar for x in node.inputs[1:])
            if isinstance(start, int) and isinstance(stop, int) and 0 <= start < stop < ops.END:
                steps = range(start, stop, node.op.step)
                if not dims.at_most(place.size, steps[-1] + steps.step):
                    cuts[node] = steps
    return cuts


def is_kept(cut: Node, kept: Collection[str]) -> bool:
    """Whether `--resize_keep` says that the cut's numbers are the author's."""
    return "*" in kept or cut.origin.name in kept


def at_other_sizes(
    roles: Roles,
    sizes: Mapping[InputAxis, Dimension],
    options: Options,
    count_loops: Callable[[Graph], object] | None,
) -> Graph:
    """Copies the recognised graph, `roles.graph`, with these `sizes`. For `count_loops`, see `extract_model`."""
    copy = functools.partial(_copied, roles.graph, sizes)
    if count_loops is None:
        return copy(Attempt({}))
    crops = [node.origin.name for node in _crops_for_chains(roles, sizes)]
    follow = [*options.resize_follow, *(name for name in crops if name not in options.resize_keep)]
    return at_new_lengths(Reader(copy, count_loops), follow, options.resize_keep)


def _crops_for_chains(roles: Roles, sizes: Mapping[InputAxis, Dimension]) -> Iterator[Node]:
    """The Slices that cut a causal convolution's result back to the length, ahead of a chain. They must follow it."""
    layers = rolled_layers(roles.graph)
    for axis in sizes:
        for cut, steps in fixed_cuts(roles.flow(axis)).items():
            if (steps.start, steps.stop, steps.step) == (0, roles.size(axis), 1):
                effects = Flow(cut.output, cut.op.axis, only_kept=True).effects
                if any(effects.get(layer) in (ops.Effect.FORWARD, ops.Effect.BACKWARD) for layer in layers):
                    yield cut


def _copied(graph: Graph, sizes: Mapping[InputAxis, Dimension], attempt: Attempt) -> Graph:
    copy = Graph()
    for node in graph.parameters:
        shape = list(node.output.shape)
        for (name, axis), wanted in sizes.items():
            if name == node.op.name and isinstance(old := shape[axis], int):
                shape[axis] = attempt.resized.input_axis(f"{name}.{axis}", old, wanted)
        is_same = tuple(shape) == node.output.shape
        copy.add_input(
            node.output.type if is_same else node.output.type.with_shape(shape), node.op.name, node.op.aliases
        )
    with Repairing(copy) as b:
        b.attempt = attempt
        for result, value in zip(graph.results, control.inline(b, graph, copy.inputs)):
            copy.add_output(value, result.op.name, result.op.aliases)
    copy.prune()
    return copy
