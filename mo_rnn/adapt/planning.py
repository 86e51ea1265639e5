"""Takes a model from its file to the end of the middle phase, at the sizes that the user asks for.

What a changed size means depends on whether its axis is the batch or time, and that shows only once the layers are
recognised. So a model that is resized or streamed is first surveyed at the sizes of its file.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.roles import InputAxis
from ..errors import ConversionError, OptionError
from ..graph.graph import Graph
from ..options import Options
from ..source.extraction import Extraction
from ..types.dims import Dim
from .batch import with_new_batch
from .held_lengths import as_if_declared, held_lengths, may_hold_length, picked_steps_remarks
from .input_sizes import InputSizes
from .interface import declared_inputs, extract_model, input_specs
from .resizing.sizes import input_dim
from .rolled import rolled_layers
from .stream_plan import plan_stream, survey_with_free_time
from .survey import Phases, Survey, Surveyor

_ONE_STEP = (
    "The file holds a single step. What its exporter folded away at that length, such as positions or a loop over "
    "time, is missing from the IR. An export with a free length shows those."
)


def recognised(extraction: Extraction, options: Options, phases: Phases) -> tuple[Graph, Options]:
    """Returns the graph after the middle phase, and the options with the plan of the stream filled in.

    If the file turns out to hold a length that it calls free, the work is redone with that length.
    """
    specs = input_specs(extraction.model, options)
    sizes = InputSizes(specs, declared_inputs(extraction, specs))
    surveyor = Surveyor(extraction, options, phases, sizes)
    try:
        graph, planned = _at_wanted_sizes(surveyor)
    except ConversionError:
        if not ((options.input or _streams(options)) and (held := held_lengths(surveyor))):
            raise
    else:
        if not (may_hold_length(graph, sizes) and (held := held_lengths(surveyor))):
            graph.remarks += picked_steps_remarks(graph, sizes)
            return graph, planned
    sizes.hold(held)
    options = options.replace(input=sizes.specs_with({}))
    return _at_wanted_sizes(surveyor._replace(extraction=as_if_declared(extraction, sizes), options=options))


def _streams(options: Options) -> bool:
    return options.stateful or options.expose_states


def _at_wanted_sizes(surveyor: Surveyor) -> tuple[Graph, Options]:
    """A new length is set during extraction. A new batch comes last, as a copy of the recognised graph."""
    options, phases, sizes = surveyor.options, surveyor.phases, surveyor.sizes
    streams = _streams(options)
    if not (sizes.changed or options.batch or streams):
        return phases.run(phases.run(extract_model(surveyor.extraction, options), "front"), "middle"), options

    found = _first_survey(surveyor)
    chains = rolled_layers(found.graph)
    changing = [axis for axis in found.roles.axes() if streams or axis in sizes.changed]
    surveyor = surveyor._replace(is_unrolled=any(found.roles.is_stepped(axis, chains) for axis in changing))
    if options.batch:
        sizes.set_batch(found.batch_axes, options.batch)
    batch_axes = found.changed_batch(sizes)
    old_batch = sizes.as_in_file(batch_axes)

    if streams:
        plan = plan_stream(found.graph, options, sizes.free_axes(found.roles))
        surveyor = surveyor._replace(options=options.replace(state_pairs=plan.pairs, stream=plan.stream(sizes)))
        found = survey_with_free_time(surveyor, old_batch, plan) or surveyor.survey(old_batch)
    elif not batch_axes or found.inputs != sizes.specs_with(old_batch):
        found = surveyor.survey(old_batch, is_final=not batch_axes)
    graph = _at_new_batch(surveyor, found, batch_axes) if batch_axes else found.graph
    graph.remarks += [_ONE_STEP] if _extends_one_step(surveyor, graph, batch_axes) else []
    return graph, surveyor.options


def _extends_one_step(surveyor: Surveyor, graph: Graph, batch_axes: Sequence[InputAxis]) -> bool:
    """Whether the IR stands for a sequence of several steps, of which the file shows one and no state."""
    sizes, stream = surveyor.sizes, surveyor.options.stream
    is_streamed = stream and set(stream.file_lengths) <= {1} and not (surveyor.options.state_pairs or graph.reads)
    return bool(is_streamed) or any(sizes.in_file(axis) == 1 for axis in sizes.changed if axis not in batch_axes)


def _first_survey(surveyor: Surveyor) -> Survey:
    """Surveys the model at the sizes of its file."""
    sizes = surveyor.sizes
    as_in_file = sizes.as_in_file(sizes.changed)
    # A stream's chunk size is left out at first: at a small one, the ops that show which axis is time may fold away.
    chunks_freed = sizes.as_in_file(sizes.narrowed() if _streams(surveyor.options) else ())
    try:
        found = surveyor.survey(as_in_file | chunks_freed)
    except ConversionError:
        if not chunks_freed:
            raise
        found = surveyor.survey(as_in_file)
    for rivals in filter(None, map(found.rivals_for_time, sizes.changed)):
        found.settle_time(rivals, list(filter(surveyor.is_time_when_freed, rivals)))
    return found


def _at_new_batch(surveyor: Surveyor, found: Survey, batch_axes: Sequence[InputAxis]) -> Graph:
    axes = dict(batch_axes)
    try:
        graph = with_new_batch(found.graph, axes, _batch_size(batch_axes, surveyor.sizes), found.output_places(axes))
    except ConversionError:
        if _streams(surveyor.options) or not surveyor.extraction.model.takes_any_size:
            raise
        # The rows depend on each other, as in padding to the longest. This source takes any size, so extract it anew.
        return surveyor.survey({}).graph
    for phase in ("front", "middle"):
        surveyor.phases.settle(graph, phase)
    return graph


def _batch_size(axes: Sequence[InputAxis], sizes: InputSizes) -> Dim:
    """The new size of the batch, on which all its axes must agree."""
    wanted = [sizes.wanted(axis) for axis in axes]
    numbers = {size for size in wanted if isinstance(size, int)}
    if len(numbers) > 1 or len({sizes.in_file(axis) for axis in axes}) > 1:
        raise OptionError(f"{' and '.join(map(str, axes))} are one batch, so they need one size")
    return numbers.pop() if numbers else input_dim(f"{axes[0].input}.{axes[0].axis}", wanted[0])
