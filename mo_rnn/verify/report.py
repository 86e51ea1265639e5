"""The report of a verification, and its text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..terminal import printable
from .comparison import Difference


class Remarks:
    """Collects, without repeats, what was left unchecked and the other notes for the report."""

    def __init__(self) -> None:
        self.unchecked: list[str] = []
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def not_checked(self, what: str) -> None:
        self.unchecked += [what] * (bool(what) and what not in self.unchecked)


class Report(NamedTuple):
    oracle: str  # what the IR was compared with
    trials: Sequence[str]
    error: float
    tolerance: float
    notes: Sequence[str] = ()
    divergence: Difference | None = None  # the first tensor that is out of tolerance
    node: str = ""  # the source's node that computes it
    default_precision: tuple[str, float] | None = None  # its name and the error there, unless it is f32
    unchecked: Sequence[str] = ()  # what no independent reference has confirmed
    unvaried: Sequence[str] = ()  # the outputs that were the same whatever the inputs
    labels: Mapping[str, tuple[int, int]] = {}  # for class scores, how many top labels agree, and of how many
    is_strict: bool = False

    @property
    def passed(self) -> bool:
        return self.divergence is None and not (self.is_strict and (self.unchecked or self.unvaried))

    @property
    def verified(self) -> bool:
        """Whether it passed, with every call checked against an independent reference."""
        return self.passed and not self.unchecked

    def __str__(self) -> str:
        lines = [self._verdict()]
        if self.divergence:
            tensor, _, detail = self.divergence
            lines.append(f'The first tensor that diverges is "{tensor}"{self.node and ", from "}{self.node}: {detail}.')
        lines += [f"Not checked: {what.rstrip('.')}." for what in self.unchecked]
        lines += [f'The output "{name}" never varied, so its agreement shows little.' for name in self.unvaried]
        lines += [f'The top label of "{name}" agrees in {n} of {total}.' for name, (n, total) in self.labels.items()]
        lines += [f"Inputs: {title}" for title in self.trials]
        if self.default_precision:
            precision, error = self.default_precision
            lines.append(
                f"At this CPU's default precision, {precision}, the error is {error:.2g}. "
                "INFERENCE_PRECISION_HINT=f32 gives the figure above."
            )
        return "\n  ".join([*lines, *self.notes])

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """IPython shows the report as it prints."""
        printer.text(printable(str(self)))

    def _verdict(self) -> str:
        figures = f"{self.oracle}: largest error {self.error:.2g}, tolerance {self.tolerance:g}."
        if self.divergence:
            return f"Verification failed: the IR differs from {figures}"
        if not self.passed:
            return "Verification failed: --verify_strict needs all of the IR checked, on outputs that vary."
        if not self.trials:
            return "Not verified: nothing could be compared."
        return f"{'Verified' if self.verified else 'Checked in part'} against {figures}"
