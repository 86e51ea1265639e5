"""How far rounding alone moves the IR's outputs.

A trained recurrence may be chaotic on random inputs, and a phase may wrap around. No two runtimes then agree.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from .comparison import difference
from .compiled import Arrays, Compiled, Setting

_NUDGE = 2.0**-21  # relative; a few float32 steps, as a sum in another order gives
_FEWEST_BYTES = 256  # smaller constants are settings, such as bounds and scales


def rounding_effects(
    xml: Path, calls: Sequence[Arrays], names: Sequence[str], fed_back: Mapping[str, str], setting: Setting
) -> dict[str, float]:
    """For each named tensor, the error that a change in the last bits of the weights makes."""

    def run(path: Path) -> list[Arrays]:
        return Compiled(path).run(calls, names, fed_back, setting)

    def errors(results: Sequence[Arrays]) -> dict[str, float]:
        return {name: max(difference(name, a[name], b[name]).error for a, b in zip(results, first)) for name in names}

    first = run(xml)
    if any(errors(run(xml)).values()):  # an IR that differs from itself shows nothing about rounding
        return dict.fromkeys(names, 0.0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return errors(run(_nudged_copy(xml, Path(folder))))


def _nudged_copy(xml: Path, folder: Path) -> Path:
    """Whole numbers stay as they are, since they may be positions or counts."""
    copy, generator = Path(shutil.copy(xml, folder)), np.random.default_rng(0)
    binary = shutil.copy(xml.with_suffix(".bin"), folder)
    constants = (data for data in ElementTree.parse(xml).iter("data") if data.get("element_type") == "f32")
    for offset, size in sorted({(int(data.get("offset", 0)), int(data.get("size", 0))) for data in constants}):
        if size >= _FEWEST_BYTES:
            weights = np.memmap(binary, np.float32, "r+", offset, size // 4)
            signs = generator.integers(-1, 2, weights.size, np.int8) * (weights != np.rint(weights))
            weights *= 1 + signs * np.float32(_NUDGE)
            weights.flush()
    return copy
