"""Times the calls of a compiled model and each op in them, on a machine that may be busy with other work.

The slow first calls and the pauses that other processes cause can only raise a mean. So the fastest call counts. The
runtime's counters are read several times, and the lowest mean of any stretch of calls counts.
"""

from __future__ import annotations

import itertools
import math
import statistics
import time
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Arguments: TypeAlias = list[np.ndarray]

_FEWEST_ROUNDS = 3


class _Reading(NamedTuple):
    """For each op the runtime keeps one number: its mean over all `calls` so far, rounded down to a microsecond."""

    calls: int
    means: dict[str, float]


def measure(request: Any, samples: list[Arguments], seconds: float) -> tuple[float, dict[str, float]]:
    """The microseconds of a call, and those of each op in it. It runs for that many `seconds` of processor time."""
    run(request, samples[0])
    readings: list[_Reading] = []
    call, deadline = math.inf, time.process_time() + seconds
    for rounds in itertools.count(1):
        call = min(call, statistics.fmean(_latency(request, x, is_new=len(samples) > 1) for x in samples))
        is_last = rounds >= _FEWEST_ROUNDS and time.process_time() > deadline
        if is_last or rounds.bit_count() == 1:  # each time the calls have doubled
            means = {op.node_name: op.real_time.total_seconds() * 1e6 for op in request.profiling_info}
            readings.append(_Reading(1 + rounds * len(samples), means))
        if is_last:
            break

    stretches = list(itertools.combinations(readings, 2))
    lowest = {op: min(_mean_between(early, late, op) for early, late in stretches) for op in readings[0].means}
    shrink = min(1, call / (sum(lowest.values()) or call))  # the parts may not exceed the whole
    return call, {op: mean * shrink for op, mean in lowest.items()}


def _latency(request: Any, arguments: Arguments, is_new: bool) -> float:
    """The microseconds of one call. The request still holds the arguments of the last one."""
    request.infer(_inputs(request, arguments) if is_new else None, share_outputs=True)
    return request.latency * 1000


def _mean_between(early: _Reading, late: _Reading, op: str) -> float:
    """The most that the op's mean can have been in the stretch, given the rounding; or else its mean so far."""
    most = late.calls * (late.means[op] + 1) - early.calls * early.means[op]
    return max(min(most // (late.calls - early.calls), late.means[op]), 0)


def run(request: Any, arguments: Arguments) -> None:
    request.start_async(_inputs(request, arguments))  # a synchronous call may hide its errors
    request.wait()


def _inputs(request: Any, arguments: Arguments) -> Arguments:
    ports = request.model_inputs
    return [np.array(array, port.element_type.to_dtype(), order="C") for array, port in zip(arguments, ports)]
