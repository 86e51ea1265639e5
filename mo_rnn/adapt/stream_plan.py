"""Plans a stream on a surveyed model: which inputs are its states, and which axes are its time."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..analysis.length_reads import check_length_unread
from ..analysis.roles import InputAxis, Roles
from ..analysis.state_pairs import Pairing, Pairs, find_pairs, fits
from ..analysis.stream_refusals import make_stateful_flag
from ..analysis.time_axes import OwnState, find_time_axes, lengths_that_reshapes_equate
from ..errors import ConversionError, OptionError
from ..graph.graph import Graph, Node
from ..graph.substitution import substituted
from ..options import Between, Dimension, Options, Stream
from ..types.dims import Dim
from .input_sizes import InputSizes
from .preprocessing import find_port, layout_letters
from .stream_checks import check_one_step_alone
from .survey import Overrides, Survey, Surveyor


class StreamPlan(NamedTuple):
    pairs: tuple[tuple[str, str], ...]  # an input that is a state, and the output that is its next value
    time_axes: list[InputAxis]
    stepped: list[InputAxis]  # the time axes that a layer steps along
    equal_sizes: list[list[InputAxis]]  # groups of axes of one size; every time axis is in a group

    def stream(self, sizes: InputSizes) -> Stream:
        axes = tuple(self.time_axes)
        return Stream(axes, tuple(map(sizes.wanted, axes)), tuple(map(sizes.in_file, axes)))


def plan_stream(graph: Graph, options: Options, free: Collection[InputAxis]) -> StreamPlan:
    while equated := lengths_that_reshapes_equate(graph):
        graph = substituted(graph, equated)
    pairs, unproved = all_pairs(graph, options)
    roles = Roles(graph, layout_letters(graph, options))
    groups = find_time_axes(roles, OwnState(graph, pairs), free)
    time = [axis for group in groups for axis in group]
    # With a time axis, an unproved state just stays an input: the proof of causality accepts or refuses its readers.
    if unproved and not time and not options.state_pairs:
        state, result = (node.op.name for node in next(iter(unproved.items())))
        raise OptionError(
            f"the input {state!r} may be data, or a state whose next value is the output {result!r}",
            hint=f"If it is a state, add {make_stateful_flag([(state, result)])}. If not, add --data_inputs {state}.",
        )
    same: dict[Dim, list[InputAxis]] = {}
    for axis in roles.axes():
        if axis not in time and not isinstance(roles.size(axis), int):
            same.setdefault(roles.size(axis), []).append(axis)
    names = tuple((state.op.name, result.op.name) for state, result in pairs.items())
    return StreamPlan(
        names, time, list(filter(roles.is_stepped, time)), groups + [group for group in same.values() if len(group) > 1]
    )


def survey_with_free_time(surveyor: Surveyor, overrides: Overrides, plan: StreamPlan) -> Survey | None:
    """Surveys the model with a symbol for its length, so that every op that reads the length shows.

    Returns None if the model has no length, or has a fixed one that cannot be freed.
    """
    sizes = surveyor.sizes
    symbols: dict[InputAxis, Dimension] = {}
    for number, group in enumerate(plan.equal_sizes):
        if group[0] in plan.time_axes or not any(isinstance(sizes.wanted(axis), int) for axis in group):
            symbols |= dict.fromkeys(group, Between(name=f"#{number}"))
    if not symbols:
        return None
    overrides = {**overrides, **symbols}
    if any(axis in sizes.changed or not isinstance(sizes.wanted(axis), int) for axis in plan.time_axes):
        return surveyor.survey(overrides)
    single = [axis for axis in plan.time_axes if sizes.in_file(axis) == 1]
    with contextlib.suppress(ConversionError):
        freed = surveyor.survey(overrides)
        # Freeing can lose the time axis: an unrolled chain keeps its own length, and a reshape may make a step a row.
        is_lost = any(map(freed.roles.is_rows_of_one_step, single))
        if all(map(freed.roles.is_stepped_to_any_length, plan.stepped)) and not is_lost:
            return freed
    _check_fixed_length(surveyor, overrides, plan, single)
    return None


def _check_fixed_length(surveyor: Surveyor, freed: Overrides, plan: StreamPlan, single: list[InputAxis]) -> None:
    """Refuses a model of fixed length that reads that length, or that relates the steps along a `single` axis."""
    # The checked survey is tried first, as it knows the length of a while loop's stack. It fails at a pinned length.
    for is_checked in (True, False):
        try:
            kept = surveyor.survey(freed, is_checked, keep=("*",))
        except ConversionError:
            continue
        check_length_unread(kept.graph, plan.time_axes)
        if not plan.pairs:
            check_one_step_alone(kept.roles, single, is_exact=is_checked)
        return


def all_pairs(graph: Graph, options: Options) -> Pairing:
    """The pairs that the user names, and those that can be proved."""
    data = [_port(graph.parameters, name, "input") for name in options.data_inputs]
    letters = layout_letters(graph, options)
    data += [node for node in graph.parameters if "t" in letters.get(node.op.name, ())]
    return find_pairs(graph, named_pairs(graph, options.state_pairs), data)


def named_pairs(graph: Graph, names: Iterable[tuple[str, str]]) -> Pairs:
    pairs: Pairs = {}
    for input_name, output_name in names:
        state, result = _port(graph.parameters, input_name, "input"), _port(graph.results, output_name, "output")
        if state in pairs or result in pairs.values():
            raise OptionError(f"{input_name!r} or {output_name!r} is in more than one pair")
        if not fits(state, result):
            raise OptionError(
                f"the output {output_name!r}, {result.inputs[0].type}, "
                f"cannot be fed back into {input_name!r}, {state.output.type}"
            )
        pairs[state] = result
    return pairs


def _port(ports: list[Node], name: str, kind: str) -> Node:
    if node := find_port(ports, name):
        return node
    raise OptionError(f"there is no {kind} {name!r}", hint=f"They are {', '.join(repr(x.op.name) for x in ports)}.")
