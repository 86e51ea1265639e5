"""Removes cuts and joins that undo each other."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from mo_rnn.plugin import Builder, Dim, Node, Shape, Value, dims, ops, replacer

from .reshapes import CLEAN_UP, before_reshapes, reshaped


class Piece(NamedTuple):
    """`source[start:stop]` along `axis`."""

    source: Value
    axis: int
    start: Dim
    stop: Dim


def _piece(value: Value) -> Piece | None:
    """Reads `value` as a Slice, or as a Gather of one constant index."""
    op, inputs = value.node.op, value.node.inputs
    if isinstance(op, ops.Slice) and op.step == 1:
        span = op.span(*(x.type for x in inputs))
        return Piece(inputs[0], op.axis, *span) if span and dims.at_most(*span) else None
    if isinstance(op, ops.Gather) and not op.batch_dims and isinstance(index := inputs[1].scalar, int):
        start = index if index >= 0 else inputs[0].shape[op.axis] + index
        return Piece(inputs[0], op.axis, start, start + 1)
    return None


@replacer(ops.Slice, ops.Gather, phase=CLEAN_UP)
def read_part_of_concat(b: Builder, node: Node) -> Value | None:
    """Reads a piece that lies within one input of a Concat directly from that input."""
    concat = node.inputs[0].made_by(ops.Concat)
    piece = _piece(node.output) if concat and concat.axis == node.op.axis else None
    found = piece and _part_holding(piece)
    if not piece or not found:
        return None
    part, offset = found
    start, stop = piece.start - offset, piece.stop - offset
    if (start, stop) == (0, part.shape[piece.axis]):
        return reshaped(b, part, node.output.shape)
    if not isinstance(start, int) or not isinstance(stop, int):
        return None
    if isinstance(node.op, ops.Slice):
        return b.slice(part, piece.axis, start, stop)
    return b.gather(part, b.reshape(b.const(start), node.inputs[1].shape), piece.axis)


def _part_holding(piece: Piece) -> tuple[Value, Dim] | None:
    """The input of a Concat that holds the whole piece, and where it starts."""
    parts = piece.source.node.inputs
    offset: Dim = 0
    for part in parts:
        end = offset + part.shape[piece.axis]
        if _ordered(piece.stop, end):
            return (part, offset) if _ordered(offset, piece.start) else None
        offset = end
    return None


def _ordered(low: Dim, high: Dim) -> bool:
    """Whether `low <= high` is provable.

    Plain numbers take a fast path, since a long stack is searched for each step.
    """
    return low <= high if isinstance(low, int) and isinstance(high, int) else dims.at_most(low, high)


@replacer(ops.Concat, phase=CLEAN_UP)
def rejoin_pieces(b: Builder, node: Node) -> Value | None:
    """Replaces a Concat of neighbouring pieces of one tensor by one Slice. Single steps may also come backwards."""
    pieces: list[Piece] = []
    for part in node.inputs:
        piece = _piece(before_reshapes(part))
        if not piece or (pieces and piece[:2] != pieces[0][:2]):
            return None
        pieces.append(piece)
    source, axis = pieces[0][:2]
    are_steps = all(piece.stop - piece.start == 1 for piece in pieces)
    backwards = are_steps and pieces[0].start != pieces[1].start - 1
    ordered = pieces[::-1] if backwards else pieces
    start, stop = ordered[0].start, ordered[-1].stop
    if any(left.stop != right.start for left, right in itertools.pairwise(ordered)) or not isinstance(start, int):
        return None

    rows = dims.product(node.output.shape[: node.op.axis])
    others = source.shape[:axis] + source.shape[axis + 1 :]
    places = [place for place in _axes_after(others, rows, also_end=True) if are_steps or place == axis]
    if not places or not (isinstance(stop, int) or stop == source.shape[axis]):
        return None
    run = b.slice(source, axis, start, stop if isinstance(stop, int) else None)
    run = b.move_axis(b.reverse(run, axis) if backwards else run, axis, axis if axis in places else places[0])
    return reshaped(b, run, node.output.shape)


@replacer(ops.Reshaping, phase=CLEAN_UP)
def concat_without_reshapes(b: Builder, node: Node) -> Value | None:
    """Replaces a stack whose new axis is then merged away by one Concat, as for a layer's two directions."""
    joined, shape = node.inputs[0], node.output.shape
    concat = joined.made_by(ops.Concat)
    if not concat or len(joined.uses) > 1 or 0 in shape:
        return None
    parts = [before_reshapes(part) for part in joined.node.inputs]
    for axis in _axes_after(shape, dims.product(joined.shape[: concat.axis])):
        if all(part.rank == len(shape) and part.type.with_dim(axis, shape[axis]).shape == shape for part in parts):
            return b.concat(parts, axis)
    return None


def _axes_after(shape: Shape, rows: Dim, also_end: bool = False) -> list[int]:
    """The axes before which the sizes multiply to `rows`. Joining along any of them interleaves parts alike."""
    return [axis for axis in range(len(shape) + also_end) if dims.product(shape[:axis]) == rows]
