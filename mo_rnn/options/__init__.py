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
    """How a model is fed in chunks. `chunks` and `file_lengths` have one entry for each of the `time_axes`."""

    time_axes: tuple[tuple[str, int], ...]  # an input and its axis
    chunks: tuple[Dimension, ...]  # the length in the IR; up to the deploy phase, the graph may have a symbol for it
    file_lengths: tuple[int | None, ...]  # None where the file leaves it free


class Int8Level(enum.IntEnum):
    """How much of a layer may use 8 bits. Each level includes the one before it."""

    FLOATS = 0
    WEIGHTS = 1  # its weights are stored in 8 bits
    PRODUCTS = 2  # its products are computed in 8 bits; an input of unknown range is scaled at each call
    KERNEL = 3  # it may rely on a calibrated range, and run on the integer kernel


class Int8Plan(NamedTuple):
    """What the search of `--compress_to_int8` has decided. Layers are named by their source nodes."""

    levels: tuple[tuple[str, Int8Level], ...] = ()
    ranges: tuple[tuple[str, float, float], ...] = ()  # the calibrated range of each layer's input
    by_matmul: bool = False  # integer products are MatMuls, and not 1x1 convolutions
    is_probing: bool = False  # a calibration run: the layers stay in floats, and extra outputs give the ranges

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
    tune_threads: int = 0  # 0 leaves the number to the runtime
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
    may_hide_batch: bool = True  # no keyword sets it: it is false while the batch axis must stay traceable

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
