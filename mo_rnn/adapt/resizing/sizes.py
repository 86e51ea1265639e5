"""The sizes that the file fixes and the user frees or changes. During extraction, each is a symbol."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ...errors import OptionError
from ...graph.graph import Value
from ...options import Between, Dimension
from ...types import dims
from ...types.dims import Dim
from ...types.regrouping import Place


class Resized:
    """The symbols of the resized axes. `dim in resized` tells whether a dimension depends on one.

    `declared` holds each symbol's size in the file, and `wanted` its new size unless it stays free.
    """

    def __init__(self) -> None:
        self.declared: dict[dims.Symbol, int] = {}
        self.wanted: dict[dims.Symbol, int] = {}
        self.old_sizes: dict[dims.Symbol, Dim] = {}  # `declared`, and the lengths of the stacks of `while` loops
        self._named: dict[str, Dim] = {}  # the free sizes that the user has named, which all inputs share

    def input_axis(self, name: str, declared: int | None, wanted: Dimension) -> Dim:
        """The size that an input's axis has during extraction. It is a symbol wherever it differs from the file's."""
        size = input_dim(name, wanted)
        if isinstance(wanted, Between) and wanted.name:
            size = self._named.setdefault(wanted.name, size)
        if declared is None or declared == size:
            return size
        dim = dims.unknown(name, of_input=True) if isinstance(size, int) else size
        (symbol,) = dims.symbols(dim)
        if self.declared.setdefault(symbol, declared) != declared:
            raise OptionError(
                f"--input gives one name to sizes that the file fixes at {self.declared[symbol]} and {declared}"
            )
        self.old_sizes[symbol] = declared
        if isinstance(size, int):
            self.wanted[symbol] = size
        return dim

    @property
    def lengths(self) -> list[Dim]:
        return [dims.Expr({(symbol,): 1}) for symbol in self.declared]

    def symbols_in(self, dim: Dim) -> list[dims.Symbol]:
        return [symbol for symbol in dims.symbols(dim) if symbol in self.declared]

    def __contains__(self, dim: Dim) -> bool:
        return not isinstance(dim, int) and any(symbol in self.old_sizes for symbol in dims.symbols(dim))

    def comes_first(self, dim: Dim) -> bool:
        """Whether every resized axis in `dim` is axis 0 of its input."""
        return all(symbol.name.endswith(".0") for symbol in self.symbols_in(dim))

    @property
    def doubled(self) -> dict[dims.Symbol, int]:
        return {symbol: 2 * size for symbol, size in self.declared.items()}

    def touches(self, x: Value | None) -> bool:
        return x is not None and any(dim in self for dim in x.shape)

    def old(self, dim: Dim) -> Dim:
        """The value that `dim` has at the file's sizes."""
        return dims.substitute(dim, self.old_sizes)

    def old_place(self, place: Place) -> Place:
        return Place(place.axis, self.old(place.size), self.old(place.inner))

    def is_padded_step(self, dim: Dim) -> bool:
        """Whether `dim` is a length that was 1 in the file, plus some padding."""
        old = self.old(dim)
        return dim in self and isinstance(old, int) and old > 1 and dims.as_atom(dim - (old - 1)) is not None

    def describe(self, symbols: Iterable[dims.Symbol]) -> str:
        places = (symbol.name.rsplit(".", 1) + [str(self.declared[symbol])] for symbol in dict.fromkeys(symbols))
        return " or ".join(f"axis {axis} of {name!r} to {size}" for name, axis, size in places)


def input_dim(name: str, size: Dimension) -> Dim:
    """The graph's dimension for a size that the user gives: a number, or a new symbol with its bounds."""
    if isinstance(size, int):
        return size
    low, high, _ = size or Between()
    return dims.unknown(name, low, math.inf if high is None else high, of_input=True)
