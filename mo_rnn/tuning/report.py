"""What `--tune` has found."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..options import Options
from ..verify.compiled import Setting
from .timing import LEAST_GAIN


class Finding(NamedTuple):
    """The outcome of one change. `gain` is its speed-up over the best before it, or None if there was a `problem`."""

    change: str
    gain: float | None = None
    is_kept: bool = False
    problem: str = ""

    def __str__(self) -> str:
        if self.gain is None:
            return f"{self.change}: {self.problem}"
        verdict = ", kept" if self.is_kept else ", but not steadily" * (self.gain >= LEAST_GAIN)
        return f"{self.change}: {self.gain:.2f}x{verdict}"


class Tuning(NamedTuple):
    options: Options  # the fastest
    setting: Setting
    shapes: str  # of the timed inputs
    seconds: float  # of a call, before any change
    findings: Sequence[Finding]

    @property
    def flags(self) -> list[str]:
        """The words of a command line that give the same IR without timing."""
        forms = [f"{layer}={form}" if layer else form for layer, form in self.options.forms]
        lists = {"--forms": forms, "--disable_replacers": self.options.disable_replacers}
        return [f"{flag}={','.join(items)}" for flag, items in lists.items() if items]

    def __str__(self) -> str:
        threads = f"{self.setting.threads} thread{'s' * (self.setting.threads != 1)}"
        heading = f"Tuned in {self.setting.precision} on {threads}, with {self.shapes}"
        lines = [f"{heading}: {self.seconds * 1000:.3f} ms a call before any change"]
        lines += [f"  {finding}" for finding in self.findings]
        if not any(finding.is_kept for finding in self.findings):
            return "\n".join([*lines, "No change is clearly faster, so the IR is the same without --tune."])
        return "\n".join([*lines, f"For the same IR without timing, replace --tune with: {shlex.join(self.flags)}"])
