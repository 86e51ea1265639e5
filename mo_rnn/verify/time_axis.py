"""Finds, by running the source, the axes along which it can take several chunks as one sequence."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .comparison import is_near
from .compiled import Arrays
from .file_model import Axis
from .references import Rejected

_MOST_TRIES = 12  # combinations of the other inputs' axes that are tried with each axis


class Time(NamedTuple):
    """The time axis of each input that is a sequence. `counters` hold lengths, and other inputs stay as they are."""

    axes: Mapping[str, int]
    counters: Collection[str] = ()

    def length(self, call: Arrays) -> int:
        return next(call[name].shape[axis] for name, axis in self.axes.items())

    def as_chunks(self, calls: Sequence[Arrays]) -> list[Arrays]:
        """The calls, made into consecutive parts of one sequence."""
        return [self._counted(calls[0] | {name: call[name] for name in self.axes}) for call in calls]

    def joined(self, calls: Sequence[Arrays]) -> Arrays:
        sequences = {name: np.concatenate([call[name] for call in calls], axis) for name, axis in self.axes.items()}
        return self._counted(calls[0] | sequences)

    def cut(self, call: Arrays, lengths: Sequence[int]) -> list[Arrays]:
        """The call's sequences in chunks of these `lengths`."""
        ends = itertools.pairwise([0, *itertools.accumulate(lengths)])
        return [call | {name: call[name].take(range(*x), axis) for name, axis in self.axes.items()} for x in ends]

    def _counted(self, call: Arrays) -> Arrays:
        return call | {name: np.full_like(call[name], self.length(call)) for name in self.counters}


class Spread(NamedTuple):
    """The time axis of an output. If the batch is merged into `axis`, it holds `blocks` sequences end to end."""

    axis: int
    blocks: int = 1

    def steps(self, array: np.ndarray, start: int, stop: int, total: int) -> np.ndarray:
        """The steps from `start` to `stop` of a sequence of `total`."""
        before, after = array.shape[: self.axis], array.shape[self.axis + 1 :]
        size = array.shape[self.axis] // self.blocks
        part = np.take(
            array.reshape(*before, self.blocks, size, *after),
            range(size * start // total, size * stop // total),
            self.axis + 1,
        )
        return part.reshape(*before, self.blocks * part.shape[self.axis + 1], *after)

    def fitted(self, array: np.ndarray, first: np.ndarray, length: int, total: int, tolerance: float) -> Spread | None:
        """This spread with the number of blocks that makes `first` the first `length` steps of `array`, or None."""
        per_step = array.shape[self.axis] // total
        options = (Spread(self.axis, blocks) for blocks in range(1, per_step + 1) if per_step % blocks == 0)
        return next((x for x in options if is_near(x.steps(array, 0, length, total), first, tolerance)), None)


class Recurrence(NamedTuple):
    """Along `time`, later steps depend on earlier ones. Outputs that are not in `spreads` have no time axis."""

    time: Time
    spreads: Mapping[str, Spread]
    is_causal: bool  # the first chunk alone gives the start of what the whole gives


def recurrences(
    run: Callable[[Arrays], Arrays],
    calls: Sequence[Arrays],
    timeless: Collection[str],
    tolerance: float,
    led_by: str = "",
) -> Iterator[Recurrence]:
    """Tries every axis on three `calls` of one size. The `timeless` outputs are states, which must keep their size.

    With `led_by`, which is the calls' first input, only that one's axes are tried.
    """
    for time in _ways_to_join(calls[0], [led_by] if led_by else list(calls[0])):
        with contextlib.suppress(Rejected):
            if (found := _recurrence(run, time, calls, tolerance)) and found.spreads.keys().isdisjoint(timeless):
                yield found


def _ways_to_join(call: Arrays, leaders: Sequence[str]) -> Iterator[Time]:
    """Every way to choose time axes and length inputs. For each axis, those that involve the most inputs come first."""
    axes: list[Axis] = [(name, axis) for name in leaders for axis in range(call[name].ndim)]
    integers = [
        name for name, array in call.items() if array.dtype.kind in "iu" and array.size == max(array.shape, default=1)
    ]
    for first, first_axis in axes:
        size, later = call[first].shape[first_axis], list(call)[list(call).index(first) + 1 :]
        choices = [[(name, axis) for axis, n in enumerate(call[name].shape) if n == size] for name in later]
        most = itertools.islice(itertools.product(*([*choice, None] for choice in choices)), _MOST_TRIES)
        for others in dict.fromkeys([*most, (None,) * len(later)]):
            joined = dict([(first, first_axis), *filter(None, others)])
            counters = [name for name in integers if name not in joined]
            for chosen in dict.fromkeys([(), *((name,) for name in counters), tuple(counters)]):
                yield Time(joined, chosen)


def _recurrence(
    run: Callable[[Arrays], Arrays], time: Time, calls: Sequence[Arrays], tolerance: float
) -> Recurrence | None:
    a, b, c = time.as_chunks(calls)
    whole, first = run(time.joined([a, b])), run(a)
    spreads, is_causal = {}, True
    for name, array in whole.items():
        if array.shape != first[name].shape:
            single = first[name].shape
            doubled = [i for i, size in enumerate(single) if array.shape == (*single[:i], 2 * size, *single[i + 1 :])]
            if not doubled:
                return None
            spread = Spread(doubled[0]).fitted(array, first[name], 1, 2, tolerance)
            spreads[name], is_causal = spread or Spread(doubled[0]), is_causal and spread is not None

    def changed_by(chunks: Sequence[Arrays]) -> set[str]:
        """The outputs whose end is different with these chunks."""
        other = run(time.joined(chunks))
        if any(other[name].shape != whole[name].shape for name in whole):
            raise Rejected("a shape depends on the data")
        ends = {
            name: [spreads[name].steps(x[name], 1, 2, 2) if name in spreads else x[name] for x in (whole, other)]
            for name in whole
        }
        return {name for name, (before, after) in ends.items() if not is_near(before, after)}

    remembering = changed_by([c, b])
    if not remembering:  # the axis is a batch
        return None
    following = changed_by([a, c])
    # A model that was unrolled, or that reads a fixed position, takes further steps but ignores them.
    ignoring = [name for name in remembering - following - spreads.keys() if whole[name].dtype.kind == "f"]
    return Recurrence(time, spreads, is_causal) if following and not ignoring else None
