"""What the extractors of ONNX's ops share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from mo_rnn.plugin import Builder, UnsupportedError, Value, control, extractor, known, ops

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

onnx_op = functools.partial(extractor, "onnx")


def forwards_to(helper: Callable[..., Any]) -> Callable[[Function], Function]:
    """For an extractor whose `**keywords` go to `helper`: its signature lists them, so that others are refused."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: x for name, x in signature.parameters.items() if x.kind is not x.VAR_KEYWORD}
        passed = {name: x for name, x in inspect.signature(helper).parameters.items() if x.kind is x.KEYWORD_ONLY}
        function.__signature__ = signature.replace(parameters=[*(own | passed).values()])  # type: ignore[attr-defined]
        return function

    return decorate


def choice(attribute: str, value: str, meanings: Mapping[str, T]) -> T:
    if value not in meanings:
        raise UnsupportedError(f"{attribute}={value!r} is not supported")
    return meanings[value]


def integers(b: Builder, given: Value | Sequence[int] | None) -> Value:
    """An int64 vector, from what is an attribute in old opsets and an optional input in new ones."""
    return b.vector([] if given is None else given)


def constant_list(vector: Value) -> list[int]:
    return known(vector, "its setting")


def elements(b: Builder, vector: Value) -> tuple[Value, ...]:
    return b.unstack(b.reshape(vector, [-1]), 0)


def along(
    b: Builder, axis: Value, rank: int, compute: Callable[[Builder, int], Value], last: int | None = None
) -> Value:
    """`compute(b, axis)`. An axis that is known only while the model runs gets a branch for each one up to `last`."""
    if isinstance(axis.scalar, int):
        return compute(b, axis.scalar)
    tried = rank - 1 if last is None else last
    if tried <= 0:
        return compute(b, 0)
    chosen = b.add(ops.Equal(), from_front(b, axis, rank), tried)
    return control.branch(
        b, chosen, lambda b: [compute(b, tried)], lambda b: [along(b, axis, rank, compute, tried - 1)]
    )[0]


def from_front(b: Builder, indices: Value, size: Value | int) -> Value:
    """Indices or axes, with the negative ones counted from the end."""
    return b.where(b.add(ops.Less(), indices, 0), indices + b.cast(size, indices.dtype), indices)


def quotient_to_round(b: Builder, dividend: Value, divisor: Value) -> Value:
    """A number that rounds as the quotient does, in any mode. The runtime's plain division may be off at a tie."""
    halves = 2 * dividend / divisor
    return (b.add(ops.Floor(), halves) + b.add(ops.Ceiling(), halves)) / 4
