"""The error that every failed conversion raises, and its kinds."""

from __future__ import annotations


class ConversionError(Exception):
    """Says what went wrong (`cause`), where (`file`, `node`) and what to do next (`hint`).

    Code that raises it gives the cause; the file and the node are filled in on the way up.
    """

    def __init__(self, cause: str, *, hint: str = "", file: str = "", node: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint
        self.file = file
        self.node = node

    def __str__(self) -> str:
        message = ": ".join(part for part in (self.file, self.node, self.cause) if part)
        return f"{message}\n  {self.hint}" if self.hint else message


class ModelError(ConversionError):
    """The file is damaged, is not a model, or contradicts itself."""


class ShapeError(ModelError):
    """An op got tensors whose types or shapes do not fit it."""


class UnsupportedError(ConversionError):
    """The model is valid, but holds something that cannot be converted exactly."""


class OptionError(ConversionError):
    """An option is malformed, or does not fit the model."""


class PluginError(ConversionError):
    """A plugin failed to load, clashed with another, or raised."""
