"""Variable tensors: a recurrent op starts from one, and leaves its last state there."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Size, Value, extractor

from .quantization import snap
from .tensors import Grid


class StateTensor:
    """If it `lasts`, the next call finds what this one leaves, and `initial` (None: zeros) is for the first alone."""

    def __init__(self, name: str, initial: Value | None, grid: Grid | None, lasts: bool) -> None:
        self.name, self.initial, self.grid, self.lasts = name, initial, grid, lasts
        self.current = None if lasts else initial

    def read(self, b: Builder, shape: Sequence[Size]) -> Value:
        if self.current is None:
            # Zeros take the shape that is asked for, so that they follow a batch that the user has changed.
            is_zero = self.initial is None or (self.initial.constant and self.initial.constant.is_all(0))
            initial = b.reshape(self.initial, shape) if self.initial and not is_zero else b.full(shape, 0.0)
            self.current = b.read_state(self.name, initial)
        return self.current

    def write(self, b: Builder, value: Value) -> None:
        self.current = snap(b, value, grid=self.grid) if self.grid else value
        if self.lasts:
            b.assign_state(self.name, self.current)


State = StateTensor | Value


def read(b: Builder, state: State, batch: Size, width: Size) -> Value:
    rows = state.read(b, [batch, width]) if isinstance(state, StateTensor) else state
    return b.reshape(rows, [-1, width])


def write(b: Builder, state: State, value: Value) -> None:
    if isinstance(state, StateTensor):
        state.write(b, value)


@extractor("tflite", "state_tensor")
def state_tensor(b: Builder, initial: Value | None = None, *, name: str, grid: Grid | None, lasts: bool) -> StateTensor:
    return StateTensor(name, initial, grid, lasts)


@extractor("tflite", "state_after")
def state_after(b: Builder, state: StateTensor, *results: Value) -> StateTensor:
    """`results` are those of the op that had the state last, which must be extracted first."""
    return state


@extractor("tflite", "state_value")
def state_value(b: Builder, state: StateTensor, *, shape: Sequence[int]) -> Value:
    return state.read(b, shape)
