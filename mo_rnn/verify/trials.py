"""The calls that are made, and the answers that are expected of them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..errors import OptionError
from ..options import Options
from .comparison import Answer
from .compiled import Arrays, Compiled
from .file_model import Axis
from .interface import Interface, Sizes, sizes_of
from .references import Reference, Rejected
from .report import Remarks
from .resizing import Resizing
from .streaming import Stream
from .time_axis import Time

Answers: TypeAlias = Mapping[str, Answer]
T = TypeVar("T")

_LONG_LENGTHS = (300, 64, 24)  # the first that the source takes
_CALLS, _MANY_CALLS = 3, 32
_LONGEST_FREED = 600  # the longest length that is tried on a source whose fixed length was freed


class Trial(NamedTuple):
    """Consecutive calls from a fresh state, and for each the tensors that it should give."""

    calls: Sequence[Arrays]
    expected: Sequence[Answers]
    fed_back: Mapping[str, str] = {}
    manner: str = ""  # how the source was run
    doubt: str = ""  # why a mismatch would not prove the IR wrong
    inner: Callable[[Sequence[str]], Sequence[Answers]] | None = None  # answers the first call for further tensors
    is_one_sequence: bool = False  # then `expected` has one entry, for the outputs of all calls joined

    @property
    def title(self) -> str:
        shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in self.calls[0].items())
        return shapes + f", in {len(self.calls)} consecutive calls" * (len(self.calls) > 1) + self.manner


class Trials:
    """Makes trials at the sizes that the IR takes, and records in `remarks` what they leave unchecked."""

    def __init__(
        self,
        reference: Reference,
        compiled: Compiled,
        options: Options,
        tolerance: float,
        remarks: Remarks,
        given: Arrays,
    ) -> None:
        self._file, self._remarks = reference.file, remarks
        self.interface = interface = Interface(reference.file, compiled, options)
        self.stream = Stream(reference, interface, compiled, options, tolerance)
        self._problems: list[str] = []
        self._given = given
        self._choose_reference(reference)
        self._resizing = Resizing(reference.file, interface, options, self.stream.run)
        self._has_learnt = False

    def seeded(self) -> Iterator[Trial]:
        """Two short trials, which differ in every free dimension, and a long one."""
        lengths, interface = self._resizing.lengths, self.interface
        short = self._short(at_file_sizes=())
        if lengths and not any(self._resizing.is_freed(sizes) for sizes, _ in short):
            why = self._why()
            if parted := self._parts_of_file_length():
                self._remarks.not_checked(f"a stream of more than {self._file.fixed[lengths[0]]} steps: {why}")
                yield from parted
                return
            self._remarks.not_checked(f"the new size of {_named(lengths)}: {why}")
            if not short and interface.takes({axis: self._file.fixed[axis] for axis in lengths}):
                short = self._short(at_file_sizes=lengths)
        elif not short and interface.resized:
            self._remarks.not_checked(f"the new batch: {self._why()}")
        elif not short:
            raise OptionError(
                f"--verify found no inputs that the model accepts: {self._why()}",
                hint="Give some with --verify_with FILE.npz.",
            )
        yield from (trial for _, trial in short)
        if short:
            yield from self._long(short[0][0])

    def for_given(self) -> Iterator[Trial]:
        """A trial on the user's inputs, which are as the IR takes them."""
        raw = self._given_raw()
        try:
            self._learn(sizes_of(raw))
            yield self._answered([raw])._replace(calls=[self._given])
        except Rejected as error:
            if not self.interface.resized:
                raise OptionError(f"the source does not take the arrays of --verify_with: {error}") from None
            self._remarks.not_checked(f"the new size of {_named(self.interface.resized)}: {error}")

    def _given_raw(self) -> Arrays:
        from_ir_layout = self.interface.preprocessing.from_ir_layout
        return {name: from_ir_layout(name, x) for name, x in self._given.items() if name in self.interface.inputs}

    def _choose_reference(self, reference: Reference) -> None:
        """Falls back to the next reference while the current one rejects every input of the file's own sizes."""
        interface = self.interface

        def attempt(sizes: Sizes) -> Arrays:
            if self._given and not interface.resized:
                return self.stream.run(
                    {name: interface.preprocessing.apply(name, x) for name, x in self._given_raw().items()}
                )
            interface.check_types(sizes)
            return self.stream.run(interface.draw(sizes, seed=0))

        while reference.is_independent and not self._first_taken(interface.candidates(0, interface.resized), attempt):
            if reference.is_independent:
                reference.give_up(f"cannot run it: {self._problems[0]}")
                self.stream.forget_starts()
                self._problems.clear()

    def _short(self, at_file_sizes: Collection[Axis]) -> list[tuple[Sizes, Trial]]:
        self._problems.clear()
        found = []
        for number in range(2):
            candidates: Iterable[Sizes] = self.interface.candidates(number, at_file_sizes)
            if self._resizing.lengths:
                candidates = filter(self._suits_freed_source, candidates)
            found += self._first_taken(candidates, functools.partial(self._drawn, seed=100 * number, count=_CALLS))
            if not found:
                break
        return found

    def _parts_of_file_length(self) -> list[Trial]:
        """Trials for a stream whose source takes only the file's length: the IR gets that length in chunks."""
        axes, interface = self._resizing.lengths, self.interface
        time = Time(dict(axes))
        has_one_length = len(time.axes) == len(axes) and len({self._file.fixed[axis] for axis in axes}) == 1
        # Integers beside the sequences may be lengths, which count within each chunk.
        may_count = any(self._file.inputs[name].dtype.kind in "iu" for name in interface.inputs - time.axes.keys())
        if not (self.stream.is_asked and has_one_length) or may_count or not (chunks := self._adding_up(axes)):
            return []
        attempts = (functools.partial(self._in_chunks, time, chunks, seed=seed) for seed in range(2))
        found = (self._first_taken(interface.candidates(n, axes), attempt) for n, attempt in enumerate(attempts))
        return [trial for taken in found for _, trial in taken]

    def _adding_up(self, axes: Sequence[Axis]) -> list[int]:
        """Several chunk lengths that the IR takes and that add up to the file's. They are uneven if they can be."""
        total = self._file.fixed[axes[0]]
        uneven = [length for length in (total // 2, 1, total - total // 2 - 1) if length]
        even = ([total // count] * count for count in range(2, total + 1) if total % count == 0)
        taken = (x for x in (uneven, *even) if all(self.interface.takes(dict.fromkeys(axes, n)) for n in x))
        return next((chunks for chunks in taken if len(chunks) > 1), [])

    def _in_chunks(self, time: Time, chunks: Sequence[int], sizes: Sizes, seed: int) -> Trial:
        self._learn(sizes)
        if self.stream.recurrence and self.stream.recurrence.time.axes != time.axes:
            raise Rejected("time runs along another axis")
        preprocessing, whole = self.interface.preprocessing, self.interface.raw(self.interface.draw(sizes, seed))
        source_call = {name: preprocessing.apply(name, x) for name, x in whole.items()}
        return Trial(
            [
                {name: preprocessing.to_ir_layout(name, x) for name, x in call.items()}
                for call in time.cut(whole, chunks)
            ],
            self._answers([source_call], self.interface.outputs),
            self._fed_back(),
            f"; the source ran on the whole sequence of {sum(chunks)} steps",
            self._resizing.doubt or self.stream.doubt,
            is_one_sequence=True,
        )

    def _fed_back(self) -> dict[str, str]:
        """The pairs that the IR leaves to its caller."""
        return {name: output for name, output in self.stream.pairs.items() if name in self.interface.inputs}

    def _suits_freed_source(self, sizes: Sizes) -> bool:
        """Whether each freed length is usable.

        A length of 1 is not: it broadcasts, which hides constants that misfit.
        """
        lengths = [axis for axis in self._resizing.lengths if axis in self.interface.free]
        return all(sizes[axis] == self._file.fixed[axis] or 1 < sizes[axis] <= _LONGEST_FREED for axis in lengths)

    def _long(self, sizes: Sizes) -> Iterator[Trial]:
        """A long trial, which shows errors that add up and constants that hold only up to some length."""
        axes, bounds = self._long_axes(sizes), self.interface.bounds
        others = [axis for axis in self.interface.free if axis not in self._resizing.lengths]
        one_row = sizes | {axis: max(bounds[axis][0], 1) for axis in others}
        longer = [
            base | {axis: int(min(max(length, 2 * sizes[axis]), bounds[axis][1])) for axis in axes}
            for length in _LONG_LENGTHS
            for base in (one_row, sizes)
        ]
        found = self._first_taken(longer if axes else [], functools.partial(self._drawn, seed=200, count=_CALLS))
        if not found and self.stream.has_state:
            found = self._first_taken([sizes], functools.partial(self._drawn, seed=200, count=_MANY_CALLS))
        elif not found and axes and not self._resizing.lengths:
            self._remarks.note("No long sequence was tried, since the source takes none.")
        if not found and one_row != sizes:
            found = self._first_taken([one_row], functools.partial(self._drawn, seed=200, count=_CALLS))
        yield from (trial for _, trial in found)

    def _long_axes(self, sizes: Sizes) -> list[Axis]:
        """The axes to make long: the longest free one that may be time, and one of equal size in each other input."""
        free = [axis for axis in self.interface.free if axis not in self._resizing.batch.axes]
        if recurrence := self.stream.recurrence:
            return [axis for axis in recurrence.time.axes.items() if axis in free]
        stepped = [axis for axis in free if self._resizing.is_stepped(axis)]
        longest = max((sizes[axis] for axis in stepped or free if self._resizing.may_be_time(axis)), default=0)
        chosen = {name: axis for name, axis in [*free, *stepped] if sizes[name, axis] == longest}
        return list(chosen.items())

    def _first_taken(self, candidates: Iterable[Sizes], attempt: Callable[[Sizes], T]) -> list[tuple[Sizes, T]]:
        """The first candidate that `attempt` does not reject, with its result, as a list of at most one.

        Sizes have to be tried, since a file does not say which free dimensions must be equal or how small they may be.
        """
        for sizes in candidates:
            try:
                return [(sizes, attempt(sizes))]
            except Rejected as error:
                self._problems.append(str(error))
        return []

    def _why(self) -> str:
        return self._problems[0] if self._problems else "no other size was found that the source takes"

    def _learn(self, sizes: Sizes) -> None:
        if self._resizing.is_freed(sizes):
            self._resizing.check_freed()
        if self.stream.has_state and not self._has_learnt:
            draws = (self._resizing.batch.rows(self.interface.draw(sizes, seed), 0) for seed in range(20))
            self.stream.learn(_unlike(draws, 3))
            self.interface.preprocessing.states, self._has_learnt = self.stream.pairs, True

    def _drawn(self, sizes: Sizes, seed: int, count: int) -> Trial:
        self.interface.check_types(sizes)
        self._learn(sizes)
        count = count if self.stream.has_state else 1
        if not (recurrence := self.stream.recurrence):
            return self._answered([self.interface.raw(self.interface.draw(sizes, seed + n)) for n in range(count)])
        chunk_sizes = self._uneven(sizes, recurrence.time)
        calls = [self.interface.draw(chunk_sizes[n % len(chunk_sizes)], seed + n) for n in range(count)]
        return self._answered([self.interface.raw(call) for call in recurrence.time.as_chunks(calls)])

    def _uneven(self, sizes: Sizes, time: Time) -> list[Sizes]:
        """Chunks of the drawn length, of one step and of a few, as far as the IR and the source take them."""
        chunks, axes = [sizes], list(time.axes.items())
        for length in (1, 2 + (sizes[axes[0]] == 2)):
            other = sizes | dict.fromkeys(axes, length)
            with contextlib.suppress(Rejected):
                if self.interface.takes(other):
                    self._learn(other)
                    (call,) = time.as_chunks([self.interface.draw(other, seed=0)])
                    self.stream.run(self._resizing.batch.rows(call, 0))
                    chunks.append(other)
        return chunks

    def _answered(self, raw: Sequence[Arrays]) -> Trial:
        preprocessing, stream, resizing = self.interface.preprocessing, self.stream, self._resizing
        calls = [{name: preprocessing.apply(name, array) for name, array in call.items()} for call in raw]
        expected = self._answers(calls, self.interface.outputs)
        is_freed = any(resizing.is_freed(sizes_of(call)) for call in calls)
        self._remarks.not_checked(resizing.check_freed() if is_freed else "")
        for what in (*stream.unchecked, *resizing.left_at_one()):
            self._remarks.not_checked(what)
        manners = {
            "row by row" if resizing.batch.group == 1 else f"in groups of {resizing.batch.group}": resizing.batch.axes,
            "with its sizes freed": is_freed,
            "on the whole sequence": stream.recurrence and len(expected) > 1,
            "with its state fed back": not stream.recurrence and stream.pairs and len(expected) > 1,
        }
        manner = ", ".join(text for text, holds in manners.items() if holds)
        if stream.recurrence and len(lengths := [str(stream.recurrence.time.length(call)) for call in calls]) == _CALLS:
            manner += f" for chunks of {', '.join(lengths[:-1])} and {lengths[-1]}"
        return Trial(
            [{name: preprocessing.to_ir_layout(name, x) for name, x in call.items()} for call in raw[: len(expected)]],
            expected,
            self._fed_back(),
            manner and f"; the source ran {manner}",
            resizing.doubt or stream.doubt,
            functools.partial(self._answers, calls[:1]),
        )

    def _answers(self, calls: Sequence[Arrays], names: Sequence[str]) -> list[Answers]:
        """The source's answers to the calls. With a new batch, each group of rows runs as a stream of its own."""
        batch, to_ir_layout = self._resizing.batch, self.interface.preprocessing.to_ir_layout
        rows = batch.count(calls[0]) if batch.axes else 0
        streams = [self.stream.answers(group, names) for group in zip(*map(batch.groups, calls))]
        return [
            {name: Answer([to_ir_layout(name, part[name]) for part in parts], rows, batch.group) for name in parts[0]}
            for parts in zip(*streams)
        ]


def _unlike(draws: Iterable[Arrays], count: int) -> list[Arrays]:
    """Picks `count` draws that differ from each other, if there are that many. A single id is often drawn twice."""
    chosen: list[Arrays] = []
    for call in draws:
        if not any(all(np.array_equal(call[name], other[name]) for name in call) for other in chosen):
            chosen.append(call)
        if len(chosen) == count:
            break
    return (chosen * count)[:count]


def _named(axes: Iterable[Axis]) -> str:
    return " and ".join(f"axis {axis} of {name!r}" for name, axis in axes)
