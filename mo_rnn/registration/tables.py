"""Declares many extractors at once."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..blocks import formulas
from ..ops import Op
from .declarations import Extractor, declared


def extractor_table(format: str, table: Mapping[str, Op | Callable[..., Any]]) -> None:
    """A key lists op types, apart by spaces. Its value is their extractor, or an op that takes their inputs."""
    entries = declared.setdefault(sys._getframe(1).f_globals["__name__"], [])
    for op_types, meaning in table.items():
        function = formulas.of_op(meaning) if isinstance(meaning, Op) else meaning
        entries.extend(Extractor(format, op_type, 0, function) for op_type in op_types.split())
