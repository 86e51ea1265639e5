"""Finds out how often each body runs, and with which inputs, by taking its loop or branch step by step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...extract.port_maps import Slicing, port_map
from ...wiring import Node, Scope
from .measuring import Arguments
from .running import Runtime

_MOST_SAMPLES = 16


class Calls(NamedTuple):
    """How many `runs` a body makes in one call of the model, and the inputs of some of them as `samples`."""

    samples: list[Arguments]
    runs: float


def calls_of_bodies(runtime: Runtime, owner: Node, calls: Calls) -> list[Calls]:
    """The calls of each body of `owner`, given the `calls` of the scope that holds it."""
    read_operands = runtime.reader(owner.scope, [source for source in owner.sources if source])
    operands = [read_operands(arguments) for arguments in calls.samples]
    found = []
    for body in owner.bodies:
        runs = _branch_runs(body, operands) if body.body.branch else _loop_runs(runtime, body, operands)
        samples, count = _sampled(runs)
        found.append(Calls(samples, count * calls.runs / len(calls.samples)))
    return found


def _sampled(runs: Iterator[Arguments]) -> tuple[list[Arguments], int]:
    """A few of the runs, evenly spread, and the number of them all."""
    samples: list[Arguments] = []
    count, stride = 0, 1
    for arguments in runs:
        if count % stride == 0:
            samples.append(arguments)
        if len(samples) > _MOST_SAMPLES:
            samples, stride = samples[::2], stride * 2
        count += 1
    return samples, count


def _branch_runs(body: Scope, calls: list[Arguments]) -> Iterator[Arguments]:
    ports = [argument.port or 0 for argument in port_map(body).arguments]
    for operands in calls:
        if bool(operands[0].all()) == (body.body.branch == "then"):
            yield [operands[port] for port in ports]


def _loop_runs(runtime: Runtime, body: Scope, calls: list[Arguments]) -> Iterator[Arguments]:
    ports, parameters = port_map(body), body.of_type("Parameter")
    run_body = runtime.reader(body, [source for node in body.of_type("Result") for source in node.sources if source])
    for operands in calls:
        results: Arguments = []
        steps = {i: _steps(operands[x.port or 0], x.slicing) for i, x in enumerate(ports.arguments) if x.slicing}
        for iteration in _iterations(body, operands, [len(parts) for parts in steps.values()]):
            arguments = []
            for index, (port, _, result) in enumerate(ports.arguments):
                if port is None:
                    arguments.append(np.full([1] * len(parameters[index].layer.outputs[0].dims), iteration))
                elif index in steps:
                    arguments.append(steps[index][iteration])
                else:
                    arguments.append(results[result] if results and result is not None else operands[port])
            yield arguments
            results = run_body(arguments)
            if ports.condition is not None and not results[ports.condition].all():
                break


def _iterations(body: Scope, operands: Arguments, lengths: list[int]) -> Iterator[int]:
    """Those that the sliced inputs, the trip count and the first condition allow."""
    assert body.owner
    if body.owner.type == "TensorIterator":
        return iter(range(min(lengths, default=1)))
    trip_count, goes_on = int(operands[0].item()), operands[1].all()
    limits = [*lengths, *[trip_count] * (trip_count >= 0), *[0] * (not goes_on)]
    return iter(range(min(limits))) if limits else itertools.count()


def _steps(sequence: np.ndarray, slicing: Slicing) -> list[np.ndarray]:
    """A negative `start` or `end` counts from the end, where -1 is the place after the last element."""
    sequence = np.moveaxis(sequence, slicing.axis, 0)
    low, high = sorted(place + len(sequence) + 1 if place < 0 else place for place in (slicing.start, slicing.end))
    starts = range(low, high - slicing.part_size + 1, abs(slicing.stride) or 1)
    parts = [np.moveaxis(sequence[start : start + slicing.part_size], 0, slicing.axis) for start in starts]
    return parts[::-1] if slicing.stride < 0 else parts
