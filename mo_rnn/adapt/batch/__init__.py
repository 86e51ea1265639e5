"""Changes a batch size that the file fixes. The result is the model applied to each row of the new batch.

Each tensor gets the new rows on the axis that held the old ones, wherever the axis maps keep that axis. If the file has
several rows, every op must keep the axis, since it might otherwise mix rows. If the file has one row, there is nothing
to mix: an op that does not keep the axis is lifted by its batching rule, or else runs in a loop over the rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ... import ops
from ...analysis.axes import Flow, is_whole, whole_axis
from ...graph import control
from ...graph.builder import Builder
from ...graph.graph import Graph, Node, Value
from ...types.dims import Dim
from ...types.regrouping import Place
from .copying import RaggedRows, RowCopier
from .placement import STACKED, Batched, Placer

_MOST_LAYERS = 16  # followed to the outputs; an unrolled chain has a layer for each step


def with_new_batch(graph: Graph, axes: Mapping[str, int], rows: Dim, outputs: Mapping[str, Place]) -> Graph:
    """Copies the graph for a batch of `rows`.

    `axes` gives the batch axis of each input that has one. For a file of one row, `outputs` gives that of each output.
    """
    try:
        return _copied(graph, axes, rows, outputs, RowCopier.inline)
    except RaggedRows as ragged:
        if graph.reads:
            raise ragged.refusal() from None
    try:
        return _copied(graph, axes, rows, outputs, _row_by_row)
    except RaggedRows as ragged:
        raise ragged.refusal() from None


def _row_by_row(copier: RowCopier, graph: Graph, inputs: Sequence[Batched]) -> list[Batched]:
    """Puts the whole model into a loop over the rows. This serves where inner tensors differ in size by row."""
    return copier.in_a_loop(inputs, graph.outputs, lambda b, row: control.inline(b, graph, row), shared=[])


def _copied(
    graph: Graph,
    axes: Mapping[str, int],
    rows: Dim,
    outputs: Mapping[str, Place],
    copy: Callable[[RowCopier, Graph, Sequence[Batched]], list[Batched]],
) -> Graph:
    """Copies the graph with `copy`, and again for as long as that finds further states that hold rows."""
    state_places = _state_places(graph, axes)
    while True:
        new, known = Graph(), dict(state_places)
        inputs = [_input(new, node, axes.get(node.op.name), rows) for node in graph.parameters]
        old_rows = next(x.place.size for x in inputs if x.place)
        with Builder(new) as b:
            placer = Placer(b, old_rows, rows)
            results = copy(RowCopier(placer, state_places), graph, inputs)
            for node, result in zip(graph.results, results):
                b.origin = node.origin
                place = outputs[node.op.name] if old_rows == 1 else result.place
                if place == STACKED and result.place is None and result.value.dtype.kind != "f":
                    place = None  # a size or a setting, which has no rows
                output = placer.placed(result, place)
                new.add_output(output, node.op.name, node.op.aliases)
        if state_places == known:
            new.prune()
            return new


def _state_places(graph: Graph, axes: Mapping[str, int]) -> dict[Value, Place]:
    """Finds where the rows lie in each tensor, for a file of several rows.

    Such a file's states need their place before they are first read. A single row can be moved to any place later.
    """
    places: dict[Value, Place] = {}
    for node in graph.parameters:
        if node.op.name in axes and node.output.shape[axes[node.op.name]] != 1:
            places |= Flow(node.output, axes[node.op.name], only_kept=True, through_variables=True).places
    return places


def _input(graph: Graph, old: Node, axis: int | None, rows: Dim) -> Batched:
    x = old.output
    if axis is None:
        return Batched(graph.add_input(x.type, old.op.name, old.op.aliases))
    given = graph.add_input(x.type.with_dim(axis, rows).with_unknown_content(), old.op.name, old.op.aliases)
    return Batched(given, whole_axis(x, axis))


def output_places(graph: Graph, axes: Mapping[str, int], letters: Mapping[str, Sequence[str]]) -> dict[str, Place]:
    """Chooses the batch axis of each output, for a file of one row.

    In order of preference it is: the layout's n; the axis that the rows of the last layers or of the inputs lead to; an
    axis of size 1; the axis that the row is merged into; a new first axis. The graph must be one from before the middle
    phase, whose rewrites lose track of axes of size 1.
    """
    inputs = {node.output: axes[node.op.name] for node in graph.parameters if node.op.name in axes}
    layers = [node for node in reversed(graph.ordered()) if isinstance(node.op, ops.RNNSequence)][:_MOST_LAYERS]
    starts = [(y, layer.op.batch_dim if y.rank == 3 else 0) for layer in layers for y in layer.outputs]
    flows = [Flow(x, axis) for x, axis in (*starts, *inputs.items()) if x.shape[axis] == 1]
    places = {}
    for node in graph.results:
        y, names = node.inputs[0], letters.get(node.op.name, ())
        options = [Place(names.index("n"), 1)] if "n" in names else []
        sure = [flow.sure_places[y] for flow in flows if y in flow.sure_places]
        options += [place for place in sure if place.size == 1 and is_whole(y, place)]
        options += [Place(axis, 1) for x, axis in inputs.items() if x.shape == y.shape and x.shape.count(1) > 1]
        reached = [flow.places[y] for flow in flows if y in flow.places and flow.places[y].size == 1]
        options += [place for place in reached if is_whole(y, place)]
        options += [Place(axis, 1) for axis, size in enumerate(y.shape[: max(y.rank - 1, 1)]) if size == 1]
        options += [place for place in reached if place.axis < y.rank - 1]
        places[node.op.name] = options[0] if options else STACKED
    return places
