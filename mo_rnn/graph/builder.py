"""The builder that extractors and replacers get: NumPy-like spellings of the common ops.

An axis may be negative here. A size or an index may be a number, a dimension of the tensor at hand, or a `Value`.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..errors import ShapeError, UnsupportedError
from ..types import dims
from ..types.dims import Dim
from ..types.tensor_type import I64, TensorType, axis_in, is_size
from . import folding
from .graph import Value
from .node_builder import NodeBuilder, Operand, integer

__all__ = ["Builder", "Operand", "Size", "known", "known_dims"]

Size: TypeAlias = Dim | Value


class Builder(NodeBuilder):
    def cast(self, x: Operand, dtype: DTypeLike) -> Value:
        return self.add(ops.Convert(np.dtype(dtype)), x)

    def where(self, condition: Operand, then: Operand, otherwise: Operand) -> Value:
        return self.add(ops.Select(), condition, then, otherwise)

    def reduce(
        self, kind: type[ops.Reduce], x: Value, axes: Iterable[int] | int | None, keep_dims: bool = False
    ) -> Value:
        """Over `axes`, or over all if that is None."""
        return self.add(kind(_axes(x.rank, range(x.rank) if axes is None else axes), bool(keep_dims)), x)

    def shape(self, x: Value) -> Value:
        return self.add(ops.ShapeOf(), x)

    def dim(self, x: Value, axis: int) -> Value:
        """One dimension, as an int64 scalar."""
        return self.gather(self.shape(x), axis_in(x.rank, axis))

    def vector(self, sizes: Sequence[Size] | Value, *like: Value) -> Value:
        """An int64 vector. A dimension that the model's inputs do not give is read from the shapes of `like`."""
        if isinstance(sizes, Value):
            return self.cast(self.unsqueeze(sizes, 0) if sizes.rank == 0 else sizes, I64)
        plain = [size if isinstance(size, dims.Expr) else int(size) for size in sizes if not isinstance(size, Value)]
        if len(plain) == len(sizes) and all(map(dims.follows_from_inputs, plain)):
            return self.add(folding.dims_op(TensorType(I64, (len(plain),), tuple(plain))))
        return self.concat([self._one_size(size, like) for size in sizes], 0)

    def _one_size(self, size: Size, like: Sequence[Value]) -> Value:
        if isinstance(size, Value):
            return self.vector(size)
        return (
            self.spell(size, like)
            if isinstance(size, dims.Expr) and not dims.follows_from_inputs(size)
            else self.vector([size])
        )

    def scalar(self, size: Size, *like: Value) -> Value:
        """An int64 scalar; see `vector`."""
        if isinstance(size, Value) and size.rank == 0:
            return self.cast(size, I64)
        return self.squeeze(self.vector([size], *like), 0)

    def spell(self, dim: Dim, like: Sequence[Value]) -> Value:
        """Arithmetic on the shapes of `like` that gives `[dim]`."""
        if not isinstance(dim, dims.Expr):
            return self.const([dim], I64)
        for x in like:
            if dim in x.shape:
                return self.add(ops.Gather(0), self.shape(x), [x.shape.index(dim)])
        for size in (size for x in like for size in x.shape):
            if line := dims.in_terms_of(dim, size):
                multiple = self.spell(size, like) * line.factor + self.vector([line.offset])
                return self.add(ops.FloorDivide(), multiple, line.divisor)
        atom = dims.as_atom(dim)
        if isinstance(atom, dims.Symbol):
            if atom.of_input:
                return self.add(ops.InputDims(I64, (1,), (dim,)))
            raise UnsupportedError(f"the size {dim} cannot be computed from the shapes at hand")
        if atom:
            args = [self.spell(arg, like) for arg in _arguments_at_hand(atom, dim, like)]
            if atom.function == "broadcast":
                return functools.reduce(lambda a, b: self.where(self.add(ops.Equal(), a, 1), b, a), args)
            return self.add(
                {"floordiv": ops.FloorDivide, "min": ops.Minimum, "max": ops.Maximum}[atom.function](), *args
            )
        terms = []
        for atoms, factor in dim.terms.items():
            factors = [dims.Expr({(atom,): 1}) for atom in atoms] + ([factor] if factor != 1 or not atoms else [])
            terms.append(self._chain(ops.Multiply(), [self.spell(part, like) for part in factors]))
        return self._chain(ops.Add(), terms)

    def _chain(self, op: ops.Op, values: list[Value]) -> Value:
        return functools.reduce(lambda a, b: self.add(op, a, b), values)

    def full(self, shape: Sequence[Size] | Value, fill: Operand, dtype: DTypeLike | None = None, *like: Value) -> Value:
        return self.add(ops.Broadcast(), self.const(fill, dtype), self.vector(shape, *like))

    def broadcast(self, x: Value, shape: Sequence[Size] | Value, *like: Value) -> Value:
        return self.add(ops.Broadcast(), x, self.vector(shape, x, *like))

    def arange(self, stop: Size, *like: Value) -> Value:
        return self.add(ops.Range(I64), 0, self.scalar(stop, *like), 1)

    def reshape(self, x: Value, shape: Sequence[Size] | Value, *like: Value) -> Value:
        """One size may be -1; a 0 means 0."""
        return self.add(ops.Reshape(), x, self.vector(shape, x, *like))

    def squeeze(self, x: Value, axes: Iterable[int] | int) -> Value:
        return self.add(ops.Squeeze(_axes(x.rank, axes)), x)

    def unsqueeze(self, x: Value, axes: Iterable[int] | int) -> Value:
        listed = list(axes) if isinstance(axes, Iterable) else [axes]
        return self.add(ops.Unsqueeze(_axes(x.rank + len(listed), listed)), x)

    def transpose(self, x: Value, order: Iterable[int] | None = None) -> Value:
        """By default the axes are reversed."""
        axes = range(x.rank)[::-1] if order is None else order
        return self.add(ops.Transpose(tuple(axis_in(x.rank, axis) for axis in axes)), x)

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        order = list(range(x.rank))
        order.insert(axis_in(x.rank, destination), order.pop(axis_in(x.rank, source)))
        return self.transpose(x, order)

    def reverse(self, x: Value, axis: int) -> Value:
        return self.add(ops.Reverse(axis_in(x.rank, axis)), x)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        axis = axis_in(parts[0].rank, axis)
        filled = [part for part in parts if part.shape[axis : axis + 1] != (0,)]
        return self.add(ops.Concat(axis), *(filled or parts[:1]))

    def stack(self, parts: Sequence[Value], axis: int) -> Value:
        return self.concat([self.unsqueeze(part, axis) for part in parts], axis)

    def slice(self, x: Value, axis: int, start: Size | None = None, stop: Size | None = None, step: int = 1) -> Value:
        """Python's `x[start:stop:step]` along `axis`."""
        axis = axis_in(x.rank, axis)
        if start is None:
            start = 0 if step > 0 else -1
        if stop is None:
            stop = ops.END if step > 0 else -ops.END
        if (start, stop, step) == (0, x.shape[axis], 1):
            return self.local(x)
        key = (ops.Slice, x, axis, start, stop, step)  # each step of an unrolled chain cuts its weights alike
        if known_part := x.constant and self.recall(key):
            return known_part[0]
        op, bounds = ops.Slice(axis, int(step)), [self._bound(bound, x) for bound in (start, stop)]
        if step == -1 and op.span(x.type, *(bound.type for bound in bounds)) == (x.shape[axis] - 1, -1):
            return self.reverse(x, axis)
        part = self.add(op, x, *bounds)
        if part.constant:
            self.graph.folded[key] = (part,)
        return part

    def _bound(self, bound: Size, x: Value) -> Value:
        size = bound.scalar if isinstance(bound, Value) and bound.constant else bound
        if isinstance(size, int | np.integer):
            return self.add(integer(max(-ops.END, min(int(size), ops.END)), (1,), I64))
        return self.vector([bound], x)

    def split(self, x: Value, sizes: Sequence[Size] | int, axis: int) -> tuple[Value, ...]:
        """Into parts of the given sizes, of which one may be -1, or into that many equal parts."""
        total = x.shape[axis_in(x.rank, axis)]
        parts: list[Any] = [total // sizes] * sizes if isinstance(sizes, int) else list(sizes)
        if any(isinstance(part, Value) for part in parts):
            parts = [self.scalar(part, x) for part in parts]
        elif -1 in parts:
            parts[parts.index(-1)] = total - sum(parts) - 1
        elif isinstance(total, int) and isinstance(sum(parts), int) and sum(parts) != total:
            raise ShapeError(f"cannot split an axis of size {total} into {sizes} parts")
        ends = list(itertools.accumulate(parts))
        return tuple(self.slice(x, axis, start, end) for start, end in zip([0, *ends], ends))

    def unstack(self, x: Value, axis: int, count: int | None = None) -> tuple[Value, ...]:
        """One tensor for each index of `axis`. A free axis needs a `count`; at another size, the outputs are NaN."""
        size = x.shape[axis_in(x.rank, axis)]
        if count is not None and not dims.may_equal(size, count):
            raise ShapeError(f"cannot unstack axis {axis} of {x.type} into {count} tensors")
        if not isinstance(size, int):
            if count is None:
                raise UnsupportedError(f"axis {axis} of {x.type} needs a fixed size to be unstacked")
            x, size = self.add(ops.Require(), x, self.add(ops.Equal(), self.dim(x, axis), count)), count
        return tuple(self.gather(x, index, axis) for index in range(size))

    def gather(self, x: Value, indices: Operand, axis: int = 0, batch_dims: int = 0) -> Value:
        return self.add(ops.Gather(axis_in(x.rank, axis), batch_dims), x, indices)

    def pad(
        self,
        x: Value,
        before: Sequence[Size] | Value,
        after: Sequence[Size] | Value,
        mode: str = "constant",
        fill: Operand = 0,
    ) -> Value:
        """`before` and `after` hold an amount for each axis."""
        filler = [self.reshape(self.const(fill, x.dtype), [])] if mode == "constant" else []
        return self.add(ops.Pad(mode), x, self.vector(before, x), self.vector(after, x), *filler)

    def pad_axis(self, x: Value, axis: int, before: Size, after: Size, fill: Operand = 0) -> Value:
        axis = axis_in(x.rank, axis)
        amounts = ([amount if i == axis else 0 for i in range(x.rank)] for amount in (before, after))
        return self.pad(x, next(amounts), next(amounts), fill=fill)


def _arguments_at_hand(call: dims.Call, dim: Dim, like: Sequence[Value]) -> Sequence[Dim]:
    """The dimensions from which to compute `call`: its arguments, or else sizes in `like` that broadcast to it.

    `broadcast(broadcast(a, b), c)` is kept as `broadcast(a, b, c)`, but a shape may hold only `broadcast(a, b)`.
    """
    if call.function != "broadcast" or dims.follows_from_inputs(dim):
        return call.args
    sizes = dict.fromkeys(size for x in like for size in x.shape if isinstance(size, dims.Expr))
    parts = [size for size in sizes if dims.broadcast(size, dim) == dim]
    return parts if dims.broadcast(*parts) == dim else call.args


def known(value: Value, what: str) -> Any:
    """A small constant as a Python number or nested list. `what` names it in the error if it is not constant."""
    if value.constant is None:
        raise UnsupportedError(f"{what} must be constant, but is computed while the model runs")
    return value.constant.array().tolist()


def known_dims(value: Value) -> tuple[Dim, ...] | None:
    """The sizes in a shape vector, if the model's input shapes determine them all."""
    content = value.type.content
    return content if content is not None and all(is_size(d) and dims.follows_from_inputs(d) for d in content) else None


def _axes(rank: int, axes: Iterable[int] | int) -> tuple[int, ...]:
    return tuple(sorted({axis_in(rank, axis) for axis in (axes if isinstance(axes, Iterable) else [axes])}))
