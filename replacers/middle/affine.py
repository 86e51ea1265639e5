"""Reads a gate's input as an affine function: some tensors times constant matrices, plus a constant.

Matrices stay lazy slices of the model's own constants, so no weight is read or rounded.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from mo_rnn.plugin import Builder, Value, dims, number_in, ops, row_count, unwrapped

_MOST_STEPS = 200  # the most ops that are followed back from one gate
_MOST_SCALINGS = 4  # the most factors in a row; an unrolled leaky integrator would have one for each step


class Product(NamedTuple):
    """`source @ matrix`. `weights` and `row` tell which of the model's constants the matrix is cut from, and where."""

    source: Value
    matrix: Value
    weights: Value
    row: int


class Direct(NamedTuple):
    """Features `start` to `stop` of the `width` that `source` has, times `scale`."""

    source: Value
    start: int
    stop: int
    width: int
    scale: Value | None = None


class Affine(NamedTuple):
    products: tuple[Product, ...] = ()
    directs: tuple[Direct, ...] = ()
    biases: tuple[Value, ...] = ()  # vectors

    def plus(self, other: Affine) -> Affine:
        return Affine(self.products + other.products, self.directs + other.directs, self.biases + other.biases)

    def times(self, factor: Value) -> Affine:
        """`factor` is a constant scalar or vector."""
        return Affine(
            tuple(product._replace(matrix=product.matrix * factor) for product in self.products),
            tuple(direct._replace(scale=direct.scale * factor if direct.scale else factor) for direct in self.directs),
            tuple(bias * factor for bias in self.biases),
        )


class AffineReader:
    """Follows a value back through sums, constant products, slices and reshapes, but not past `stop_at`."""

    def __init__(self, b: Builder, stop_at: Collection[Value | None] = ()) -> None:
        self.b, self.stop_at = b, stop_at
        self._steps = self._scalings = 0

    def read(self, value: Value, count: int, start: int, width: int) -> Affine:
        """Reads `count` features from `start` on, of the `width` features that `value` has in each row."""
        self._steps = 0
        return self._features(value, start, start + count, width)

    def _features(self, value: Value, start: int, stop: int, width: int) -> Affine:
        self._steps += 1
        followed = value not in self.stop_at and self._steps < _MOST_STEPS and self._follow(value, start, stop, width)
        return followed or Affine(directs=(Direct(value, start, stop, width),))

    def _follow(self, value: Value, start: int, stop: int, width: int) -> Affine | None:
        op, inputs = value.node.op, value.node.inputs
        if value.constant:
            vector = self._vector(value, start, stop, width)
            return Affine(biases=(vector,)) if vector else None
        if isinstance(op, ops.Reshaping):
            return self._features(inputs[0], start, stop, width) if row_count(inputs[0], width) is not None else None
        if isinstance(op, ops.Slice | ops.Gather | ops.Concat):
            return self._part(value, start, stop, width)
        if value.shape[-1:] != (width,):
            return None
        if isinstance(op, ops.MatMul):
            return self._product(inputs[0], inputs[1], start, stop)
        if not isinstance(op, ops.Add | ops.Subtract | ops.Negative | ops.Multiply | ops.Divide):
            return None
        if not all(x.constant or x.shape[-1:] == (width,) for x in inputs):
            return None
        if isinstance(op, ops.Multiply | ops.Divide):
            scaled, factor = inputs[::-1] if isinstance(op, ops.Multiply) and inputs[0].constant else inputs
            vector = factor.constant and self._vector(factor, start, stop, width)
            if not vector:
                return None
            return self._scaled(scaled, 1 / vector if isinstance(op, ops.Divide) else vector, start, stop, width)
        if any(x.constant and not self._vector(x, start, stop, width) for x in inputs):
            return None
        rest = self._features(inputs[0], start, stop, width) if len(inputs) == 2 else Affine()
        if isinstance(op, ops.Add):
            return rest.plus(self._features(inputs[1], start, stop, width))
        negated = self._scaled(inputs[-1], self.b.const(-1, value.dtype), start, stop, width)
        return None if negated is None else rest.plus(negated)

    def _scaled(self, value: Value, factor: Value, start: int, stop: int, width: int) -> Affine | None:
        if self._scalings == _MOST_SCALINGS:
            return None
        self._scalings += 1
        form = self._features(value, start, stop, width)
        self._scalings -= 1
        return form.times(factor)

    def _vector(self, constant: Value, start: int, stop: int, width: int) -> Value | None:
        """Features `start` to `stop` of a constant, as a vector. None if its rows differ."""
        b = self.b
        if constant.shape[-1:] in ((), (1,)):
            number = number_in(constant)
            return None if number is None else b.full([stop - start], number, constant.dtype)
        if row_count(constant, width) in (None, 0):
            return None
        if constant.rank > 1:
            rows = b.reshape(constant, [-1, width])
            if rows.shape[0] != 1 and ((array := rows.node.op.tensor.array()) != array[0]).any():
                return None
            constant = b.gather(rows, 0)
        return b.slice(constant, 0, start, stop)

    def _part(self, value: Value, start: int, stop: int, width: int) -> Affine | None:
        """Follows the features back through a Slice, a Gather or a Concat on the first of the axes that hold them."""
        op, inputs = value.node.op, value.node.inputs
        if dims.product(value.shape[op.axis :]) != width:
            return None
        inner = dims.product(inputs[0].shape[op.axis + 1 :])
        sizes = [x.shape[op.axis] * inner for x in (inputs if isinstance(op, ops.Concat) else inputs[:1])]
        if not isinstance(inner, int) or not all(isinstance(size, int) for size in sizes):
            return None
        if isinstance(op, ops.Concat):
            for part, size in zip(inputs, sizes):
                if start >= 0 and stop <= size:
                    return self._features(part, start, stop, size)
                start, stop = start - size, stop - size
            return None
        if isinstance(op, ops.Slice):
            span = op.span(*(x.type for x in inputs)) if op.step == 1 else None
            first = span[0] if span else None
        else:
            first = (
                inputs[1].scalar % inputs[0].shape[op.axis]
                if inputs[1].scalar is not None and not op.batch_dims
                else None
            )
        if not isinstance(first, int):
            return None
        whole = self._features(inputs[0], start + first * inner, stop + first * inner, sizes[0])
        # With a batch of 1, a step of a sequence looks like a cut of features; it stays whole.
        stays_whole = inner > 1 and any(direct.source is inputs[0] for direct in whole.directs)
        return None if stays_whole else whole

    def _product(self, operand: Value, weights: Value, start: int, stop: int) -> Affine | None:
        if not weights.constant or weights.rank != 2:
            return None
        b, columns = self.b, self.b.slice(weights, 1, start, stop)
        pieces = feature_pieces(operand, weights.shape[0], self.stop_at)  # type: ignore[arg-type]
        return Affine(tuple(Product(x, b.slice(columns, 0, row, end), weights, row) for x, row, end in pieces))


def feature_pieces(value: Value, width: int, whole: Collection[Value | None] = ()) -> list[tuple[Value, int, int]]:
    """The tensors that are joined side by side to make a value, each with the features that it fills."""
    inner = unwrapped(value)
    if inner.shape[-1:] != value.shape[-1:]:
        return [(value, 0, width)]
    join = inner.made_by(ops.Concat)
    sizes = [part.shape[-1] for part in inner.node.inputs] if join and join.axis == inner.rank - 1 else []
    known = [size for size in sizes if isinstance(size, int)]
    if not sizes or len(known) < len(sizes) - 1 or inner in whole:
        return [(inner, 0, width)]
    pieces, offset = [], 0
    for part, size in zip(inner.node.inputs, sizes):
        size = size if isinstance(size, int) else width - sum(known)
        pieces += [(x, offset + start, offset + stop) for x, start, stop in feature_pieces(part, size, whole)]
        offset += size
    return pieces
