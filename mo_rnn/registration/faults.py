"""Turns an error in a plugin into a `ConversionError` that names the node, and the plugin's file and line."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ..errors import ConversionError, ModelError, PluginError
from .declarations import declared


def located(error: Exception, function: Callable[..., Any], node: str = "") -> ConversionError:
    """The `ConversionError` to raise in place of `error`, which came out of `function`."""
    place = place_in_plugin(error) or (place_of(function) if from_plugin(function) else None)
    if isinstance(error, ConversionError):
        result = error
        if place and not result.hint:
            result.hint = f"This comes from the plugin at {place}."
    else:
        blame = f"the plugin at {place} failed" if place else "cannot be converted"
        result = (PluginError if place else ModelError)(f"{blame}: {type(error).__name__}: {error}")
        result.__cause__ = error
    result.node = result.node or node
    return result


def place_in_plugin(error: BaseException) -> str | None:
    """The file and line at which the error last passed through a plugin that is not built in."""
    return _last_place(error, {_package(module) for module in declared} - {"mo_rnn"})


@contextlib.contextmanager
def blamed_on(function: Callable[..., Any]) -> Iterator[None]:
    """Reports an error in the block as one of `function`, which works on the whole model and not on a node.

    An `OSError` of a built-in function, such as a full disk, is left as it is.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and not from_plugin(function):
            raise
        raise located(error, function)  # noqa: B904  (it keeps the cause)


@contextlib.contextmanager
def failed_to_load(plugin: str, package: str) -> Iterator[None]:
    """Reports an error in the block, which imports `package`, as a plugin that failed to load."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError):
            place, cause = f"{error.filename}:{error.lineno}", f"SyntaxError: {error.msg}"
        else:
            place = _last_place(error, [_package(package)]) or plugin
            cause = error.cause if isinstance(error, ConversionError) else f"{type(error).__name__}: {error}"
        raise PluginError(f"the plugin at {place} failed to load: {cause}") from error


def from_plugin(function: Callable[..., Any]) -> bool:
    """Whether `function` comes from a plugin that is not built in."""
    return hasattr(function, "__code__") and _package(function.__module__ or "") != "mo_rnn"


def place_of(function: Callable[..., Any]) -> str:
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _last_place(error: BaseException, packages: Collection[str]) -> str | None:
    """The innermost line of the traceback that lies in one of `packages`."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _package(frame.f_globals.get("__name__", "")) in packages
    ]
    return places[-1] if places else None
