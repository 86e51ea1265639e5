"""What the user asked for."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .record import Record


class InputSpec(Record):
    """One item of `--input`. A dimension is a size, or None where it is free."""

    name: str
    shape: tuple[int | None, ...] | None = None
    dtype: Any = None
    value: Any = None  # freezes the input to a constant


class Options(Record):
    input: tuple[InputSpec, ...] = ()
    output: tuple[str, ...] = ()
    model_name: str = "model"
    framework: str | None = None
    compress_to_fp16: bool = False
    input_checkpoint: Path | None = None
    input_model_is_text: bool = False
    saved_model_tags: tuple[str, ...] = ()
    signature: str | None = None
    input_symbol: Path | None = None
