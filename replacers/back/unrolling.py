"""The cost rule for loops. Work is counted in multiply-adds a step."""

from __future__ import annotations

from mo_rnn.dims import Dim

_MOST_TUNED_WORK = 1 << 21  # past it, an iteration's overhead is a few percent
_MOST_STEPS = 8
_STEPS_FOR_FREE_TIME = 4  # fewer, since the time is padded to a multiple of them


def worth_tuning(work: int) -> bool:
    return work < _MOST_TUNED_WORK


def steps_per_iteration(time: Dim, work: int) -> int:
    """For a fixed time, a divisor of it where there is a good one."""
    if not worth_tuning(work) or time == 0:
        return 1
    if not isinstance(time, int):
        return _STEPS_FOR_FREE_TIME
    if time <= _MOST_STEPS:
        return time
    return min(range(_STEPS_FOR_FREE_TIME, _MOST_STEPS + 3), key=lambda steps: (-time % steps, -steps))
