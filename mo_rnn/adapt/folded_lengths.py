"""Refuses a new length for an unrolled model that uses its length in a way that folds away at the file's own.

The steps are rolled up at the file's sizes. There `y[:, -10:]` of 7 steps is y itself, and `y.size(1) + 3` is 10. So
the model is extracted once more, with a symbol for the length, only to see such uses.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from typing import TypeAlias

from .. import ops
from ..analysis.roles import InputAxis
from ..analysis.step_picks import FEWEST_STEPS
from ..errors import OptionError
from ..graph.builder import Builder
from ..graph.graph import Graph, Node, Value
from ..options import Between, Dimension, Options
from ..types import dims
from ..types.dims import Dim
from ..types.tensor_type import TensorType
from .rolled import is_kept

Lengths: TypeAlias = Mapping[dims.Symbol, int]

_LONG = 1 << 24  # stands for a length without a bound


class _Share(Enum):
    """How much of a tensor a Slice takes."""

    NONE = 0
    SOME = 1
    ALL = 2


def _lengths(graph: Graph, sizes: Mapping[InputAxis, Dimension]) -> Lengths:
    """For the symbol of each axis, the largest size that `sizes` allows."""
    shapes = {node.op.name: node.output.shape for node in graph.parameters}
    lengths: dict[dims.Symbol, int] = {}
    for (name, axis), size in sizes.items():
        largest = size.high if isinstance(size, Between) else size
        if name in shapes:
            lengths |= dict.fromkeys(dims.symbols(shapes[name][axis]), largest or _LONG)
    return lengths


class FreeLengths:
    """Watches an extraction, and gives the free length back to each join of all steps and each cut to the old length.

    Their readers then show it. The graph has the right types but not the right values.
    """

    def __init__(self, old_sizes: Mapping[InputAxis, Dimension], follow: Collection[str]) -> None:
        self._old_sizes, self._follow = old_sizes, follow
        self._picked: dict[Dim, None] = {}  # the sizes of the axes that single steps were taken from
        self._seen: dict[Dim, None] = {}  # all free sizes so far

    def __call__(self, b: Builder, op: ops.Op, inputs: Sequence[Value], result: Value) -> Value:
        if b.parent:
            return result
        if isinstance(op, ops.Gather | ops.Slice) and isinstance(inputs[1].scalar, int):
            self._picked[inputs[0].shape[op.axis]] = None
        if isinstance(op, ops.Concat | ops.Slice):
            olds = _lengths(b.graph, self._old_sizes)
            if isinstance(op, ops.Concat):
                length = self._length_of_join(inputs, op.axis, olds)
            else:
                length = self._length_of_cut(inputs[0].shape[op.axis], result.shape[op.axis], olds)
            if length is not None:
                plain = Builder(b.graph, b.origin)
                return plain.gather(result, plain.arange(length), op.axis)
        self._seen |= {size: None for size in result.shape if not isinstance(size, int)}
        return result

    def _length_of_join(self, parts: Sequence[Value], axis: int, olds: Lengths) -> Dim | None:
        if not _are_steps(parts) or not isinstance(width := parts[0].shape[axis], int):
            return None
        length = _coming_to(len(parts), self._picked, olds)
        return None if length is None else length * width

    def _length_of_cut(self, whole: Dim, part: Dim, olds: Lengths) -> Dim | None:
        """For a cut that stops growing at the old length, if that cut may follow a new one."""
        steps = _cap(part, olds)
        may_follow = "*" in self._follow or dims.substitute(whole, olds) != steps
        return _coming_to(steps, self._seen, olds) if steps and may_follow else None


def _coming_to(steps: int, candidates: Iterable[Dim], olds: Lengths) -> Dim | None:
    """An input's length, or else the first of the `candidates`, that comes to these `steps` in the file."""
    sizes = [*(dims.Expr({(symbol,): 1}) for symbol in olds), *candidates]
    return next((size for size in sizes if _depends(size, olds) and dims.substitute(size, olds) == steps), None)


def _cap(size: Dim, olds: Lengths) -> int | None:
    """The number of steps that `size` has in the file, if it has no more at any greater length."""
    count = dims.substitute(size, olds)
    is_capped = _depends(size, olds) and dims.substitute(size, dict.fromkeys(olds, _LONG)) == count
    return count if is_capped and isinstance(count, int) and count >= FEWEST_STEPS else None


def _are_steps(parts: Sequence[Value]) -> bool:
    if len(parts) < FEWEST_STEPS or parts[-1].type.content is not None or parts[-1].constant:
        return False
    return len({x.shape for x in parts}) == 1 and parts[-1].node.op == parts[-2].node.op


def check_length_not_folded(
    literal: Graph,
    old_sizes: Mapping[InputAxis, Dimension],
    new_sizes: Mapping[InputAxis, Dimension],
    options: Options,
) -> None:
    """`literal` is the unrolled model, extracted under `FreeLengths` with symbols for the changed sizes."""
    olds = _lengths(literal, old_sizes)
    news = {symbol: max(size, olds[symbol]) for symbol, size in _lengths(literal, new_sizes).items()}
    for node in literal.all_nodes():
        if any(_varies(number, olds, news) for number in _numbers_read(node)):
            cause = "it computes with the length, and unrolled steps can be rolled up only at the file's own"
            raise OptionError(cause, node=node.origin.label, hint="Export the model with a loop, or at the new length.")
        if not isinstance(node.op, ops.Slice):
            continue
        if _cut_folds_away(node, olds, news):
            _check_cut_follows(node, dims.substitute(node.inputs[0].shape[node.op.axis], olds), options.resize_follow)
        elif news != olds:
            _check_trim_starts_at_front(node, olds, options.resize_keep)


def _check_trim_starts_at_front(cut: Node, olds: Lengths, kept: Collection[str]) -> None:
    """Only `y[:T]` follows a new length by itself. A trim such as `y[2 : T + 2]` would keep the old one in silence."""
    steps, start = _cap(cut.output.shape[cut.op.axis], olds), cut.inputs[1].scalar
    if steps in olds.values() and cut.op.step == 1 and start != 0 and not is_kept(cut, kept):
        cause = f"it cuts {steps} steps out of a longer sequence, and that number may be the file's length"
        hint = 'Export the model with a free length, or keep these steps with --resize_keep "*".'
        raise OptionError(cause, node=cut.origin.label, hint=hint)


def _check_cut_follows(node: Node, steps: Dim, follow: Collection[str]) -> None:
    """A cut to just the file's number of `steps` may have been a cut to the length. Any other is lost."""
    ends = (steps, -steps) if node.op.step > 0 else (steps - 1, -steps - 1)
    if not any(x.scalar in ends for x in node.inputs[1:]):
        raise OptionError(
            "its cut shows only at greater lengths than the file's, at which the unrolled steps are rolled up",
            node=node.origin.label,
            hint="Export the model with a loop or at a greater length, or bound the length as in x[1,1..512,8].",
        )
    if "*" not in follow:
        cause = f"it cuts the sequence to {steps} steps, and that number may be the author's"
        raise OptionError(cause, node=node.origin.label, hint='Add --resize_follow "*" to take all steps.')


def _depends(size: Dim, lengths: Lengths) -> bool:
    return any(symbol in lengths for symbol in dims.symbols(size))


def _varies(size: Dim, olds: Lengths, news: Lengths) -> bool:
    """One step more is tried too, since a remainder may come out the same at both lengths."""
    one_more = {symbol: old + 1 for symbol, old in olds.items()}
    return len({dims.substitute(size, lengths) for lengths in (olds, one_more, news)}) > 1


def _numbers_read(node: Node) -> list[Dim]:
    """The sizes that it takes as a float or as an amount of padding. No type brings those back at a new length."""
    if isinstance(node.op, ops.Convert) and node.output.dtype.kind == "f":
        return list(node.inputs[0].type.content or ())
    if isinstance(node.op, ops.Pad):
        return [amount for x in node.inputs[1:3] for amount in x.type.content or ()]
    if isinstance(node.op, ops.Concat):
        return [x.shape[node.op.axis] for x in node.inputs if x.made_by(ops.Broadcast)]
    return []


def _cut_folds_away(node: Node, olds: Lengths, news: Lengths) -> bool:
    """Whether a Slice takes all or nothing, or stays within one part of a Concat, only at the old lengths."""
    if abs(node.op.step) != 1 or not _depends(node.inputs[0].shape[node.op.axis], olds):
        return False
    old, new = _shares(node, olds), _shares(node, news)
    is_trivial = sum(share is not _Share.NONE for share in old) <= 1
    # A delay joins zeros to the front and cuts back to the length, which the file may hold as a number.
    cuts_to_length = node.inputs[1].scalar == 0 and node.inputs[2].scalar in olds.values()
    is_delay = cuts_to_length and not _depends(_parts(node)[0].shape[node.op.axis], olds)
    return is_trivial and (is_delay or any(before != after for before, after in zip(old, new)))


def _parts(cut: Node) -> Sequence[Value]:
    """The tensors that a Slice's input is joined of along its axis."""
    x = cut.inputs[0]
    return x.node.inputs if x.node.op == ops.Concat(cut.op.axis) else [x]


def _shares(node: Node, lengths: Lengths) -> list[_Share]:
    """What a Slice takes of each of its `_parts`. The list is empty if the data decide that."""
    parts, axis = _parts(node), node.op.axis
    span = node.op.span(node.inputs[0].type, *(_bound_at(bound, lengths) for bound in node.inputs[1:]))
    sizes = [dims.substitute(size, lengths) for size in (*(span or ()), *(part.shape[axis] for part in parts))]
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) < len(parts) + 2:
        return []
    start, stop, *widths = numbers
    if node.op.step < 0:
        start, stop = stop + 1, start + 1
    edges = itertools.pairwise([0, *itertools.accumulate(widths)])
    taken = [min(stop, end) - max(start, begin) for begin, end in edges]
    return [_Share.NONE if n <= 0 else _Share.ALL if n == width else _Share.SOME for n, width in zip(taken, widths)]


def _bound_at(bound: Value, lengths: Lengths) -> TensorType:
    """The sign of a bound such as `-7 % length` is known only at a given length."""
    content = bound.type.content and tuple(dims.substitute(index, lengths) for index in bound.type.content)
    return TensorType(bound.dtype, bound.shape, content)
