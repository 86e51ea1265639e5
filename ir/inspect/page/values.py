"""A constant in words: all its values if it is small, or else its statistics and its first values."""

from __future__ import annotations

import sys

import numpy as np

from mo_rnn.plugin import ModelError

from ...model import Model
from ...wiring import Node
from ..report import Report, weight_report
from ..screens import show_statistics

MOST_VALUES = 64
MOST_READ_BYTES = 1 << 28  # for the statistics of one page
_FIRST_VALUES = 8


class Values:
    def __init__(self, model: Model) -> None:
        self._model, self._bytes_left = model, MOST_READ_BYTES
        self._known: dict[tuple[object, ...], Report] = {}  # constants share their data

    def of(self, constant: Node) -> Report:
        try:
            extent = self._model.extent(constant)
        except ModelError:  # the checks report it
            return {}
        if not extent.numpy_type:
            return {"statistics": f"The page cannot unpack {extent.element_type}."}
        if extent not in self._known:
            self._known[extent] = self._read(constant)
        return self._known[extent]

    def _read(self, constant: Node) -> Report:
        elements = self._model.elements(constant).array()
        if not elements.size:
            return {"values": "[]"}
        if elements.size <= MOST_VALUES:
            shape = self._model.extent(constant).shape
            # NumPy 1 has at most 32 axes.
            return {"values": _spelled(elements.reshape(shape) if len(shape) <= 32 else elements)}
        first = f"{_spelled(elements[:_FIRST_VALUES])[:-1]}, ...]"
        if elements.nbytes > self._bytes_left:
            return {
                "first": first,
                "statistics": "The model is large, so only `mo_rnn inspect --layer` gives its statistics.",
            }
        self._bytes_left -= elements.nbytes
        return {"first": first, "statistics": show_statistics(weight_report(self._model, constant))}


def _spelled(array: np.ndarray) -> str:
    spell = str if array.dtype.kind in "biu" else lambda value: f"{float(value):.6g}"
    return np.array2string(array, sys.maxsize, separator=", ", formatter={"all": spell})
