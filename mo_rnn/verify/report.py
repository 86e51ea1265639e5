"""How two tensors differ, and what the user is told."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Difference(NamedTuple):
    tensor: str
    error: float
    detail: str = ""


def difference(tensor: str, got: np.ndarray, expected: np.ndarray) -> Difference:
    """The largest error, relative to the largest expected value above 1. For ids and flags, the share that differs."""
    if got.shape != expected.shape:
        return Difference(tensor, math.inf, f"its shape is {list(got.shape)}, not {list(expected.shape)}")
    equal = (got == expected) | ((got != got) & (expected != expected))
    if equal.all():
        return Difference(tensor, 0.0)
    if got.dtype.kind == "f" or got.dtype.name in ("int8", "uint8"):
        with np.errstate(invalid="ignore"):
            errors = np.where(equal, 0, np.abs(got.astype(np.float64) - expected))
        errors = np.where(np.isnan(errors), math.inf, errors)
        error = errors.max() / np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=1)
    else:
        errors, error = ~equal, 1 - equal.mean()
    worst = np.unravel_index(errors.argmax(), errors.shape)
    place = f"at {[int(index) for index in worst]} " if worst else ""
    return Difference(tensor, float(error), f"{place}it is {got[worst]:.6g}, not {expected[worst]:.6g}")


class Report(NamedTuple):
    oracle: str  # what the IR was compared with
    trials: Sequence[str]
    error: float
    tolerance: float
    notes: Sequence[str] = ()
    divergence: Difference | None = None  # the first tensor that is out of tolerance
    node: str = ""  # the source's node that computes it
    default_precision: tuple[str, float] | None = None  # its name and the error there, unless it is f32

    @property
    def passed(self) -> bool:
        return self.divergence is None

    def __str__(self) -> str:
        verdict = "Verified against" if self.passed else "Verification failed: the IR differs from"
        lines = [f"{verdict} {self.oracle}: largest error {self.error:.2g}, tolerance {self.tolerance:g}."]
        if self.divergence:
            tensor, _, detail = self.divergence
            lines.append(f'The first tensor that diverges is "{tensor}"{self.node and ", from "}{self.node}: {detail}.')
        lines += [f"Inputs: {title}" for title in self.trials]
        if self.default_precision:
            precision, error = self.default_precision
            lines.append(
                f"At this CPU's default precision, {precision}, the error is {error:.2g}. "
                "INFERENCE_PRECISION_HINT=f32 gives the figure above."
            )
        return "\n  ".join([*lines, *self.notes])
