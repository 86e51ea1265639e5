"""Times calls on a machine that may be busy with other work."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TypeAlias

Call: TypeAlias = Callable[[], object]

_SECONDS = 0.5  # of one comparison, unless the fewest rounds take longer
_FEWEST_ROUNDS = 5
LEAST_GAIN = 1.05

typical = statistics.median


def seconds_a_call(call: Call) -> float:
    return typical(seconds for (seconds,) in _rounds([call]))


def gains(incumbent: Call, challenger: Call) -> list[float]:
    """How many times faster the challenger is, round by round."""
    return [old / new for old, new in _rounds([incumbent, challenger])]


def is_clear_win(gains: Sequence[float]) -> bool:
    """Whether the challenger is faster by a margin, and in at least three rounds of four."""
    return typical(gains) >= LEAST_GAIN and statistics.quantiles(gains, method="inclusive")[0] > 1


def _rounds(calls: Sequence[Call]) -> list[list[float]]:
    """Times the calls in turns, so that other work on the machine slows them all alike."""
    rounds: list[list[float]] = []
    deadline = perf_counter() + _SECONDS
    while len(rounds) < _FEWEST_ROUNDS or perf_counter() < deadline:
        rounds.append([_seconds(call) for call in calls])
    return rounds


def _seconds(call: Call) -> float:
    call()  # brings this model's weights back into the cache
    start = perf_counter()
    call()
    return perf_counter() - start
