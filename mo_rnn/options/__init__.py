"""What the user asked for, as plain data. Plugins get it as `options`."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from ..record import Record


class Between(NamedTuple):
    """A free dimension with bounds, both included. Dimensions of one `name` are equal."""

    low: int = 0
    high: int | None = None
    name: str = ""


TARGETS = ("cpu", "plain", "static")
PRECISIONS = ("f32", "bf16", "f16")

Dimension: TypeAlias = int | Between | None  # None is free


class InputSpec(Record):
    """One item of `--input`. Items with no name go to the model's inputs in order."""

    name: str
    shape: tuple[Dimension, ...] | None = None
    dtype: Any = None
    value: Any = None  # freezes the input to a constant


class ChannelValues(NamedTuple):
    """One item of `--mean_values` or `--scale_values`. Items with no name go to the inputs in order."""

    name: str
    values: tuple[float, ...]


class Layout(NamedTuple):
    """The axes of an input or an output, as lower-case names, "?" and "...". With a `target`, it is transposed."""

    name: str
    source: tuple[str, ...]
    target: tuple[str, ...] = ()


class Stream(NamedTuple):
    """How a model is fed in chunks. Where the graph has a symbol for a length, `chunks` gives its size in the IR."""

    time_axes: tuple[tuple[str, int], ...]  # an input and its axis
    chunks: tuple[Dimension, ...]
    file_lengths: tuple[int | None, ...]  # None where the file leaves it free


class Int8Level(enum.IntEnum):
    """How far a layer may go to 8 bits."""

    FLOATS = 0
    WEIGHTS = 1  # are stored so
    PRODUCTS = 2  # are computed so, with an input of unknown range scaled anew at each call
    KERNEL = 3  # it may also rely on a calibrated range, and take the integer kernel


class Int8Plan(NamedTuple):
    """What `--compress_to_int8` has settled. Layers go by the names of their source nodes."""

    levels: tuple[tuple[str, Int8Level], ...] = ()
    ranges: tuple[tuple[str, float, float], ...] = ()  # of their inputs, from calibration
    by_matmul: bool = False  # and not by a 1x1 convolution
    is_probing: bool = False  # the layers stay in floats, and further outputs give those ranges

    def range_of(self, layer: str) -> tuple[float, float] | None:
        return next(((low, high) for name, low, high in self.ranges if name == layer), None)

    @staticmethod
    def probe_of(layer: str) -> str:
        return f"{layer}/input_range"


class Calibration:
    """Real inputs. Each item is an .npz file's path, a mapping of arrays, or the first input's array."""

    def __init__(self, items: tuple[Any, ...]) -> None:
        self.items = items


class NamedArrays:
    """Arrays by tensor name, given in place of an .npz file. Messages call them by `name`, as they do a file."""

    name = "the dict"

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = dict(arrays)


class Options(Record):
    input: tuple[InputSpec, ...] = ()
    output: tuple[str, ...] = ()
    batch: int | None = None
    resize_follow: tuple[str, ...] = ()
    resize_keep: tuple[str, ...] = ()
    model_name: str = "model"
    compress_to_fp16: bool = False
    compress_to_int8: bool = False
    calibration: Calibration | None = None
    int8_tolerance: float = 0.03
    int8_plan: Int8Plan | None = None  # no keyword sets it: it is found by running the model
    target: str = "cpu"
    forms: tuple[tuple[str, str], ...] = ()  # a layer's name, or "" for all, and the form that it is to take
    tune: bool = False
    tune_with: Path | NamedArrays | None = None
    tune_threads: int = 0  # the runtime's own number
    tune_precision: str | None = None

    framework: str | None = None
    input_checkpoint: Path | None = None
    input_model_is_text: bool = False
    saved_model_tags: tuple[str, ...] = ()
    signature: str | None = None
    input_symbol: Path | None = None

    stateful: bool = False
    expose_states: bool = False
    freeze_variables: bool = False
    state_pairs: tuple[tuple[str, str], ...] = ()  # an input, and the output that is fed back into it
    data_inputs: tuple[str, ...] = ()
    stream: Stream | None = None  # no keyword sets it: it is found before the deploy phase
    may_hide_batch: bool = True  # nor this: it is false while the planning has yet to follow the batch axis

    mean_values: tuple[ChannelValues, ...] = ()
    scale_values: tuple[ChannelValues, ...] = ()
    scale: float | None = None
    reverse_input_channels: bool = False
    layout: tuple[Layout, ...] = ()

    extensions: tuple[Path | ModuleType | Callable[..., Any], ...] = ()
    emitter: str = "ir"
    disable_replacers: tuple[str, ...] = ()
    dump_graphs: Path | None = None
    verify: bool = False
    verify_with: Path | NamedArrays | None = None
    verify_strict: bool = False
    verify_tolerance: float | None = None
