"""What `--compress_to_int8` has done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..options import Int8Plan

_WIDEST_NAME = 60


class LayerReport(NamedTuple):
    name: str
    weights: int
    form: str
    error: float  # of the model's outputs, with this layer alone in that form


class Compression(NamedTuple):
    """The result of the search. Errors are relative to the IR in floats, measured as `--verify` measures them."""

    plan: Int8Plan
    layers: Sequence[LayerReport]
    error: float
    tolerance: float
    sizes: tuple[int, int]  # of the .bin, before and after
    seconds: tuple[float, float]  # of a call on one thread, before and after
    samples: str

    def __str__(self) -> str:
        (old_size, new_size), (old_time, new_time) = self.sizes, self.seconds
        layers = [(_shortened(x.name), f"{x.weights:,}", x.form, f"{x.error:.4f}") for x in self.layers]
        model = [
            ("floats", f"{old_size / 1e6:.2f} MB", f"{old_time * 1000:.3f} ms", "0"),
            ("int8", f"{new_size / 1e6:.2f} MB", f"{new_time * 1000:.3f} ms", f"{self.error:.4f}"),
        ]
        return "\n".join(
            [
                f"Compressed to int8 within {self.tolerance:g}, measured on {self.samples}",
                *_table(
                    [("layer", "weights", "form", "error"), *layers, ("model", "size", "latency", "error"), *model]
                ),
            ]
        )


def _shortened(name: str) -> str:
    return name if len(name) <= _WIDEST_NAME else f"...{name[3 - _WIDEST_NAME :]}"


def _table(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
