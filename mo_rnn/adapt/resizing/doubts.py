"""Finds the numbers that an exporter may have computed from the old length, although the author may have chosen them.

In a file of 8 steps, a factor of 0.125 may be 1/T, and the position 7 may be the last step.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from ... import ops
from ...analysis.axes import repeats_along
from ...analysis.constants import number_in
from ...graph.builder import Builder
from ...graph.graph import Value, ancestors
from ...library import shaping
from ...library.length_factors import factor_form
from ...types import dims
from ...types.dims import Dim
from ...types.tensor_type import BOOL, F32, broadcast_shapes
from .forced import lengths_port, sliced_length
from .reshapes import baked_beside_open, resized_places
from .sizes import Resized


class Doubt(NamedTuple):
    """A number in doubt. `what` names it in errors.

    `followed` builds the op's inputs for the case that the number follows the length. It is None if it cannot follow.
    """

    what: str
    followed: Callable[[], list[Any]] | None = None


class Doubter:
    """Finds the doubt in one op. Each private method checks one kind of op or number.

    `counts` holds the sizes that a factor may be computed from: the resized lengths, and the sizes that are summed
    over.
    """

    def __init__(self, b: Builder, resized: Resized, counts: Collection[Dim]) -> None:
        self.b, self.resized, self.counts = b, resized, counts

    def doubt(self, op: ops.Op, inputs: list[Any]) -> Doubt | None:
        match op:
            case ops.Elementwise():
                return self._operands(op, inputs)
            case ops.Broadcast() | ops.Tile():
                return self._repeats(*inputs)
            case ops.Gather() if inputs[0].shape[op.axis] == 1 and inputs[1].constant and inputs[1].rank == 1:
                return self._repeats_by_index(inputs)
            case ops.Loop():
                return self._loop(op, inputs)
            case ops.RNNSequence() if inputs[0].constant and self._length_of(inputs[0].shape[op.sequence_dim]):
                return self._constant_axis(inputs, 0, op.sequence_dim)
        if not inputs or not self.resized.touches(inputs[0]):
            return None
        if (given := lengths_port(op, inputs)) and given[1] in self.resized and inputs[given[0]].constant:
            return Doubt("its lengths")
        match op:
            case ops.Slice() | ops.TopK() if inputs[0].shape[op.axis] in self.resized:
                return self._positions(op, inputs)
            case ops.Gather() if inputs[0].shape[op.axis] in self.resized:
                if inputs[1].type.size != 1:
                    return self._flat_indices(op, *inputs) or self._indices(inputs[1])
                return self._positions(op, inputs) if inputs[1].constant else self._flat_indices(op, *inputs)
            case ops.GatherElements() | ops.ScatterElements() if inputs[0].shape[op.axis] in self.resized:
                return self._indices(inputs[1])
            case ops.GatherND() | ops.ScatterND() | ops.SetItem():
                start, depth = getattr(op, "batch_dims", 0), inputs[1].shape[-1] if inputs[1].rank else 1
                addressed = inputs[0].shape[start : start + depth]
                return self._indices(inputs[1]) if any(dim in self.resized for dim in addressed) else None
            case ops.Pool():
                return self._window(op, inputs[0])
            case ops.Pad():
                return self._padding(inputs)
            case ops.Reshape():
                return self._target(op, *inputs)
        return None

    def _length_of(self, number: object, offsets: Iterable[int] = (0,)) -> Dim | None:
        """The resized length, plus one of the `offsets`, that equals `number` at the file's sizes."""
        options = (length + offset for offset in offsets for length in self.resized.lengths)
        return next((length for length in options if self.resized.old(length) == number), None)

    def _replacing(self, inputs: list[Any], port: int, build: Callable[[], Value]) -> Callable[[], list[Any]]:
        """A `Doubt.followed` that replaces the input at `port` by what `build` makes."""
        old = inputs[port]
        return lambda: [*inputs[:port], self.b.cast(build(), old.dtype), *inputs[port + 1 :]]

    def _filled(self, inputs: list[Any], port: int, size: Dim) -> Callable[[], list[Any]]:
        return self._replacing(inputs, port, lambda: self.b.full(inputs[port].shape, self.b.scalar(size, inputs[0])))

    def _with_sizes(self, inputs: list[Any], port: int, sizes: list[Dim]) -> Callable[[], list[Any]]:
        return self._replacing(inputs, port, lambda: self.b.vector(sizes, inputs[0]))

    def _target(self, op: ops.Reshape, data: Value, shape: Value) -> Doubt | None:
        if not (found := baked_beside_open(self.resized, op, data, shape)):
            return None
        (axis, size), given = found, shape.type.content or ()
        followed = [*given[:axis], size, *given[axis + 1 :]]
        return Doubt(
            f"the size {given[axis]}", self._replacing([data, shape], 1, lambda: self.b.vector(followed, data))
        )

    def _positions(self, op: ops.Op, inputs: list[Any]) -> Doubt | None:
        """Checks a Slice's bounds, a Gather's index or a TopK's count.

        A position follows by moving with the far end.
        """
        size = inputs[0].shape[op.axis]  # type: ignore[attr-defined]
        old = self.resized.old(size)
        if not isinstance(old, int):
            return None
        moved: dict[int, Dim] = {}
        for port, x in enumerate(inputs[1:], 1):
            if isinstance(at := x.scalar, int):
                is_first = at == 0 and not (old == 1 and isinstance(op, ops.Gather))
                if isinstance(op, ops.TopK) and at == 1 != old:
                    continue
                if at > 1 and (length := self._length_of(at)):
                    moved[port] = length
                elif not is_first and 0 <= at <= old:
                    moved[port] = size - old + at
                elif at in (-old, -old - 1) and at != -1:
                    moved[port] = old - size + at
        if not moved:
            is_long_step = isinstance(op, ops.Slice) and abs(op.step) > 2 and self._length_of(abs(op.step), (0, -1))
            return Doubt("its step") if is_long_step else None

        def followed() -> list[Any]:
            new = inputs
            for port, position in moved.items():
                new = self._filled(new, port, position)()
            return new

        what = "the count" if isinstance(op, ops.TopK) else "the position"
        return Doubt(f"{what} {' and '.join(str(inputs[port].scalar) for port in moved)}", followed)

    def _indices(self, indices: Value) -> Doubt | None:
        """Doubts a fixed number of indices that do not depend on data, as in resampling to a given size."""
        shapes = {node.output for node in ancestors([indices.node]) if isinstance(node.op, ops.ShapeOf)}
        reads_data = any(isinstance(node.op, ops.Parameter) for node in ancestors([indices.node], shapes))
        if not indices.type.is_static or reads_data:
            return None
        is_first_or_last = indices.constant and bool((indices.constant.array() <= 0).all())
        if is_first_or_last and indices.constant and indices.type.size not in (0, 1):
            is_first_or_last = not self._length_of(-int(indices.constant.array().min()))
        return None if is_first_or_last else Doubt("its positions")

    def _flat_indices(self, op: ops.Gather, data: Value, indices: Value) -> Doubt | None:
        """Doubts indices into merged batch and time that do not read T. They must contain the row times T."""
        size = data.shape[op.axis]
        within_rows = [
            x.size for x in resized_places(self.resized, data) if x.axis == op.axis and x.size * x.inner != size
        ]
        read = (dim for node in ancestors([indices.node]) for x in node.outputs for dim in x.type.content or ())
        return Doubt("its positions") if within_rows and not any(dim in self.resized for dim in read) else None

    def _window(self, op: ops.Pool, x: Value) -> Doubt | None:
        """Doubts pooling windows that cover the old length exactly, since that is how adaptive pooling is exported."""
        for size, kernel, stride, (before, after) in zip(
            x.shape[2:], op.kernel, op.strides, op.pads(x.shape[2:], op.kernel)
        ):
            old = self.resized.old(size)
            covers = before == after == 0 and (old == kernel or (kernel == stride and old % kernel == 0))
            slides = stride == 1 and self.resized.is_padded_step(size)
            if size in self.resized and kernel > 1 and op.auto_pad == "explicit" and covers and not slides:
                return Doubt(f"the window of {kernel}")
        return None

    def _padding(self, inputs: list[Any]) -> Doubt | None:
        """Doubts padding at the end alone, which may have filled the sequence up to a fixed length."""
        x, before, after = inputs[0], inputs[1].type.content or (), inputs[2].type.content or ()
        for axis, (size, first, last) in enumerate(zip(x.shape, before, after)):
            if size in self.resized and first == 0 and isinstance(last, int) and last > 0:
                amounts = [*after[:axis], last + self.resized.old(size) - size, *after[axis + 1 :]]
                return Doubt(f"the padding of {last}", self._with_sizes(inputs, 2, amounts))
        return None

    def _repeats(self, data: Value, counts: Value) -> Doubt | None:
        """Doubts a count of a Broadcast or a Tile that equals the old length, or is one less."""
        given = counts.type.content or ()
        sizes = (1,) * len(given) + data.shape
        lengths = [
            count != 1
            and (size == 1 or size in self.resized)
            and self._length_of(count, (0, -1) if dims.at_most(3, count) else (0,))
            for count, size in zip(given, sizes[len(sizes) - len(given) :])
        ]
        if not any(lengths):
            return None
        followed = [length or count for length, count in zip(lengths, given)]
        what = f"the count {next(count for length, count in zip(lengths, given) if length)}"
        is_unique = sum(map(bool, lengths)) == 1
        return Doubt(what, self._with_sizes([data, counts], 1, followed) if is_unique else None)

    def _repeats_by_index(self, inputs: list[Any]) -> Doubt | None:
        """Doubts a Gather that picks a single step T times, as resampling it to the sequence's length does."""
        (count,) = inputs[1].shape
        if count == 1 or not (length := self._length_of(count)):
            return None
        return Doubt(f"the count {count}", self._replacing(inputs, 1, lambda: self.b.full([length], 0)))

    def _loop(self, op: ops.Loop, inputs: list[Any]) -> Doubt | None:
        """Doubts a fixed number of iterations, or a counter that starts at the last step."""
        trips, steps = inputs[0] and inputs[0].scalar, sliced_length(self.resized, op, inputs[2:])
        if isinstance(trips, int) and steps and dims.at_most(trips, self.resized.old(steps)):
            return Doubt(f"the bound {trips}", self._filled(inputs, 0, steps - self.resized.old(steps) + trips))
        if not all(x.constant for x in op.group(inputs[2:]).sequences):  # it takes the steps of a tensor
            return None
        if isinstance(trips, int) and (length := self._length_of(trips)):
            return Doubt(f"the bound {trips}", self._filled(inputs, 0, length))
        for port, x in enumerate(inputs[2 : 2 + op.states], 2):
            if x.dtype.kind == "i" and x.scalar not in (None, 0, 1) and (length := self._length_of(x.scalar, (0, -1))):
                return Doubt(f"the counter that starts at {x.scalar}", self._filled(inputs, port, length))
        return None

    def _operands(self, op: ops.Elementwise, inputs: list[Any]) -> Doubt | None:
        if isinstance(op, ops.Clamp) and _is_count(inputs[0]) and self._length_of(op.max, (0, -1)):
            return Doubt(f"the bound {op.max:g}")
        for port, x in enumerate(inputs):
            others = inputs[:port] + inputs[port + 1 :]
            if x.constant and x.shape[-2:] == (1, 1) and any(map(self._relates_single_steps, others)):
                return Doubt("its mask of one step")
            if x.constant and others and x.dtype != BOOL:
                if doubt := self._range(inputs, port) or self._number(op, inputs, port):
                    return doubt
                known = broadcast_shapes((1,) * x.rank, *(other.shape for other in others))[-x.rank :]
                for axis, (size, other) in enumerate(zip(x.shape, known)):
                    if other == 1 != size and self._length_of(size):
                        return self._constant_axis(inputs, port, axis)
        return None

    def _relates_single_steps(self, x: Value) -> bool:
        """Whether `x` holds a number for each pair of steps, as attention's scores do, in a file of one step."""
        return x.rank > 1 and all(size in self.resized and self.resized.old(size) == 1 for size in x.shape[-2:])

    def _range(self, inputs: list[Any], port: int) -> Doubt | None:
        x = inputs[port]
        length = x.type.size in x.shape and x.type.size > 1 and self._length_of(x.type.size)
        if not length or not shaping.counts_up(x):
            return None
        shape = [1 if size == 1 else length for size in x.shape]
        return Doubt(
            f"the range up to {x.type.size}",
            self._replacing(inputs, port, lambda: self.b.reshape(self.b.arange(length), shape)),
        )

    def _constant_axis(self, inputs: list[Any], port: int, axis: int) -> Doubt | None:
        """Doubts a constant with an axis of the old length. It can follow only if it repeats one value along that."""
        x = inputs[port]
        length = self._length_of(x.shape[axis])
        assert length is not None
        if not repeats_along(x, axis):
            return None
        return Doubt(
            f"the {x.shape[axis]} repeats",
            self._replacing(inputs, port, lambda: shaping.stretched(self.b, x, axis, length)),
        )

    def _number(self, op: ops.Elementwise, inputs: list[Any], port: int) -> Doubt | None:
        x = inputs[port]
        number = number_in(x) if x.type.size <= 1 << 16 else None
        if number is None:
            return None
        if isinstance(op, ops.Multiply | ops.Divide | ops.FloorDivide | ops.Power):
            return self._factor(inputs, port, number) or self._share_of_sum(op, inputs, port, number)
        if isinstance(op, ops.Add | ops.Subtract) and (doubt := self._logarithm(inputs, port, number)):
            return doubt
        other = next(x for x in inputs[:port] + inputs[port + 1 :] if x.dtype != BOOL or len(inputs) == 2)
        if not _is_count(other) or number < 1 or not float(number).is_integer():
            return None
        if isinstance(op, ops.Equal) and other.made_by(ops.InputDims):  # it checks a size, and may pin it
            return None
        is_comparison = isinstance(op, ops.Predicate)
        length = self._length_of(number, (0, -1)) if number > 1 or is_comparison else None
        if length is None and is_comparison and _is_position(other):
            longer = (length for length in self.resized.lengths if dims.at_most(int(number), self.resized.old(length)))
            length = next((length - self.resized.old(length) + int(number) for length in longer), None)
        return None if length is None else Doubt(f"the number {number:g}", self._filled(inputs, port, length))

    def _logarithm(self, inputs: list[Any], port: int, number: float) -> Doubt | None:
        """Doubts a term of log T, by which a sum over the steps becomes a mean in the log domain."""
        b = self.b
        for count in self.counts:
            old = self.resized.old(count)
            if isinstance(old, int) and old > 1 and math.isclose(abs(number), math.log(old), rel_tol=1e-5):
                sign = math.copysign(1, number)
                build = functools.partial(_signed_logarithm, b, count, sign)
                return Doubt(f"the number {number:.6g}", self._replacing(inputs, port, build))
        return None

    def _factor(self, inputs: list[Any], port: int, number: float) -> Doubt | None:
        b, olds = self.b, {count: self.resized.old(count) for count in self.counts}
        forms = ((count, factor_form(number, old)) for count, old in olds.items() if isinstance(old, int))
        count, form = next(((count, form) for count, form in forms if form), (0, None))
        if form is None:
            return None
        return Doubt(
            f"the factor {number:.6g}",
            self._replacing(inputs, port, lambda: form.build(b, b.cast(b.scalar(count), F32))),
        )

    def _share_of_sum(self, op: ops.Elementwise, inputs: list[Any], port: int, number: float) -> Doubt | None:
        """Doubts any factor that shrinks a sum over the steps, since a mean is spelt so.

        It can follow if it is 1/T times or over a whole number. Any other, such as 1 / (T + 1), hides its formula.
        """
        is_divisor = isinstance(op, ops.Divide) and port == 1
        total = inputs[1 - port].behind(ops.Reshaping | ops.Transpose | ops.Convert)
        if not (number and (is_divisor or isinstance(op, ops.Multiply)) and total.made_by(ops.ReduceSum)):
            return None
        summed = (total.node.inputs[0].shape[axis] for axis in total.node.op.axes)
        count = dims.product([size for size in summed if size in self.counts])
        old, share = self.resized.old(count), abs(1 / number if is_divisor else number)
        if count not in self.resized or not isinstance(old, int) or share >= 1:
            return None

        def followed() -> Value:
            growth = self.b.cast(self.b.scalar(count), F32) / old
            return growth * number if is_divisor else number / growth

        multiple = max(share * old, 1 / (share * old))
        is_whole = old > 1 and math.isclose(multiple, round(multiple), rel_tol=1e-6)
        return Doubt(f"the factor {number:.6g}", self._replacing(inputs, port, followed) if is_whole else None)


def _signed_logarithm(b: Builder, count: Dim, sign: float) -> Value:
    return b.add(ops.Log(), b.cast(b.scalar(count), F32)) * sign


def _is_count(x: Value) -> bool:
    """Whether `x` holds integers, which may have been cast to floats."""
    return x.behind(ops.Reshaping | ops.Convert, lambda node: node.output.dtype.kind == "f").dtype.kind == "i"


def _is_position(x: Value) -> bool:
    """Whether `x` numbers the steps: it is a Range, or a single integer in a body."""
    x = x.behind(ops.Reshaping | ops.Convert)
    return bool(x.made_by(ops.Range)) or (x.scalar is not None and not x.node.graph.parameters[0].op.name)
