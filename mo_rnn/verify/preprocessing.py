"""The user's preprocessing, done on arrays, so that the source's own runtime can be the reference.

It shares no code with the rewrite that puts preprocessing into the IR.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import ops
from ..options import ChannelValues, Layout, Options
from ..types.tensor_type import DType
from .file_model import FileModel

T = TypeVar("T")


class _Steps(NamedTuple):
    """What is done to one input, in this order."""

    dtype: DType
    reversed_axes: tuple[int, ...] = ()
    mean: Any = 0
    scale: Any = 1


class Preprocessing:
    """Converts between the source's inputs and raw ones, which are what the IR takes but in the source's layout.

    The inputs in `states` are fed back, so they are not preprocessed.
    """

    def __init__(self, file: FileModel, options: Options) -> None:
        self._file, self._options = file, options
        self._layouts = self._by_port(options.layout)
        self._means, self._scales = self._by_port(options.mean_values), self._by_port(options.scale_values)
        self.states: Collection[str] = ()

    def apply(self, name: str, raw: np.ndarray) -> np.ndarray:
        """Preprocesses a raw array into what the source takes."""
        steps = self._steps(name)
        array = np.flip(raw, steps.reversed_axes) if steps.reversed_axes else raw
        if steps.dtype.kind == "f":
            array = (array.astype(steps.dtype) - steps.mean) / steps.scale
        return np.array(array, steps.dtype, order="C")

    def undo(self, name: str, array: np.ndarray, dtype: DType) -> np.ndarray:
        """A raw array that the means and scales turn into about `array`, so that the model sees its usual range."""
        if array.dtype.kind == "f":
            steps = self._steps(name)
            array = array * steps.scale + steps.mean
            if dtype.kind in "iu":
                array = np.clip(np.rint(array), np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.asarray(array).astype(dtype)

    def to_ir_layout(self, name: str, array: np.ndarray) -> np.ndarray:
        order = self._order(name, array.ndim)
        return np.array(array.transpose(order), order="C") if order else array

    def from_ir_layout(self, name: str, array: np.ndarray) -> np.ndarray:
        return array.transpose(self.in_source_order(name, range(array.ndim)))

    def in_source_order(self, name: str, per_axis: Sequence[T]) -> list[T]:
        order = self._order(name, len(per_axis))
        return [per_axis[order.index(axis)] for axis in range(len(order))] if order else list(per_axis)

    def axis_named(self, name: str, letter: str) -> int | None:
        layout = self._layouts.get(name)
        letters = _spelled_out(layout.source, self._file.inputs[name].rank) if layout else []
        return letters.index(letter) if letter in letters else None

    def _order(self, name: str, rank: int) -> list[int]:
        """For each axis of the IR's tensor, that of the source's. It is empty where nothing is transposed."""
        if not (layout := self._layouts.get(name)) or not layout.target:
            return []
        return list(map(_spelled_out(layout.source, rank).index, _spelled_out(layout.target, rank)))

    def _steps(self, name: str) -> _Steps:
        x, options = self._file.inputs[name], self._options
        if name in self.states:
            return _Steps(x.dtype)
        reversed_axes = self._channel_axes(name, 3)[:1] if options.reverse_input_channels else ()
        mean = self._per_channel(name, self._means[name]) if name in self._means else 0
        scale = self._per_channel(name, self._scales[name]) if name in self._scales else options.scale or 1
        is_scaled = options.scale or name in self._means or name in self._scales
        # An integer input that the model casts at once is processed after the cast, so the source gets floats.
        casts = [user.output.dtype for user in x.users if isinstance(user.op, ops.Convert) and len(x.users) == 1]
        is_cast = is_scaled and x.dtype.kind != "f" and casts and casts[0].kind == "f"
        return _Steps(casts[0] if is_cast else x.dtype, reversed_axes, mean, scale)

    def _channel_axes(self, name: str, channels: int) -> tuple[int, ...]:
        x = self._file.inputs[name]
        axes = (self.axis_named(name, "c"),) if name in self._layouts else (1, x.rank - 1)
        return tuple(axis for axis, size in enumerate(x.shape) if axis in axes and size == channels)

    def _per_channel(self, name: str, item: ChannelValues) -> Any:
        if len(item.values) == 1:
            return item.values[0]
        axis = self._channel_axes(name, len(item.values))[0]
        return np.reshape(item.values, [-1] + [1] * (self._file.inputs[name].rank - 1 - axis))

    def _by_port(self, items: Sequence[ChannelValues | Layout]) -> dict[str, Any]:
        """The items by the name of their port. Items with no name go to the inputs in order."""
        inputs = list(self._file.inputs)
        return {self._file.port_named(x.name) if x.name else inputs[index]: x for index, x in enumerate(items)}


def _spelled_out(layout: Sequence[str], rank: int) -> list[str]:
    """A distinct name for each axis."""
    letters = [x for letter in layout for x in (["?"] * (rank + 1 - len(layout)) if letter == "..." else [letter])]
    unnamed = iter(range(rank))
    return [f"?{next(unnamed)}" if letter == "?" else letter for letter in letters]
