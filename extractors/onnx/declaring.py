"""How the extractors of ONNX's ops are declared, and how they read an attribute that names a mode."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mo_rnn.plugin import UnsupportedError, extractor

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

onnx_op = functools.partial(extractor, "onnx")


def forwards_to(helper: Callable[..., Any]) -> Callable[[Function], Function]:
    """For an extractor whose `**keywords` go to `helper`: its signature lists them, so that others are refused."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: x for name, x in signature.parameters.items() if x.kind is not x.VAR_KEYWORD}
        passed = {name: x for name, x in inspect.signature(helper).parameters.items() if x.kind is x.KEYWORD_ONLY}
        function.__signature__ = signature.replace(parameters=[*(own | passed).values()])  # type: ignore[attr-defined]
        return function

    return decorate


def choice(attribute: str, value: str, meanings: Mapping[str, T]) -> T:
    if value not in meanings:
        raise UnsupportedError(f"{attribute}={value!r} is not supported")
    return meanings[value]
