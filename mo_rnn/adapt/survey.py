"""A survey takes a model through recognition at chosen sizes, to learn which of its axes are the batch and time."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ..analysis.roles import InputAxis, Roles
from ..errors import ConversionError, OptionError
from ..graph.graph import Graph
from ..graph.substitution import substituted
from ..options import Between, Dimension, Options
from ..source.extraction import Extraction
from ..types.regrouping import Place
from .batch import output_places
from .folded_lengths import FreeLengths, check_length_not_folded
from .input_sizes import InputSizes
from .interface import extract_model
from .preprocessing import layout_letters
from .resizing.repair import Watcher
from .rolled import at_other_sizes

Overrides: TypeAlias = Mapping[InputAxis, Dimension]  # sizes to use in place of the wanted ones


class Phases(Protocol):
    """What the planning needs of the pipeline."""

    def run(self, graph: Graph, phase: str) -> Graph:
        """Runs a whole phase, and returns the graph after it."""

    def following_rows(self) -> Phases:
        """The same phases, without the rewrites after which the batch axis could not be followed."""

    def settle(self, graph: Graph, phase: str) -> None:
        """Runs only the phase's rewrites of single nodes. Unlike a whole phase, these may run more than once."""


class Surveyor(NamedTuple):
    """Extracts one model again and again, at different sizes."""

    extraction: Extraction
    options: Options
    phases: Phases
    sizes: InputSizes
    is_unrolled: bool = False  # the length belongs to an unrolled chain, so it is changed after the chain is rolled up
    cuts_are_checked: bool = False  # no cut folds away only at the file's length

    def survey(
        self, overrides: Overrides, is_checked: bool = True, keep: tuple[str, ...] = (), is_final: bool = False
    ) -> Survey:
        """Surveys the model at the wanted sizes, except for the `overrides`.

        With `is_checked`, a changed length must be proved right. `keep` adds to `--resize_keep`. A survey that
        `is_final` gets no new batch afterwards, so rewrites may hide its batch axis.
        """
        sizes = self.sizes
        options = self.options.replace(input=sizes.specs_with(overrides), resize_keep=self.options.resize_keep + keep)
        count_loops = functools.partial(self.phases.settle, phase="front") if is_checked else None
        if self.is_unrolled and (changes := sizes.changes_with(overrides)):
            old_sizes = sizes.as_in_file(changes)
            freed = dict.fromkeys(changes)
            # What reads a join, or the input itself, may take no free length. Then less of the model is checked.
            watcher = FreeLengths(old_sizes, options.resize_follow)
            if literal := self.literal(freed, watcher=watcher) or self.literal(freed):
                check_length_not_folded(literal, old_sizes, changes, options)
            is_free = all(isinstance(size, Between) and not size.high for size in changes.values())
            rolled = self._replace(cuts_are_checked=is_free and literal is not None).survey(
                {**overrides, **old_sizes}, is_checked
            )
            graph = at_other_sizes(rolled.roles, changes, options, count_loops)
        else:
            graph = extract_model(self.extraction, options, count_loops, cuts_are_checked=self.cuts_are_checked)
        return Survey(graph, options, self.phases if is_final else self.phases.following_rows())

    def literal(self, overrides: Overrides, *phases: str, watcher: Watcher | None = None) -> Graph | None:
        """The model after these `phases`, with no check that it takes the sizes. None if that raises an error."""
        options = self.options.replace(input=self.sizes.specs_with(overrides))
        try:
            graph = extract_model(self.extraction, options, None, watcher)
            return functools.reduce(self.phases.run, phases, graph)
        except ConversionError:
            return None

    def is_time_when_freed(self, axis: InputAxis) -> bool:
        """Whether a layer's number of steps follows `axis`, when that is the only axis to be freed."""
        graph = self.literal({**self.sizes.as_in_file(self.sizes.changed), axis: None}, "front")
        return graph is not None and Roles(graph, {}).is_stepped_to_any_length(axis)


class Survey:
    """The model after recognition, and the roles of its inputs' axes."""

    def __init__(self, graph: Graph, options: Options, phases: Phases) -> None:
        self.inputs = options.input
        self._letters = layout_letters(graph, options)
        graph = phases.run(graph, "front")
        # The middle phase merges reshapes, which loses track of axes of size 1. This copy still shows them.
        self._before_middle = substituted(graph, {}) if any(1 in x.shape for x in graph.inputs) else None
        self.graph = phases.run(graph, "middle")
        self.roles = Roles(self.graph, self._letters)

    @functools.cached_property
    def batch_axes(self) -> list[InputAxis]:
        return self.roles.batch_axes(not_batch=self._single_steps)

    @functools.cached_property
    def _single_steps(self) -> list[InputAxis]:
        """The axes of size 1 that are time: a layer steps along them, or they are padded in front."""
        if self._before_middle is None:
            return []
        roles = Roles(self._before_middle, self._letters)
        ones = [axis for axis in roles.axes() if roles.size(axis) == 1]

        def can_be_followed(axis: InputAxis) -> bool:
            """Past a reshape, axes of size 1 are told apart by their order alone. Rank 4 seldom has time first."""
            shape = roles.inputs[axis.input].shape
            return roles.flow(axis).is_sure or (shape.count(1) > 1 and (len(shape) <= 3 or axis.axis > 0))

        sure = [axis for axis in ones if roles.is_surely_stepped(axis)]
        others = (axis for axis in ones if all(axis.input != time.input for time in sure) and can_be_followed(axis))
        return sure + [axis for axis in others if roles.is_stepped(axis) or roles.looks_back(axis)]

    def changed_batch(self, sizes: InputSizes) -> list[InputAxis]:
        """The changed axes that are the batch, at most one for each input.

        If an input has no known batch axis, an axis that changes just as another input's batch does is taken for it.
        """
        roles, changed = self.roles, [axis for axis in sizes.changed if axis.input in self.roles.inputs]
        # With no layers, the first axis is the batch by convention only. That is a safe guess only at a size of 1.
        found = {
            axis.input: axis
            for axis in changed
            if axis in self.batch_axes and (roles.size(axis) == 1 or roles.layers or roles.named(axis.input, "n"))
        }
        changes = {(sizes.in_file(axis), sizes.wanted(axis)) for axis in found.values()}
        for axis in changed:
            changes_alike = (sizes.in_file(axis), sizes.wanted(axis)) in changes
            if changes_alike and roles.may_be_batch(axis) and axis not in self._single_steps:
                found.setdefault(axis.input, axis)
        return list(found.values())

    def rivals_for_time(self, axis: InputAxis) -> list[InputAxis]:
        """`axis` and the other axes of size 1 that a reshape merges into a layer's steps; empty if there are none."""
        steps = [other for other in self._single_steps if other.input == axis.input]
        return steps if axis in steps and len(steps) > 1 and axis.input not in self._letters else []

    def settle_time(self, rivals: Sequence[InputAxis], time: Sequence[InputAxis]) -> None:
        """Records which of the `rivals` is `time`, so that another may be the batch. It must be exactly one."""
        if len(time) != 1:
            raise OptionError(
                f"{' and '.join(map(str, rivals))} may each be the batch or time: a reshape merges them",
                hint=f'Name the axes with n and t, as in --layout "{rivals[0].input}(ntc)".',
            )
        self._single_steps = [axis for axis in self._single_steps if axis in time or axis not in rivals]

    def output_places(self, axes: Mapping[str, int]) -> dict[str, Place]:
        return output_places(self._before_middle, axes, self._letters) if self._before_middle else {}
