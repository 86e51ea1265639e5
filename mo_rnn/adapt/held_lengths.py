"""Finds the length that a traced file holds, although it calls that length free.

Tracing unrolls a Python loop at the example's length. Once the steps are rolled up, a Slice cuts just so many steps
out of the free axis, and any other length would silently lose steps or lack them. The lengths at which that Slice
drops nothing are the ones that the file may have been traced at. Steps that each have a Slice of their own do not roll
up at a free length, since any of them might be empty. Those Slices tell the lengths in the same way. So does a Reshape
whose target spells the length.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..analysis.axes import Flow
from ..analysis.layers import sequence_axes, steps_along
from ..analysis.pinned_sizes import LONGEST, first_reaching, pinned_sizes
from ..analysis.roles import InputAxis, Roles
from ..analysis.step_picks import FEWEST_STEPS, step_picks, takes_one_step
from ..errors import OptionError
from ..graph.graph import Graph, Node, ancestors
from ..source.extraction import Extraction
from ..types import dims
from ..types.dims import Dim
from .input_sizes import InputSizes
from .rolled import fixed_cuts, is_kept, rolled_layers
from .survey import Overrides, Surveyor


def may_hold_length(graph: Graph, sizes: InputSizes) -> bool:
    """Whether a chain or a Reshape may take only a fixed number of steps of an axis that the file calls free."""
    roles = Roles(graph, {})
    return bool(_pinned_axes(roles, sizes) or _cuts_for_chains(roles, sizes))


def held_lengths(surveyor: Surveyor) -> dict[InputAxis, range]:
    """For each such axis, the lengths that the file may have been traced at. A strided window allows several."""
    sizes = surveyor.sizes
    as_in_file = sizes.as_in_file([*sizes.changed, *sizes.narrowed()])
    if not (graph := surveyor.literal(as_in_file, "front", "middle")):
        return {}
    roles, kept = Roles(graph, {}), surveyor.options.resize_keep
    cuts = _cuts_for_chains(roles, sizes)
    uncut = {axis: own for axis in cuts if (own := _lengths(roles.size(axis), cuts[axis], kept))}
    held = _proved(surveyor, as_in_file, uncut)
    # A cut that trims a padded convolution does drop steps. It tells the length if the file takes no greater one.
    counts = {axis: max(map(len, cuts[axis].values())) for axis in uncut}
    if counts and not held and not surveyor.literal(as_in_file | {axis: n + 1 for axis, n in counts.items()}):
        held = _proved(surveyor, as_in_file, {axis: range(n, n + 1) for axis, n in counts.items()})
    return held | _pinned_axes(roles, sizes)


def _proved(surveyor: Surveyor, others: Overrides, lengths: Mapping[InputAxis, range]) -> dict[InputAxis, range]:
    """Those of the `lengths` at which the file can be read, and along whose axis a chain then steps."""
    longest = {axis: own[-1] for axis, own in lengths.items()}
    if not (longest and (trial := surveyor.literal({**others, **longest}, "front", "middle"))):
        return {}
    roles = Roles(trial, {})
    return {axis: own for axis, own in lengths.items() if roles.is_stepped(axis, rolled_layers(trial))}


def as_if_declared(extraction: Extraction, sizes: InputSizes) -> Extraction:
    """The same model, with the lengths that it holds in its inputs' declarations. They can then be changed."""
    inputs = [
        x._replace(shape=[sizes.in_file(InputAxis(x.name, axis)) for axis in range(len(x.shape))]) if x.shape else x
        for x in extraction.model.graph.inputs
    ]
    return extraction.with_inputs(inputs)


def _pinned_axes(roles: Roles, sizes: InputSizes) -> dict[InputAxis, range]:
    pinned = pinned_sizes(roles.graph)
    return {x: pinned[roles.size(x)] for x in roles.axes() if roles.size(x) in pinned and sizes.is_free_in_file(x)}


def picked_steps_remarks(graph: Graph, sizes: InputSizes) -> Iterator[str]:
    """Warns of each free axis that reaches the outputs only through a fixed number of steps, read one by one.

    A trace does that, but so does an author who reads the last few steps. So the length stays as the file has it.
    """
    picks, chains = [*step_picks(graph), *step_picks(graph, from_end=True)], rolled_layers(graph)
    roles = Roles(graph, {})
    for axis in filter(sizes.is_free_in_file, roles.axes() if picks or chains else ()):
        places = roles.flow(axis).places
        readers: dict[Node, int] = {}
        for x, number, nodes in picks:
            if x in places and places[x].axis == number and x.shape[number] != len(nodes):
                readers |= dict.fromkeys(nodes, len(nodes))
        for chain in chains:
            count = chain.origin.unrolled_steps
            is_capped = all(dims.at_most(x.shape[number], count) for x, number in sequence_axes(chain))
            if steps_along(chain, places) and is_capped and (sizes.wanted(axis) is None or roles.size(axis) != count):
                readers[chain] = count
        unpicked = ancestors(graph.results, stop={x for node in readers for x in node.outputs})
        if readers and roles.inputs[axis.input].node not in unpicked:
            yield (
                f"The file calls {axis} free, but reads just {max(readers.values())} steps along it, one by one. "
                "If it was traced, it is right only at the length of that trace."
            )


def _cuts_for_chains(roles: Roles, sizes: InputSizes) -> dict[InputAxis, dict[Node, range]]:
    """For each free axis, the Slices that cut a chain's steps out of it, with the steps that each takes."""
    chains, singles, found = rolled_layers(roles.graph), _single_step_slices(roles.graph), {}
    others = [layer for layer in roles.layers if layer not in chains]
    for axis in filter(sizes.is_free_in_file, roles.axes() if chains or singles else ()):
        flow = roles.flow(axis)
        counts = {chain.origin.unrolled_steps for chain in chains if steps_along(chain, flow.places)}
        cuts = {cut: steps for cut, steps in fixed_cuts(flow).items() if len(steps) in counts or cut in singles}
        if cuts and not _is_really_free(roles.graph, flow, others, cuts):
            found[axis] = cuts
    return found


def _single_step_slices(graph: Graph) -> set[Node]:
    """The Slices such as `x[t : t + 1]` along free axes, if there are enough of them for a chain."""
    found = {node for node in graph if takes_one_step(node) and not isinstance(node.output.shape[node.op.axis], int)}
    return found if len(found) >= FEWEST_STEPS else set()


def _is_really_free(graph: Graph, flow: Flow, layers: Sequence[Node], cuts: Mapping[Node, range]) -> bool:
    """Whether one of the `layers` runs over the whole axis, and gives the outputs more than what the `cuts` take."""
    only_cut = set(graph) - set(ancestors(graph.results, stop={cut.output for cut in cuts}))
    return any(
        steps_along(layer, flow.places) and any(x.shape[axis] == flow.size for x, axis in sequence_axes(layer))
        for layer in layers
        if layer not in only_cut
    )


def _lengths(length: Dim, cuts: Mapping[Node, range], kept: Sequence[str]) -> range:
    """The values of the free `length` at which the cut that reaches furthest drops nothing.

    There are none if the cut always drops steps, or if data decides its input's size. Such a cut is the author's.
    """
    symbol, first, end = dims.as_atom(length), 0, 0
    for cut, steps in cuts.items():
        size = cut.inputs[0].shape[cut.op.axis]
        if not (isinstance(symbol, dims.Symbol) and dims.follows_from_inputs(size)):
            return range(0)
        # Other inputs' lengths may take part, if they only broadcast against this one.
        others = set(dims.symbols(size)) - {symbol}
        alone = dims.substitute(size, dict.fromkeys(others, 1))
        if alone != dims.substitute(size, dict.fromkeys(others, length)):
            if len(steps) == 1 or is_kept(cut, kept):
                return range(0)
            raise OptionError(
                f"the file holds {len(steps)} unrolled steps here, and the lengths of several inputs make them up",
                node=cut.origin.label,
                hint='Give the sizes that it was exported at with --input, or keep these steps with --resize_keep "*".',
            )
        first = max(first, first_reaching(alone, symbol, steps[-1] + 1))
        end = max(end, first_reaching(alone, symbol, steps[-1] + steps.step + 1))
    return range(first, end if end < LONGEST else first)
