"""Recognises factors that a model may have computed from its length T, such as 1 / T. A file holds only the number."""

from __future__ import annotations

import math
from typing import NamedTuple

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Value


class FactorForm(NamedTuple):
    """A formula in T: `base ** power`, where the base is T + `offset`.

    With `is_logarithm` the base is log T. With `is_share` it is (T + `offset`) / T, as in an unbiased variance.
    """

    power: float
    offset: int = 0
    is_logarithm: bool = False
    is_share: bool = False

    def value(self, length: int) -> float:
        base = math.log(length) if self.is_logarithm else length + self.offset
        base /= length if self.is_share else 1
        return base**self.power if base > 0 else math.nan

    def build(self, b: Builder, length: Value) -> Value:
        base = b.add(ops.Log(), length) if self.is_logarithm else length + self.offset
        base = base / length if self.is_share else base
        base = b.add(ops.Sqrt(), base) if abs(self.power) == 0.5 else base
        return base if self.power > 0 else 1 / base


_PLAIN = [FactorForm(power) for power in (1, -1, 0.5, -0.5)]
_RARE = [FactorForm(power, *rest) for rest in ((-1, False), (0, True)) for power in (1, -1)]
_UNBIASED = FactorForm(-1, -1, is_share=True)


def factor_form(number: float, length: int) -> FactorForm | None:
    """The formula that gives `number` at this `length`, within the rounding of float16; else None."""
    forms = _PLAIN + _RARE * (length > 3)  # for a shorter one, T - 1 equals too many ordinary constants
    if 3 < length < 1000:  # for a longer one, T / (T - 1) cannot be told from 1
        forms.append(_UNBIASED)
    return next((form for form in forms if length and math.isclose(number, form.value(length), rel_tol=5e-4)), None)
