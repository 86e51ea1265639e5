"""Turns the keywords of `convert_model` into `Options`. Each keyword takes its flag's text, or Python values."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypedDict

from ..errors import OptionError
from . import (
    PRECISIONS,
    TARGETS,
    Between,
    Calibration,
    ChannelValues,
    Dimension,
    InputSpec,
    Layout,
    NamedArrays,
    Options,
)
from . import syntax as syntax

PathLike: TypeAlias = str | os.PathLike[str]
ShapeLike: TypeAlias = str | Sequence[Dimension | str]
ExtensionLike: TypeAlias = PathLike | ModuleType | Callable[..., Any]
Channels: TypeAlias = str | Sequence[float] | Mapping[str, Sequence[float]]

_MOST_CALIBRATION_ITEMS = 1000  # an iterable of items may be endless


class Keywords(TypedDict, total=False):
    input: str | Mapping[str, ShapeLike] | Sequence[str | InputSpec | tuple[Any, ...]] | None
    input_shape: ShapeLike | Sequence[ShapeLike] | None
    freeze_placeholder_with_value: str | Mapping[str, Any] | None
    output: str | Sequence[str] | None
    batch: int | None
    resize_follow: str | Sequence[str] | None
    resize_keep: str | Sequence[str] | None
    static_shape: bool
    model_name: str | None
    compress_to_fp16: bool
    compress_to_int8: bool
    calibration: PathLike | Mapping[str, Any] | Iterable[Any] | None
    int8_tolerance: float | None
    target: str | None
    forms: str | Mapping[str, str] | None
    tune: bool
    tune_with: PathLike | Mapping[str, Any] | None
    tune_threads: int | None
    tune_precision: str | None

    framework: str | None
    input_checkpoint: PathLike | None
    input_model_is_text: bool
    saved_model_tags: str | Sequence[str] | None
    signature: str | None
    input_symbol: PathLike | None

    stateful: bool
    expose_states: bool
    freeze_variables: bool
    state_pairs: Mapping[str, str] | None
    data_inputs: str | Sequence[str] | None
    transform: str | None

    mean_values: Channels | None
    scale_values: Channels | None
    scale: float | None
    reverse_input_channels: bool
    layout: str | Mapping[str, str] | None
    source_layout: str | Mapping[str, str] | None
    target_layout: str | Mapping[str, str] | None

    extensions: ExtensionLike | Sequence[ExtensionLike] | None
    emitter: str | None
    disable_replacers: str | Sequence[str] | None
    dump_graphs: PathLike | None
    verify: bool
    verify_with: PathLike | Mapping[str, Any] | None
    verify_strict: bool
    verify_tolerance: float | None


def read_options(keywords: Mapping[str, Any]) -> Options:
    """Reads each keyword, merges those that spell the same option, and refuses combinations that contradict."""
    if unknown := [name for name in keywords if name not in Keywords.__annotations__]:
        raise OptionError(f"there is no option {unknown[0]!r}")
    given = {name: _read(name, value) for name, value in keywords.items() if value is not None}
    given.pop("static_shape", None)  # arithmetic on fixed shapes is always folded
    given["input"] = _joined_inputs(
        given.get("input", ()), given.pop("input_shape", ()), given.pop("freeze_placeholder_with_value", ())
    )
    given["layout"] = _joined_layouts(
        given.get("layout", ()), given.pop("source_layout", ()), given.pop("target_layout", ())
    )
    for pairs in given.pop("transform", ()):
        given |= {"state_pairs": given.get("state_pairs", ()) + pairs} if pairs else {"stateful": True}
    if given.get("verify_strict") or "verify_tolerance" in given:
        given["verify"] = True
    if given.keys() & {"tune_with", "tune_threads", "tune_precision"}:
        given["tune"] = True
    if given.keys() & {"calibration", "int8_tolerance"} and not given.get("compress_to_int8"):
        raise OptionError("--calibration and --int8_tolerance go with --compress_to_int8")
    options = Options(**given)
    if options.compress_to_int8 and options.emitter != "ir":
        raise OptionError("--compress_to_int8 measures an IR, so it cannot go with --emitter")
    if options.tune and (options.target != "cpu" or options.emitter != "ir"):
        raise OptionError("--tune times an IR on this CPU, so it cannot go with another --target or --emitter")
    if options.expose_states and (options.stateful or options.state_pairs):
        raise OptionError("--expose_states is the opposite of --stateful and --transform; choose one")
    if options.emitter != "ir" and (options.verify or options.verify_with):
        raise OptionError("--verify checks an IR, so it cannot go with --emitter")
    if both := set(options.resize_follow) & set(options.resize_keep):
        raise OptionError(f"{min(both)!r} is in both --resize_follow and --resize_keep")
    if options.scale is not None and options.scale_values:
        raise OptionError("give --scale or --scale_values, not both")
    if 0 in (options.scale, *(value for item in options.scale_values for value in item.values)):
        raise OptionError("an input cannot be divided by a scale of 0")
    if not options.model_name or set(options.model_name) & {"/", os.sep, "\0"}:
        raise OptionError(f"--model_name: {options.model_name!r} is not a file name; folders go in --output_dir")
    return options


def _read(name: str, value: Any) -> Any:
    try:
        return _READERS[name](value) if name in _READERS else value
    except OptionError as error:
        raise OptionError(f"--{name}: {error.cause}", hint=error.hint) from None
    except (TypeError, ValueError, AttributeError) as error:
        raise OptionError(f"--{name}: cannot read {value!r}") from error


def _inputs(value: Any) -> tuple[InputSpec, ...]:
    if isinstance(value, str):
        return tuple(map(syntax.input_spec, syntax.items(value)))
    is_one = isinstance(value, InputSpec | tuple) and not (isinstance(value, tuple) and _alike(value))
    return tuple(map(_input, value.items() if isinstance(value, Mapping) else [value] if is_one else value))


def _input(item: Any) -> InputSpec:
    """Reads one input: a name, an `InputSpec`, or a tuple of its fields."""
    import numpy as np

    spec = item if isinstance(item, InputSpec) else InputSpec(item) if isinstance(item, str) else InputSpec(*item)
    type_name = spec.dtype if spec.dtype is None or isinstance(spec.dtype, str) else np.dtype(spec.dtype).name
    return InputSpec(
        spec.name.strip(),
        None if spec.shape is None else _shape(spec.shape),
        type_name and syntax.element_type(type_name),
        spec.value,
    )


def _shape(value: Any) -> tuple[Dimension, ...]:
    if isinstance(value, str):
        return syntax.shape(value.strip())
    return tuple(size if size is None or isinstance(size, Between) else syntax.dimension(str(size)) for size in value)


def _shapes(value: Any) -> tuple[tuple[Dimension, ...], ...]:
    if isinstance(value, str):
        return tuple(map(_shape, syntax.items(value)))
    several = value and all(type(item) in (list, tuple) for item in value)
    return tuple(map(_shape, value if several else [value]))


def _frozen(value: Any) -> tuple[InputSpec, ...]:
    specs = _inputs(value if isinstance(value, str) else [InputSpec(name, value=x) for name, x in value.items()])
    if any(spec.value is None or not spec.name for spec in specs):
        raise OptionError("each item must be of the form NAME->VALUE")
    return specs


def _joined_inputs(
    specs: Sequence[InputSpec], shapes: Sequence[tuple[Dimension, ...]], frozen: Sequence[InputSpec]
) -> tuple[InputSpec, ...]:
    if shapes:
        if any(spec.shape is not None for spec in specs):
            raise OptionError("give shapes in --input or in --input_shape, not in both")
        if specs and len(specs) != len(shapes):
            raise OptionError(f"--input_shape has {len(shapes)} shapes for the {len(specs)} inputs of --input")
        specs = [spec.replace(shape=shape) for spec, shape in zip(specs or [InputSpec("")] * len(shapes), shapes)]
    values = {spec.name: spec.value for spec in frozen}
    listed = [spec.name for spec in specs if spec.value is None]
    specs = [spec.replace(value=values.get(spec.name)) if spec.value is None else spec for spec in specs]
    return (*specs, *(spec for spec in frozen if spec.name not in listed))


def _channel_values(value: Any) -> tuple[ChannelValues, ...]:
    if isinstance(value, str):
        value = map(syntax.channel_values, syntax.items(value))
    else:
        value = value.items() if isinstance(value, Mapping) else [("", value)]
    return tuple(ChannelValues(name, tuple(map(_finite, numbers))) for name, numbers in value)


def _finite(number: Any) -> float:
    if not math.isfinite(float(number)):
        raise OptionError(f"{number} is not a finite number")
    return float(number)


def _tolerance(number: Any) -> float:
    if _finite(number) < 0:
        raise OptionError(f"{number} is negative")
    return float(number)


def _layouts(value: Any) -> tuple[Layout, ...]:
    if isinstance(value, str):
        return tuple(map(syntax.layout, syntax.items(value)))
    return tuple(syntax.layout(axes)._replace(name=name) for name, axes in value.items())


def _joined_layouts(
    layouts: Sequence[Layout], sources: Sequence[Layout], targets: Sequence[Layout]
) -> tuple[Layout, ...]:
    if (layouts and (sources or targets)) or any(half.target for half in (*sources, *targets)):
        raise OptionError("give --layout, which may hold ->, or else --source_layout and --target_layout")
    joined = list(sources)
    for target in targets:
        index = next((i for i, x in enumerate(joined) if x.name == target.name and not x.target), None)
        if index is None:
            raise OptionError("each item of --target_layout needs one in --source_layout")
        joined[index] = joined[index]._replace(target=target.source)
    return (*layouts, *joined)


def _count(value: Any) -> int:
    if not str(value).isdecimal() or not 0 < int(value) < 2**31:
        raise OptionError(f"{value!r} is not a positive whole number")
    return int(value)


def _one_of(choices: Sequence[str], value: Any) -> str:
    if value.lower() not in choices:
        raise OptionError(f"{value!r} is not one of {', '.join(choices)}")
    return str(value.lower())


def _forms(value: Any) -> tuple[tuple[str, str], ...]:
    """Items are LAYER=FORM, or FORM alone."""
    pairs = value.items() if isinstance(value, Mapping) else [item.rpartition("=")[::2] for item in _names(value)]
    return tuple((layer.strip(), form.strip().lower()) for layer, form in pairs)


def _calibration(value: Any) -> Calibration:
    if isinstance(value, str | os.PathLike):
        return Calibration((Path(value),))
    is_one = isinstance(value, Mapping) or hasattr(value, "shape")
    return Calibration((value,) if is_one else tuple(itertools.islice(value, _MOST_CALIBRATION_ITEMS)))


def arrays_or_file(value: Any) -> NamedArrays | Path:
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise OptionError("the arrays must be a dict from tensor names to arrays, or the path of an .npz file")
    return NamedArrays(value)


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise OptionError(f"expected True or False, not {value!r}")
    return bool(value)


def _names(value: Any) -> tuple[str, ...]:
    return tuple(name.strip() for name in (value.split(",") if isinstance(value, str) else value) if name.strip())


def _extensions(value: Any) -> tuple[Path | ModuleType | Callable[..., Any], ...]:
    listed = _names(value) if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return tuple(item if isinstance(item, ModuleType) or callable(item) else Path(item) for item in listed)


def _alike(values: Iterable[Any]) -> bool:
    """Whether all values have one type. That tells a tuple of inputs from one input's (name, shape)."""
    return len({type(value) for value in values}) <= 1


_READERS: dict[str, Callable[[Any], Any]] = {
    "input": _inputs,
    "input_shape": _shapes,
    "freeze_placeholder_with_value": _frozen,
    "batch": _count,
    "tune_threads": _count,
    "target": lambda value: _one_of(TARGETS, value),
    "tune_precision": lambda value: _one_of(PRECISIONS, value),
    "forms": _forms,
    "scale": _finite,
    "verify_tolerance": _tolerance,
    "int8_tolerance": _tolerance,
    "calibration": _calibration,
    "extensions": _extensions,
    "state_pairs": lambda pairs: tuple(pairs.items()),
    "transform": lambda text: [syntax.transform(item) for item in syntax.items(text)],
    **{name: _switch for name in Options.fields if getattr(Options, name) is False},
    **dict.fromkeys(
        ["output", "saved_model_tags", "disable_replacers", "resize_follow", "resize_keep", "data_inputs"], _names
    ),
    **dict.fromkeys(["input_checkpoint", "input_symbol", "dump_graphs"], Path),
    **dict.fromkeys(["verify_with", "tune_with"], arrays_or_file),
    **dict.fromkeys(["mean_values", "scale_values"], _channel_values),
    **dict.fromkeys(["layout", "source_layout", "target_layout"], _layouts),
}
