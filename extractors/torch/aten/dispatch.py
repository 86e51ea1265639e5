"""Calls an op's extractor, or what stands in for it on plain numbers, complex numbers and packed sequences."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from mo_rnn.plugin import Builder, UnsupportedError, Value

from .complex import is_complex, on_complex
from .numbers import ON_NUMBERS, on_numbers
from .packed import is_packed, on_packed

# These say where a tensor lies, and not what it holds.
PLACEMENT = frozenset(("layout", "device", "pin_memory", "memory_format", "non_blocking", "requires_grad"))
# These take a tensor of rank 0 for a vector of one element, and give tensors of rank 0.
_ALONG_AN_AXIS = frozenset(
    """all any argmax argmin argsort cummax cumprod cumsum flip log_softmax _log_softmax logcumsumexp max median min
    softmax _softmax sort topk""".split()
)


class Call(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]

    def compute(self, b: Builder) -> Any:
        name, function, arguments, keywords = self
        keywords = {key: value for key, value in keywords.items() if key not in PLACEMENT}
        if name in ON_NUMBERS and all(isinstance(x, int | float) for x in arguments) and not keywords:
            return on_numbers(name, arguments)
        if is_packed(name, arguments):
            return on_packed(b, name, function, arguments, keywords)
        if is_complex(name, arguments, keywords):
            return on_complex(b, name, function, arguments, keywords)
        if name in _ALONG_AN_AXIS and _is_on_one_scalar(arguments):
            on_vector = self._replace(arguments=[b.unsqueeze(arguments[0], 0), *arguments[1:]])
            return _as_scalars(b, on_vector.compute(b))
        try:
            return function(b, *arguments, **keywords)
        except TypeError:
            try:
                inspect.signature(function).bind(b, *arguments, **keywords)
            except TypeError as mismatch:
                raise UnsupportedError(f"this form of the op is not supported: {mismatch}") from None
            raise


def _is_on_one_scalar(arguments: list[Any]) -> bool:
    return [x.rank for x in arguments if isinstance(x, Value)] == [0] and isinstance(arguments[0], Value)


def _as_scalars(b: Builder, result: Any) -> Any:
    if type(result) is tuple:
        return tuple(_as_scalars(b, x) for x in result)
    return b.reshape(result, []) if isinstance(result, Value) else result


def without_in_place(name: str) -> tuple[str, bool]:
    """The op that computes what `name` does, and whether `name` writes that into its first argument."""
    if name in ("__iand__", "__ior__", "__ixor__"):
        return name.replace("__i", "__"), True
    is_in_place = name.endswith("_") and not name.endswith("__")
    return name.removesuffix("_") if is_in_place else name, is_in_place
