"""Declares many extractors at once."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..graph.builder import Builder
from ..graph.graph import Value
from ..ops import Op
from ..registration.declarations import Extractor, declared


def extractor_table(format: str, table: Mapping[str, Op | Callable[..., Any]]) -> None:
    """Declares an extractor for each op type in the table's keys, which list them with spaces between.

    A value is an extractor, or an op that takes the source op's inputs as they are.
    """
    caller = sys._getframe(1)
    place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
    entries = declared.setdefault(caller.f_globals["__name__"], [])
    for op_types, meaning in table.items():
        function = _OneOp(meaning, place) if isinstance(meaning, Op) else meaning
        entries.extend(Extractor(format, op_type, 0, function) for op_type in op_types.split())


class _OneOp:
    """The extractor that adds one op. It has no source code of its own, so errors show the `place` of its table."""

    def __init__(self, op: Op, place: str) -> None:
        self.op, self.place = op, place

    def __call__(self, b: Builder, *inputs: Value) -> Value:
        return b.add(self.op, *inputs)

    def __repr__(self) -> str:
        return self.place
