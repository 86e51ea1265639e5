"""`--profile`: runs an IR on OpenVINO's CPU runtime, and tells where the time goes.

The runtime counts the time of the outermost layers only, so a loop or a branch is one number. To see inside, each body
is run as a model of its own, on the inputs that it really gets. Its layers then share the time of their loop or branch.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mo_rnn.plugin import ConversionError, last_line

from ...model import Model
from ...wiring import Node, Scope
from ..report import Report
from .inputs import candidate_inputs
from .replay import Calls, calls_of_bodies
from .running import Counter, Runtime, Setting, Timing

__all__ = ["Setting", "profile"]

MOST_OPENED_BODIES = 64  # each must be compiled, and then runs for a while
_MODEL_SECONDS, _BODY_SECONDS = 0.3, 0.05
_MOST_SHOWN_INTEGERS = 4
_RUNS_A_BODY = ("If", "Loop", "TensorIterator")

_MADE_UP = "The inputs are made up. Give your own sizes with --input, or real data with --profile_with FILE.npz."
_NOT_COUNTED = (
    "The runtime counts whole microseconds, so a tiny layer shows no time. Overhead is the runtime's own work on "
    "shapes, copies and iterations."
)
_BODIES_APART = (
    "The runtime does not time the layers inside a loop or a branch. Each body was timed as a model of its own, on the "
    "inputs that it gets, so those times are estimates."
)


def profile(model: Model, asked: str | None, file: Path | None, setting: Setting) -> Report:
    """`asked` is the text of `--input`, and `file` holds inputs. Each time is that within one call of the model."""
    runtime = Runtime(model, setting)
    inputs, timing = _first_that_runs(model, runtime, candidate_inputs(model, asked, file))
    breakdown = _Breakdown(model, runtime)
    layers = breakdown.layers(model.top, Calls([list(inputs.values())], 1), timing, 1)
    return {
        "inputs": _spelled(inputs),
        "precision": timing.precision,
        "threads": timing.threads,
        "microseconds": timing.microseconds,
        "layers": layers,
        "other_microseconds": max(timing.microseconds - _total(layers), 0),
        "idle_bodies": breakdown.idle_bodies,
        "notes": [*[_MADE_UP] * (file is None and not asked), _NOT_COUNTED, *[_BODIES_APART] * bool(breakdown.opened)],
    }


def _first_that_runs(
    model: Model, runtime: Runtime, candidates: Iterable[dict[str, np.ndarray]]
) -> tuple[dict[str, np.ndarray], Timing]:
    failures = []
    for inputs in candidates:
        try:
            return inputs, runtime.time(model.top, [list(inputs.values())], _MODEL_SECONDS)
        except RuntimeError as error:
            failures.append(f"OpenVINO cannot run it with {_spelled(inputs)}: {last_line(error)}")
    raise ConversionError(
        failures[0],
        hint="If the inputs are at fault, give their shapes with --input, or arrays with --profile_with FILE.npz.",
        file=str(model.path),
    )


def _spelled(inputs: dict[str, np.ndarray]) -> str:
    return ",".join(_spelled_input(name, array) for name, array in inputs.items())


def _spelled_input(name: str, array: np.ndarray) -> str:
    """As `--input` takes it. A few integers may be lengths or switches, which decide the time, so they are shown."""
    text = f"{name}[{','.join(map(str, array.shape))}]"
    if array.dtype.kind not in "biu" or not 0 < array.size <= _MOST_SHOWN_INTEGERS:
        return text
    values = " ".join(map(str, array.flat))
    return f"{text}->{values}" if array.size == 1 else f"{text}->[{values}]"


class _Breakdown:
    """Turns the runtime's counters into rows, and gives the row of each loop or branch the rows of its bodies."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._model, self._runtime = model, runtime
        self.opened = 0
        self.idle_bodies: list[tuple[int, int]] = []  # the index of a loop or a branch, and that of its body

    def layers(self, scope: Scope, calls: Calls, timing: Timing, factor: float) -> list[Report]:
        """A row for each counter, the slowest first. `factor` turns a counter into time per call of the model."""
        rows = []
        for counter in sorted(timing.counters, key=lambda counter: -counter.microseconds):
            row = self._row(counter, counter.microseconds * factor)
            node = counter.node
            if node and node.bodies and node.scope is scope and counter.type in _RUNS_A_BODY:
                self._open(node, calls, row)
            elif node and node.bodies:
                row["remark"] = f"the runtime runs it as {counter.type}, with no body to look into"
            elif counter.type in _RUNS_A_BODY:
                row["remark"] = "the runtime runs it as a loop of its own, and hides the inside"
            rows.append(row)
        return rows

    def _row(self, counter: Counter, microseconds: float) -> Report:
        node = counter.node
        return {
            "layer_index": self._model.indices[node] if node else None,
            "name": node.name if node else "(added by the runtime)",
            "type": node.type if node else counter.type,
            "microseconds": microseconds,
            "kernel": counter.kernel,
            "fused": [self._model.indices[other] for other in counter.fused],
            "remark": "",
            "layers": [],
            "other_microseconds": 0,
        }

    def _open(self, owner: Node, calls: Calls, row: Report) -> None:
        if self.opened >= MOST_OPENED_BODIES:
            row["remark"] = f"not looked into: the limit is {MOST_OPENED_BODIES} bodies"
            return
        try:
            inner_calls = dict(zip(owner.bodies, calls_of_bodies(self._runtime, owner, calls)))
            taken = {body: inner for body, inner in inner_calls.items() if inner.runs}
            timings = {body: self._runtime.time(body, inner.samples, _BODY_SECONDS) for body, inner in taken.items()}
        except (RuntimeError, ConversionError) as error:
            row["remark"] = f"not looked into: its body does not run alone ({last_line(error)})"
            return
        self.opened += len(taken)
        self.idle_bodies += [
            (row["layer_index"], index) for index, body in enumerate(owner.bodies) if body not in taken
        ]

        # A body may be slower alone than in its place. Its layers then shrink to the time that their owner took.
        alone = sum(taken[body].runs * x.microseconds for body in taken for x in timings[body].counters)
        shrink = min(1, row["microseconds"] / alone) if alone else 1
        for body, inner in taken.items():
            row["layers"] += self.layers(body, inner, timings[body], inner.runs * shrink)
        row["layers"].sort(key=lambda layer: -layer["microseconds"])
        row["other_microseconds"] = max(row["microseconds"] - _total(row["layers"]), 0)
        row["remark"] = ", ".join(_how_often(body, inner.runs) for body, inner in taken.items()) or "0 iterations"


def _how_often(body: Scope, count: float) -> str:
    times = f"{round(count):,}"
    if body.body.branch:
        return f"takes {body.body.branch}" + f" {times} times" * (times != "1")
    return f"{times} iteration" + "s" * (times != "1")


def _total(rows: list[Report]) -> float:
    return sum(row["microseconds"] for row in rows)
