"""The inputs of the call that is profiled: the user's own arrays, or else seeded ones."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mo_rnn.plugin import (
    OptionError,
    read_arrays,
    read_options,
)

from ...element_types import BY_PRECISION
from ...model import Model
from ...wiring import Node, show_type
from ..recorded import recorded_shapes
from ..report import tensor_name
from .made_up import made_up_calls

MOST_ELEMENTS = 1 << 28  # of one seeded input


def candidate_inputs(model: Model, asked: str | None, file: Path | None) -> Iterator[dict[str, np.ndarray]]:
    """The calls to try, until one runs. Each has an array for every input, by name and in the model's order.

    `asked` is the text of `--input`.
    """
    parameters = [node for node in model.top.of_type("Parameter") if node.layer.outputs]
    shapes, values = _asked(parameters, asked) if asked else (recorded_shapes(model), {})
    calls = [_given(parameters, file)] if file else made_up_calls(model, parameters, shapes)
    for arrays in calls:
        for position, value in values.items():
            arrays[position] = _filled(parameters[position], arrays[position].shape, value)
        yield {_name(node): array.astype(_dtype(node)) for node, array in zip(parameters, arrays)}


def _given(parameters: list[Node], file: Path) -> list[np.ndarray]:
    arrays, found = read_arrays(file), []
    for node in parameters:
        name = next((name for name in _names(node) if name in arrays), None)
        if name is None:
            raise OptionError(f"{file.name} has no array for the input {_name(node)!r}, only {list(arrays)}")
        _check_shape(node, arrays[name].shape, file.name)
        found.append(arrays[name])
    return found


def _asked(parameters: list[Node], text: str) -> tuple[dict[int, tuple[int, ...]], dict[int, Any]]:
    """The shapes and the values that `--input` gives, by the position of their input."""
    positions = {name: position for position, node in enumerate(parameters) for name in _names(node)}
    shapes, values = {}, {}
    for place, item in enumerate(read_options({"input": text}).input):
        position = positions.get(item.name, len(parameters)) if item.name else place
        if position >= len(parameters):
            known = ", ".join(repr(_name(node)) for node in parameters)
            raise OptionError(f"--input: the IR has no input {item.name or place + 1!r}; its inputs are {known}")
        sizes = tuple(size for size in item.shape or () if isinstance(size, int))
        if item.dtype is not None or (sizes != item.shape and (item.shape or item.value is None)):
            raise OptionError('--input takes fixed shapes and values here, as in "x[1,100,40],length[1]->100"')
        if np.prod(sizes, dtype=float) > MOST_ELEMENTS:
            raise OptionError(f"--input: an input may have at most {MOST_ELEMENTS:,} elements")
        if item.shape is not None:
            _check_shape(parameters[position], sizes, "--input")
            shapes[position] = sizes
        if item.value is not None:
            values[position] = item.value
    return shapes, values


def _filled(parameter: Node, shape: tuple[int, ...], value: Any) -> np.ndarray:
    try:
        return np.broadcast_to(np.array(value, _dtype(parameter)), shape)
    except (ValueError, OverflowError):
        raise OptionError(f"--input: the value {value} does not fit {_name(parameter)}{list(shape)}") from None


def _check_shape(parameter: Node, shape: tuple[int, ...], source: str) -> None:
    port = parameter.layer.outputs[0]
    is_rank_free = parameter.attributes.get("shape") == "..."
    fits = len(shape) == len(port.dims) and all(own in (-1, size) for own, size in zip(port.dims, shape))
    if not (fits or is_rank_free):
        raise OptionError(f"{source}: {_name(parameter)!r} is {list(shape)}, but the IR takes {show_type(port)}")


def _dtype(parameter: Node) -> np.dtype:
    port = parameter.layer.outputs[0]
    element = BY_PRECISION.get(port.precision)
    if not element or not element.is_computable:
        raise OptionError(f"--profile cannot feed the input {_name(parameter)!r}, which is {show_type(port)}")
    return np.dtype(element.numpy)


def _name(parameter: Node) -> str:
    return tensor_name(parameter, parameter.layer.outputs[0])


def _names(parameter: Node) -> tuple[str, ...]:
    return (*parameter.layer.outputs[0].names, parameter.name)
