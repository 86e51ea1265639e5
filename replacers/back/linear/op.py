"""The one op that every linear recurrence becomes."""

from __future__ import annotations

from enum import Enum
from typing import Any, Generic, NamedTuple, TypeVar

from mo_rnn.plugin import TensorType, ops

T = TypeVar("T")


class Kind(Enum):
    """The update that one step makes. In the formulas, ' is a transpose."""

    DIAGONAL = "diagonal scan"  # h = decay h + value
    ROTATION = "rotation scan"  # the same for two coupled states, with a 2 by 2 matrix of decays
    MAXIMUM = "running maximum"  # h = max(decay + h, value)
    ATTENTION = "linear attention"  # S = decay S + key value', with one decay for each head or for each key channel
    SELECTIVE = "selective scan"  # S = exp(decay rates) S + key value'
    DELTA = "delta rule"  # S = decay S, and then S += key (strength (value - eraser' S))'

    @property
    def has_matrix(self) -> bool:
        return self in (Kind.ATTENTION, Kind.SELECTIVE, Kind.DELTA)


class Ports(NamedTuple, Generic[T]):
    """The inputs of a recurrence with a matrix state, for batch N, time T, H heads, K key and V value channels.

    N may be 1 in every port except `initial`. H may be 1 in every port except `initial` and `values`.
    """

    initial: T  # [N, H, K, V]
    values: T  # [N, T, H, 1, V]
    keys: T  # [N, T, H, K, 1]
    queries: T  # [N, T, H, 1, K]
    decays: T  # [N, T, H, K or 1, V or 1]
    rates: T | None = None  # [H, K, V]
    erasers: T | None = None  # [N, T, H, 1, K]
    strengths: T | None = None  # [N, T, H, 1, 1]


class Parts(NamedTuple, Generic[T]):
    """The inputs of an elementwise recurrence of one or two states. Values and decays broadcast to the states."""

    initial: list[T]  # [N, ...] for each state
    values: list[T]  # [N, T, ...] for each state
    decays: list[T]  # [N, T or 1, ...] for each pair of a next and a current state, row by row

    @classmethod
    def of(cls, kind: Kind, inputs: Any) -> Parts[T]:
        count = 2 if kind is Kind.ROTATION else 1
        return cls(list(inputs[:count]), list(inputs[count : 2 * count]), list(inputs[2 * count :]))


class LinearRecurrence(ops.Op):
    """Runs a recurrence forward over batch-major sequences.

    With a matrix state, it takes `Ports`. It returns each step's query times the state, and the last state.

    Otherwise it takes `Parts`. It returns one sequence for each state with its values after every step, and then one
    for each state with its values before every step.
    """

    kind: Kind
    reads_before: bool = False  # whether the query reads the state before the step updates it

    def infer(self, *inputs: Any) -> tuple[TensorType, ...]:
        if self.kind.has_matrix:
            ports: Ports[TensorType] = Ports(*inputs)
            return ports.values.with_dim(0, ports.initial.shape[0]), ports.initial
        parts: Parts[TensorType] = Parts.of(self.kind, inputs)
        return tuple(x.with_shape((x.shape[0], parts.values[0].shape[1], *x.shape[1:])) for x in parts.initial * 2)
