"""Turns whatever an extractor or a replacer raises into our error, with the node that it was working on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import ConversionError, ModelError
from .graph import Origin


def located(error: Exception, function: Callable[..., Any], origin: Origin) -> ConversionError:
    if not isinstance(error, ConversionError):
        cause = error
        error = ModelError(f"cannot be converted: {type(cause).__name__}: {cause}")
        error.__cause__ = cause
    if origin.name and not error.node:
        error.node = str(origin)
    return error
